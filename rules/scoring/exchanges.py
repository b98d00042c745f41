"""What was said about one finding in debate, in the order in which it was said."""

from dataclasses import dataclass
from typing import Literal

from council.rules.scoring.votes import judge_of, raiser_of
from council.schemas.tally import Citation, JudgedFinding, JudgeVote


@dataclass(frozen=True)
class Turn:
    kind: Literal["Objection", "Answer", "New vote"]
    speaker: str
    """A seat's id."""
    stance: str
    """A vote, or what the raiser did."""
    text: str
    citations: list[Citation] | None = None


def took_part(vote: JudgeVote, finding: JudgedFinding) -> bool:
    """Whether the exchange tells all that this judge said."""
    return bool(vote.previous_verdict or (finding.debate and vote.verdict == "dispute"))


def exchange(finding: JudgedFinding) -> list[Turn]:
    """The objections, the raiser's answer and the new votes. Empty if it was not debated."""
    objections, answers, revotes = [], [], []
    for vote in finding.adjudications:
        judge = judge_of(vote) or "unnamed"
        now = vote.verdict or "", vote.reason or "", vote.citations
        if vote.previous_verdict:
            before = vote.previous_verdict, vote.previous_reason or "", vote.previous_citations
            objections.append(Turn("Objection", judge, *before))
            revotes.append(Turn("New vote", judge, *now))
        elif took_part(vote, finding):
            objections.append(Turn("Objection", judge, *now))
    if finding.debate or finding.debate_argument:
        action = finding.debate.action if finding.debate else "defended"
        stance = "not defended" if action == "no-response" else action
        raiser = raiser_of(finding) or "unnamed"
        answers.append(
            Turn("Answer", raiser, stance, finding.debate_argument or "", finding.debate_citations)
        )
    return [*objections, *answers, *revotes]
