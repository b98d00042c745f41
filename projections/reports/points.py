"""A verdict's findings at their places, for anything that marks lines."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Literal

from council.projections.reports.rounds import PROGRESS
from council.rules.places.place import missing_quote
from council.rules.scoring.evidence import evidence_mark
from council.rules.scoring.standing import gravest_first, is_standing, must_fix
from council.rules.text.printable import printable
from council.schemas.scales import SEVERITIES
from council.schemas.verdict import Verdict, VerdictFinding

Level = Literal["error", "warning", "note"]
IsFile = Callable[[str], bool]
"""Tells a file from the other things that material can name, such as standard input."""

_LEVELS: dict[str, Level] = {"blocker": "error", "major": "warning"}


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    end_line: int
    finding: VerdictFinding
    """The one of its group that stands here: the oldest, so that its fingerprint lasts."""


@dataclass(frozen=True)
class Point:
    """A standing finding, with its duplicates folded in."""

    finding: VerdictFinding
    places: list[Place]
    """Its own and its duplicates', each once. Empty if none is on a line that a file has now."""
    must_fix: bool
    members: tuple[VerdictFinding, ...]

    @property
    def rule(self) -> str:
        return next((s for s in SEVERITIES if s == self.finding.severity), "other")

    @property
    def level(self) -> Level:
        """What the judges rejected is only a note, however grave it claims to be."""
        return "note" if self.finding.tier == "Disputed" else level_of(self.rule)

    @property
    def label(self) -> str:
        """In our own words alone."""
        votes = self.finding.basis
        peers = f" ({votes.a} agree, {votes.d} dispute)" if votes else ""
        doubt = ", unverified" if self.finding.unverified else ""
        doubt += f", {lack}" if (lack := missing_quote(self.finding)) else ""
        doubt += f", {mark}" if (mark := evidence_mark(self.finding)) else ""
        doubt += f", {PROGRESS[self.finding.progress]}" if self.finding.progress else ""
        return f"{self.rule}, {self.finding.tier}{peers}{doubt}{', must fix' * self.must_fix}"

    @property
    def text(self) -> str:
        return printable("\n\n".join(filter(None, (self.finding.claim, self.finding.rationale))))


def level_of(severity: str) -> Level:
    return _LEVELS.get(severity, "note")


def points(verdict: Verdict, is_file: IsFile) -> list[Point]:
    """Gravest first. What was withdrawn, denied or fixed is left out."""
    found, urgent = [], {group.lead.id for group in must_fix(verdict)}
    for group in gravest_first(verdict):
        if is_standing(group.lead):
            places: dict[tuple[str, int], Place] = {}
            members = tuple(filter(is_standing, group.members))
            for member in sorted(members, key=_age):
                if (place := _in_final_file(member)) and is_file(place.file):
                    places.setdefault((place.file, place.line), place)
            found.append(Point(group.lead, list(places.values()), group.lead.id in urgent, members))
    return found


def _in_final_file(finding: VerdictFinding) -> Place | None:
    """Removed code is on no line of it: the old number now belongs to something else."""
    at = finding.grounding
    if not (at and at.file and at.line) or at.side == "old":
        return None
    line = at.line if at.final_line is None else at.final_line
    end = line + max(0, (at.end_line or 0) - at.line)
    return Place(at.final_file or at.file, line, end, finding) if line > 0 else None


def _age(finding: VerdictFinding) -> tuple[float, int, str]:
    """By nothing that changes from round to round."""
    fingerprint = finding.fingerprint or ""
    return finding.earlier.round if finding.earlier else inf, len(fingerprint), fingerprint
