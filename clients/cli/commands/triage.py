import sys
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from council.clients.cli.flags import File, RunId, split
from council.clients.cli.output import Json, ask, emit, note, say
from council.rules.text.printable import one_line, plural
from council.schemas.errors import CouncilError
from council.schemas.scales import Decision

if TYPE_CHECKING:
    from council.clients.api.run import Run
    from council.rules.scoring.standing import Group
    from council.schemas.verdict import DecisionEntry, Verdict

_KEYS: dict[str, Decision] = {"a": "accepted", "d": "denied", "m": "modified", "f": "deferred"}
_WORDS = {"accept": "a", "deny": "d", "modify": "m", "defer": "f", "skip": "s", "quit": "q"}
_PROMPT = "[a]ccept, [d]eny, [m]odify, de[f]er, [s]kip or [q]uit: "


def command(
    run: RunId = "last",
    /,
    *,
    decisions: File | None = None,
    undo: Annotated[list[str] | None, Parameter(metavar="A1,B2")] = None,
    every: Annotated[bool, Parameter(name="--all")] = False,
    json: Json = False,
) -> None:
    """Accept, deny, modify or defer a run's findings. Accepts and denials teach the judge weights.

    Example: council triage last

    Parameters
    ----------
    decisions
        Take them from a JSON list of {id, decision, note}, and ask nothing.
    undo
        Take back the decisions on these findings, and ask nothing.
    every
        Also walk the findings that are already decided.
    """
    from council.clients.api.offline import read_decisions
    from council.rules.scoring.votes import is_closed

    entries = read_decisions(decisions) if decisions else []
    ids = split(undo or [])
    if undo is not None and (not ids or decisions or every):
        message = "--undo takes the ids of findings, and neither --decisions nor --all."
        raise CouncilError("BAD_ARGS", message, "Give it alone, as in --undo A1,B2.")
    triage = _Triage(run)
    triage.store(entries, ids)
    if not (decisions or ids):
        _walk(triage, every=every)
    if error := triage.folder_error:
        note(f"{error.message} {error.hint}", "red")
    if json:
        return emit(triage.verdict)
    done = f"{'Took back' if ids else 'Recorded'} {plural(triage.changed, 'decision')}"
    left = sum(not (f.decision or is_closed(f)) for f in triage.verdict.findings)
    say(f"{done}; {plural(left, 'finding')} undecided.")
    if gate := triage.verdict.gate:
        say(f"The gate {'passes' if gate.passed else 'fails'}. {gate.why}".strip())
    return None


class _Triage:
    """Stores each answer at once, and holds nothing open while a person thinks."""

    def __init__(self, run: str) -> None:
        from council.clients.cli.council import with_review

        # Resolved once, since `last` may name another run by the time that a person has answered.
        self.verdict: Verdict = with_review(run, lambda found: found.verdict())
        self.changed = 0
        self.folder_error: CouncilError | None = None

    def store(self, entries: "Sequence[DecisionEntry]", undo: Sequence[str] = ()) -> None:
        from council.clients.cli.council import with_run

        async def work(run: "Run") -> None:
            self.changed += await run.triage(entries, undo=undo)
            self.verdict, self.folder_error = await run.verdict(), run.folder_error

        # Its one notice is the folder's error, which is told once, at the end.
        with_run(self.verdict.run_id, work, notify=lambda _: None)


def _walk(triage: _Triage, *, every: bool) -> None:
    from council.rules.scoring.standing import gravest_first, must_fix
    from council.rules.scoring.votes import is_closed

    if not sys.stdin.isatty():
        raise CouncilError("BAD_ARGS", "There is no terminal to ask in.", "Give --decisions FILE.")
    urgent = {group.lead.id for group in must_fix(triage.verdict)}
    groups = gravest_first(triage.verdict)
    due = [g for g in groups if every or not (g.lead.decision or is_closed(g.lead))]
    for number, group in enumerate(due, 1):
        _show(group, f"{number} of {len(due)}", urgent=group.lead.id in urgent)
        if (chosen := _ask(group)) is None:
            break
        triage.store(chosen)


def _show(group: "Group", count: str, *, urgent: bool) -> None:
    from council.rules.places.place import show_whereabouts
    from council.rules.review.fixes import diff_of, fix_votes, usable_fix
    from council.rules.scoring.exchanges import exchange, took_part

    note("")
    for finding in group.members:
        leads = finding is group.lead
        marks = f"{finding.severity}, {finding.tier}{', must fix' * (urgent and leads)}"
        marks += f", now {finding.decision}" if finding.decision else ""
        marks += ", unverified" if finding.unverified else ""
        opening = f"({count})" if leads else "The same point:"
        note(f"{opening} {finding.id} [{marks}] {one_line(finding.claim or '')}", style="bold")
        note(f"  {one_line(finding.location or '')}: {one_line(finding.rationale or '')}")
        if place := show_whereabouts(finding):
            quote = f'"{one_line(finding.quote, 300)}" ' if finding.quote else ""
            note(f"  {quote}({one_line(place)})", style="dim")
        for vote in finding.adjudications:
            if not took_part(vote, finding):
                note(f"  {vote.verdict}: {one_line(vote.reason or '')}", style="dim")
        for turn in exchange(finding):
            note(f"  {turn.kind} ({turn.stance}): {one_line(turn.text)}", style="dim")
        if fix := usable_fix(finding):
            note(f"  Its fix (judges: {fix_votes(finding)}):")
            note(indent(diff_of(fix), "    "), style="dim")
        if finding.note:
            note(f"  Note: {one_line(finding.note)}")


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
