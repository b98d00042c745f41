"""Decides whether a review passes its gate."""

from council.rules.scoring.standing import demanded, grouped, is_standing, must_fix
from council.rules.scoring.votes import is_closed
from council.rules.text.printable import some
from council.schemas.requests import FailOn
from council.schemas.scales import SCALES
from council.schemas.verdict import GateResult, Verdict

_PASSES: dict[FailOn, int] = {"fix": 1, "rethink": 2}
"""How many verdicts pass each gate, counting from the best."""


def gate_fails(fail_on: FailOn, verdict: str | None) -> bool:
    """By the chair's verdict alone. A gate with none to go on fails."""
    return fail_on != "none" and verdict not in SCALES["review"].values[: _PASSES[fail_on]]


def gate_of(verdict: Verdict, fail_on: FailOn) -> GateResult:
    def failed(why: str = "") -> GateResult:
        return GateResult(fail_on=fail_on, passed=False, why=why)

    if lost := [str(row.part) for row in (verdict.run.coverage if verdict.run else ()) if row.lost]:
        return failed(f"Some files were not reviewed: those of part {some(lost)}.")
    if not gate_fails(fail_on, verdict.overall_verdict):
        left = [
            group.name
            for group in (must_fix(verdict) if fail_on == "fix" else ())
            if any(member.earlier and member.earlier.must_fix for member in group.members)
        ]
        if left:
            return failed(f"What an earlier round said must be fixed is still open: {some(left)}.")
        return GateResult(fail_on=fail_on, passed=True)
    if not (people := _overriders(verdict) if verdict.overall_verdict else []):
        return failed(_half_denied(verdict))
    why = f"Everything that had to be fixed was denied, by {some(people)}."
    return GateResult(fail_on=fail_on, passed=True, why=why, overridden_by=people)


def _overriders(verdict: Verdict) -> list[str]:
    """If the chair named nothing that is left, every grave finding must have been denied."""
    chair = verdict.run.chair if verdict.run else None
    named = {
        f.id for f in verdict.findings if chair and f.id in chair.must_fix and not is_closed(f)
    }
    needed = demanded(verdict) | {
        finding.id
        for finding in (() if named else verdict.findings)
        if finding.severity in ("blocker", "major") and finding.tier != "Disputed"
    }
    groups = [g for g in grouped(verdict) if any(member.id in needed for member in g.members)]
    if any(is_standing(group.lead) for group in groups):
        return []
    denied = [member for group in groups for member in group.members if member.decision == "denied"]
    return sorted({finding.decided_by or "a person" for finding in denied})


def _half_denied(verdict: Verdict) -> str:
    left = [
        member.id
        for group in must_fix(verdict)
        if any(member.decision == "denied" for member in group.members)
        for member in filter(is_standing, group.members)
    ]
    said = f"These repeat a denied finding, and are not denied themselves: {some(left)}."
    return said if left else ""
