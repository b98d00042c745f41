import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from council.clients.cli.flags import File, RunId
from council.clients.cli.output import Json, ask, emit, note, say
from council.rules.printable import one_line, plural
from council.schemas.errors import CouncilError
from council.schemas.scales import Decision

if TYPE_CHECKING:
    from council.rules.standing import Group
    from council.schemas.verdict import DecisionEntry

_KEYS: dict[str, Decision] = {"a": "accepted", "d": "denied", "m": "modified", "f": "deferred"}
_WORDS = {"accept": "a", "deny": "d", "modify": "m", "defer": "f", "skip": "s", "quit": "q"}
_PROMPT = "[a]ccept, [d]eny, [m]odify, de[f]er, [s]kip or [q]uit: "


def command(
    run: RunId = "last",
    /,
    *,
    decisions: File | None = None,
    every: Annotated[bool, Parameter(name="--all")] = False,
    json: Json = False,
) -> None:
    """Accept, deny, modify or defer a run's findings. Accepts and denials teach the judge weights.

    Example: council triage last

    Parameters
    ----------
    decisions
        Take them from a JSON list of {id, decision, note}, and ask nothing.
    every
        Also walk the findings that are already decided.
    """
    from council.clients.cli.council import with_run
    from council.clients.offline import read_decisions
    from council.rules.standing import grouped
    from council.rules.votes import is_withdrawn

    entries = read_decisions(decisions) if decisions else []
    # Resolved once, since `last` may name another run by the time that a person has answered.
    run = with_run(run, lambda found: found.verdict()).run_id

    def decide(chosen: "list[DecisionEntry]") -> int:
        return with_run(run, lambda found: found.triage(chosen))

    changed = decide(entries)
    if not decisions:
        if not sys.stdin.isatty():
            raise CouncilError(
                "BAD_ARGS", "There is no terminal to ask in.", "Give --decisions FILE."
            )
        groups = grouped(with_run(run, lambda found: found.verdict()))
        due = [g for g in groups if every or not (g.lead.decision or is_withdrawn(g.lead))]
        for number, group in enumerate(due, 1):
            _show(group, f"{number} of {len(due)}")
            if (chosen := _ask(group)) is None:
                break
            changed += decide(chosen)  # at once, so that leaving loses nothing
    verdict = with_run(run, lambda found: found.verdict())
    if json:
        return emit(verdict)
    left = sum(not (f.decision or is_withdrawn(f)) for f in verdict.findings)
    return say(f"Recorded {plural(changed, 'decision')}; {plural(left, 'finding')} undecided.")


def _show(group: "Group", place: str) -> None:
    note("")
    for finding in group.members:
        decided = f", now {finding.decision}" if finding.decision else ""
        marks = f"{finding.severity}, {finding.tier}{decided}"
        marks += ", unverified" if finding.unverified else ""
        lead = f"({place})" if finding is group.lead else "The same point:"
        note(f"{lead} {finding.id} [{marks}] {one_line(finding.claim or '')}", style="bold")
        note(f"  {one_line(finding.location or '')}: {one_line(finding.rationale or '')}")
        if where := finding.grounding:
            found = f"{where.file}:{where.line}" if where.found else "not found in the material"
            note(f'  "{one_line(finding.quote or "", 300)}" ({found})', style="dim")
        for vote in finding.adjudications:
            note(f"  {vote.verdict}: {one_line(vote.reason or '')}", style="dim")


def _ask(group: "Group") -> "list[DecisionEntry] | None":
    """None to stop. One answer covers a finding and its duplicates."""
    from council.schemas.verdict import DecisionEntry

    try:
        while (key := _WORDS.get(word := ask(_PROMPT).lower(), word)) not in _WORDS.values():
            pass
        remark = ask("What changes? ") if key == "m" else ""
    except (EOFError, KeyboardInterrupt):  # each answer is stored already
        note("")
        return None
    if key not in _KEYS:
        return [] if key == "s" else None
    return [DecisionEntry(id=f.id, decision=_KEYS[key], note=remark or None) for f in group.members]
