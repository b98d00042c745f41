"""Findings that say the same thing, by the marks of the judges and the chair."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from council.rules.scoring.votes import (
    id_order,
    is_fixed,
    is_withdrawn,
    judge_of,
    severity_order,
    tier_order,
)
from council.schemas.tally import JudgedFinding, RaisedFinding

F = TypeVar("F", bound=JudgedFinding)
Link = tuple[str, str]
_SAME_PLACE_LINES = 5


def duplicate_leads(findings: Sequence[JudgedFinding], links: Iterable[Link]) -> dict[str, str]:
    """From the id of each duplicate to the id of the finding that leads its group."""
    leads: dict[str, str] = {}
    for group in connected(findings, links):
        if standing := [finding for finding in group if not is_withdrawn(finding)]:
            lead = min(standing, key=lambda finding: (is_fixed(finding), strength(finding)))
            leads.update({other.id: lead.id for other in group if other is not lead})
    return leads


def strength(finding: JudgedFinding) -> tuple[bool, int, int, float, tuple[str, int, str]]:
    """Strongest first. Nothing hides behind a Disputed finding, nor a blocker behind a nit."""
    return (
        finding.tier == "Disputed",
        severity_order(finding),
        tier_order(finding),
        -(finding.support or 0),
        id_order(finding),
    )


def connected(findings: Sequence[F], links: Iterable[Link]) -> list[list[F]]:
    """Every finding in exactly one group. A link to a finding that is not there is ignored."""
    unplaced = {finding.id: finding for finding in findings}
    neighbours: dict[str, list[str]] = defaultdict(list)
    for one, other in links:
        neighbours[one].append(other)
        neighbours[other].append(one)
    groups = []
    for finding in findings:
        group, pending = [], [finding.id]
        while pending:
            if member := unplaced.pop(pending.pop(), None):
                group.append(member)
                pending.extend(neighbours[member.id])
        if group:
            groups.append(group)
    return groups


def agreed_links(findings: Sequence[JudgedFinding]) -> list[Link]:
    """Pairs that at least half of the judges who voted on both marked, in either direction."""
    voters: dict[str, set[str]] = defaultdict(set)
    markers: dict[Link, set[str]] = defaultdict(set)
    for finding in findings:
        for vote in finding.adjudications:
            if judge := judge_of(vote):
                voters[finding.id].add(judge)
                if other := vote.duplicate_of:
                    markers[min(finding.id, other), max(finding.id, other)].add(judge)
    earlier = {finding.id for finding in findings if finding.earlier}
    links = [(finding.id, finding.same_as) for finding in findings if finding.same_as]
    for pair, marked in markers.items():
        # Those who voted on an earlier round's finding may not be this round's judges.
        of_this_round = [voters[name] for name in pair if name not in earlier]
        both = set.intersection(*of_this_round) if of_this_round else set()
        links += [pair] * bool(both and 2 * len(marked & both) >= len(both))
    return links


def with_repeats_marked(findings: Sequence[RaisedFinding]) -> list[RaisedFinding]:
    """Links each to an earlier one with the same claim on the same words, which no one judge may
    have seen beside it."""
    firsts: dict[tuple[str, ...], str] = {}
    marked = []
    for finding in findings:
        said = (finding.claim, finding.quote or finding.location)
        first = firsts.setdefault(
            tuple(" ".join((s or "").casefold().split()) for s in said), finding.id
        )
        is_repeat = first != finding.id and not finding.earlier
        marked.append(finding.model_copy(update={"same_as": first}) if is_repeat else finding)
    return marked


def is_at_same_place(one: RaisedFinding, other: RaisedFinding) -> bool:
    """Or within a few lines of it. What has no place may be at any."""
    a, b = one.grounding, other.grounding
    if not (a and a.file and b and b.file):
        return True
    if a.file != b.file or not (a.line and b.line):
        return a.file == b.file
    last = min(a.end_line or a.line, b.end_line or b.line)
    return max(a.line, b.line) - last <= _SAME_PLACE_LINES


def place_leads(findings: Sequence[RaisedFinding]) -> dict[str, str]:
    """By id, the first of a finding's duplicates that is at its place, which may be itself."""
    firsts: dict[str, list[RaisedFinding]] = defaultdict(list)
    leads = {}
    for finding in sorted(findings, key=lambda f: not (f.grounding and f.grounding.file)):
        known = firsts[finding.same_as or finding.id]
        lead = next((first for first in known if is_at_same_place(finding, first)), finding)
        known += [finding] * (lead is finding)
        leads[finding.id] = lead.id
    return leads
