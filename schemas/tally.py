"""What the judges said, and the count of it.

These models serve live runs and amicus's files alike: unknown keys are ignored, only what amicus
requires is required, and a key that amicus leaves out is `Omitted`, never null.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from council.schemas.base import Document, Model, Omitted, Sparse
from council.schemas.legs import Seat
from council.schemas.scales import Intent, Tier
from council.schemas.usage import CostSource, Usage

Number = Annotated[float, Field(allow_inf_nan=False)]
Weights = dict[str, Annotated[float, Field(ge=0, le=1e6)]]
"""By the judge's alias."""
Confidence = Literal["thin", "solid"]
EvidenceStance = Literal["supports", "conflicts", "refutes"]
DebateAction = Literal["defended", "amended", "withdrawn", "no-response"]


def _read_usage(usage: Any) -> Any:
    """Bring amicus's looser shapes to ours, where no amount and source `unknown` go together."""
    if not isinstance(usage, dict):
        return usage
    tokens, cost = usage.get("tokens"), usage.get("cost")
    if isinstance(tokens, dict):
        tokens = {kind: count for kind, count in tokens.items() if count is not None}
    if cost is None or isinstance(cost, int | float):
        cost = {"amount": cost}
    if isinstance(cost, dict):
        if cost.get("amount") is None or cost.get("source") == "unknown":
            cost = {}
        elif cost.get("source") not in get_args(CostSource):
            cost = {**cost, "source": "estimated"}  # such as `mixed`: no provider vouches for it
    return {"tokens": tokens, "cost": cost}


class Meta(Model):
    run_id: str
    run_type: Omitted[str] = None
    date: Omitted[str] = None
    models: list[str]
    """One alias a seat, dead seats included, so a twin's alias comes twice."""
    chair: str | None = None
    claude_in_council: bool = False
    seats: Omitted[list[Seat]] = None
    """Only when there are twins."""
    intent: Omitted[Intent] = None
    """Written only when it is `task`."""


class RunStat(Model):
    """One paid call."""

    model: Omitted[str] = None
    role: Omitted[str] = None
    was_chair: bool = False
    conformance: Omitted[str] = None
    findings_unverified: Omitted[bool] = None
    repair_refused: Omitted[bool | dict[str, Any]] = None
    wave_id: Omitted[str] = None
    resolved_model: Omitted[str] = None
    seat: Omitted[str] = None
    part: Omitted[int] = None
    """Of a split review."""
    status: Omitted[str] = None
    duration_ms: int | Number | None = None
    ttft_ms: Omitted[int | Number] = None
    usage: Annotated[Usage | None, BeforeValidator(_read_usage)] = None
    """Null means that the cost is unknown."""


class Grounding(Model):
    """Where a finding stands in the material."""

    found: bool
    """Whether its quote is there. If not, any file and lines come from its location alone."""
    file: Omitted[str] = None
    line: Omitted[int] = None
    end_line: Omitted[int] = None
    side: Omitted[Literal["old"]] = None
    """Set for code that a change removes. Its lines are then numbered as before the change."""
    final_line: Omitted[int] = None
    """Where later commits in the material move `line` to, or 0 if they remove it."""
    final_file: Omitted[str] = None
    """What they rename `file` to."""
    outside: Omitted[Literal[True]] = None
    """It was found in the repository's snapshot, and not in the material."""


class Citation(Model):
    """A place in the snapshot that a model cited, as code found it."""

    cited: str
    """As the model wrote it."""
    problem: Omitted[str] = None
    """Why it does not hold."""
    place: Omitted[Grounding] = None
    """One that holds has none only if it says that some text is absent."""
    lines: list[str] = []
    """The real ones, from the place's first."""
    unsearched: Omitted[str] = None
    """What a claim of absence covers, and the snapshot lacks."""


class Debate(Model):
    """Closed in amicus's schemas, so our additions sit beside it on the finding."""

    action: DebateAction
    previous_tier: str | None = None


class JudgeVote(Model):
    judge: str | None = None
    """An alias."""
    seat: Omitted[str] = None
    verdict: str | None = None
    """`agree`, `dispute` or `neutral`. Any other word is kept, and counts for nothing."""
    reason: Omitted[str] = None
    citations: Omitted[list[Citation]] = None
    duplicate_of: Omitted[str] = None
    fix: Omitted[str] = None
    """`sound` or `unsound`."""
    previous_verdict: Omitted[str] = None
    """Set by a re-vote."""
    previous_reason: Omitted[str] = None
    """The objection that went with `previous_verdict`."""
    previous_citations: Omitted[list[Citation]] = None


class Fix(Model):
    """A replacement for whole lines of a file."""

    problem: Omitted[str] = None
    """Why it does not apply. It then has no lines."""
    file: str = ""
    in_repository: bool = False
    """`file` starts at the repository's top, and not at the folder that the review ran in."""
    line: int = 0
    above: list[str] = []
    before: list[str] = []
    after: list[str] = []
    below: list[str] = []


class Earlier(Model):
    """What is known of a finding that an earlier round raised."""

    run_id: str
    round: int
    fingerprint: str
    subject: str
    """What decisions on it are filed under."""
    must_fix: bool = False
    reopened: Sparse[bool] = False
    """A person denied it, and its code has changed since."""
    changed_in: Sparse[int] = 0
    """The last round that found its own lines changed."""
    never_found: Sparse[bool] = False
    """No round before this one found its quote."""
    fixed: bool = False
    checks: list[JudgeVote] = []
    """This round's, each `fixed`, `open` or `unsure`."""


class RaisedFinding(Model):
    id: str
    raiser: str | None = None
    """An alias."""
    raiser_seat: Omitted[str] = None
    severity: str | None = None
    claim: Omitted[str] = None
    location: Omitted[str] = None
    rationale: Omitted[str] = None
    quote: Omitted[str] = None
    grounding: Omitted[Grounding] = None
    unverified: Omitted[bool] = None
    """Recovered by a repair, from a reply whose own findings could not be counted."""
    debate: Omitted[Debate] = None
    debate_argument: Omitted[str] = None
    citations: Omitted[list[Citation]] = None
    debate_citations: Omitted[list[Citation]] = None
    original_claim: Omitted[str] = None
    """What the claim was before its raiser amended it."""
    fix: Omitted[Fix] = None
    earlier: Omitted[Earlier] = None
    same_as: Omitted[str] = None
    """A finding that it is known to repeat, whatever the judges say."""


class Adjudication(JudgeVote):
    finding_id: str


class Ranking(Model):
    judge: str | None = None
    seat: Omitted[str] = None
    order: list[str | list[str]] = []
    """Aliases, best first. A nested list is a tie."""
    order_seats: Omitted[list[str | list[str | None] | None]] = None
    """The same shape, holding the seat id wherever `order` names a twin."""


class TallyInput(Model):
    meta: Meta
    findings: list[RaisedFinding]
    adjudications: list[Adjudication]
    rankings: list[Ranking] = []
    run_stats: list[RunStat] = []
    weights: Omitted[Weights] = None


class Basis(Model):
    """How many peers agreed, disputed and stayed neutral."""

    a: int = 0
    d: int = 0
    n: int = 0


class TierOverride(Model):
    """A person's correction of a tier."""

    from_: Omitted[str] = Field(default=None, alias="from")
    to: Omitted[Tier] = None
    reason: Omitted[str] = None


class JudgedFinding(RaisedFinding):
    """What a finding of a tally and a finding of a verdict share."""

    tier: Tier
    tier_override: TierOverride | None = None
    adjudications: list[JudgeVote] = []
    """Every vote, the raiser's own included."""
    same_model_corroboration: Omitted[Literal[True]] = None
    support: Omitted[Number] = None
    """The weighted sum of peer votes. Absent from amicus's files."""
    checked_evidence: Omitted[EvidenceStance] = None
    """What the citations that hold were given for. Absent if there are none."""


class TalliedFinding(JudgedFinding):
    basis: Basis
    confidence: Confidence
    unattributed_peer_drops: Omitted[int] = None
    duplicate_of: Omitted[str] = None
    """The finding that leads its group of duplicates."""


class Cred(Model):
    """A seat's mean place in the judges' rankings. Lower is better."""

    model: str
    seat: Omitted[str] = None
    with_self: Number | None = None
    peers_only: Number | None = None
    normalised_rank: Omitted[Number] = None
    """`peers_only` from 0 (first) to 1 (last), each place scaled by how many that judge ranked."""


class StreetCred(Cred):
    per_judge_rank: dict[str, Number] = {}


class Tally(Document):
    type: Literal["council-tally"] = "council-tally"
    meta: Meta
    judged: bool
    street_cred: list[StreetCred]
    findings: list[TalliedFinding]
    run_stats: list[RunStat]
    tier_counts: dict[Tier, int]
    weights: Omitted[Weights] = None
