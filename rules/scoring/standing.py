"""Which of a verdict's findings stand, and the groups and order in which to show them."""

from collections.abc import Iterable
from dataclasses import dataclass

from council.rules.scoring.duplicates import connected, strength
from council.rules.scoring.evidence import evidence_order
from council.rules.scoring.votes import (
    id_order,
    is_closed,
    is_withdrawn,
    raiser_of,
    require_unique_ids,
    severity_order,
    tier_order,
)
from council.schemas.verdict import Verdict, VerdictFinding


def is_standing(finding: VerdictFinding) -> bool:
    return not is_closed(finding) and finding.decision != "denied"


def blockers(verdict: Verdict) -> list[VerdictFinding]:
    """The Confirmed blockers that were not withdrawn, denied or fixed, duplicates included."""
    return ordered(
        finding
        for finding in verdict.findings
        if finding.severity == "blocker" and finding.tier == "Confirmed" and is_standing(finding)
    )


def ordered(findings: Iterable[VerdictFinding]) -> list[VerdictFinding]:
    return sorted(findings, key=_display_order)


def support_of(finding: VerdictFinding) -> float:
    """amicus records no support, which with equal weights is agreements less disputes."""
    if finding.support is not None:
        return finding.support
    return finding.basis.a - finding.basis.d if finding.basis else 0


@dataclass(frozen=True)
class Group:
    """Findings that say the same thing, shown as one."""

    lead: VerdictFinding
    duplicates: tuple[VerdictFinding, ...]

    @property
    def members(self) -> tuple[VerdictFinding, ...]:
        return self.lead, *self.duplicates

    @property
    def name(self) -> str:
        """Such as `A1+B2`."""
        return "+".join(member.id for member in self.members)

    @property
    def raisers(self) -> list[str]:
        """Seat ids, each once."""
        return list(dict.fromkeys(filter(None, map(raiser_of, self.members))))


def grouped(verdict: Verdict) -> list[Group]:
    """Every finding once, in the display order of the leads."""
    require_unique_ids(verdict.findings)
    links = [(f.id, f.duplicate_of) for f in verdict.findings if f.duplicate_of]
    groups = []
    for members in connected(verdict.findings, links):
        # People's marks can form a cycle, or point at a finding that no longer stands.
        lead = min(
            members,
            key=lambda f: (is_withdrawn(f), not is_standing(f), bool(f.duplicate_of), strength(f)),
        )
        groups.append(Group(lead, tuple(ordered(f for f in members if f is not lead))))
    return sorted(groups, key=lambda group: _display_order(group.lead))


def demanded(verdict: Verdict) -> set[str]:
    """The ids that the chair, of this round or an earlier one, said must be fixed."""
    chair = verdict.run.chair if verdict.run else None
    named = {*(chair.must_fix if chair else ())}
    return {
        finding.id
        for finding in verdict.findings
        if not is_withdrawn(finding)
        and (finding.id in named or (finding.earlier and finding.earlier.must_fix))
    }


def must_fix(verdict: Verdict) -> list[Group]:
    """What must be fixed and still stands, each point once, gravest first."""
    named = demanded(verdict)
    return [
        group
        for group in (grouped(verdict) if named else ())
        if is_standing(group.lead) and any(member.id in named for member in group.members)
    ]


def gravest_first(verdict: Verdict) -> list[Group]:
    """For a list that may be cut short. What was withdrawn or denied comes last, after what
    is refuted. Among findings of one severity, what must be fixed comes first."""
    urgent = {group.lead.id for group in must_fix(verdict)}

    def order(group: Group) -> tuple[bool, bool, int, bool]:
        lead = group.lead
        is_refuted = lead.checked_evidence == "refutes" and lead.id not in urgent
        return not is_standing(lead), is_refuted, severity_order(lead), lead.id not in urgent

    return sorted(grouped(verdict), key=order)


def _display_order(finding: VerdictFinding) -> tuple[int, int, float, int, tuple[str, int, str]]:
    return (
        severity_order(finding),
        evidence_order(finding),
        -support_of(finding),
        tier_order(finding),
        id_order(finding),
    )
