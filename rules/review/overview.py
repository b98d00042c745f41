"""What the chair of a split review or a later round is told, in ever shorter forms."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from council.rules.places.place import show_place
from council.rules.review.judged import show_claim, show_judged
from council.rules.review.parts import Scope
from council.rules.scoring.duplicates import strength
from council.rules.scoring.votes import is_closed, is_fixed, is_withdrawn
from council.rules.text.printable import one_line, plural, some
from council.schemas.dossier import Entry
from council.schemas.rounds import Carried
from council.schemas.tally import TalliedFinding

_MOST_FINDINGS = 300
"""Their ids go into the reply's schema, where providers allow only so many."""
_OVERALL_CHARS = 300


@dataclass(frozen=True)
class Form:
    sections: list[tuple[str, str]]
    known: list[str]
    left_out: str = ""
    is_bare: bool = False
    """Something that may decide the verdict is missing."""


class Overview:
    def __init__(
        self,
        findings: Sequence[TalliedFinding],
        entries: Sequence[Entry],
        scopes: Sequence[Scope],
        carried: Carried,
    ) -> None:
        self._entries, self._scopes, self._carried = entries, scopes, carried
        self._repeats: dict[str, list[TalliedFinding]] = defaultdict(list)
        self._fixed = {finding.id for finding in findings if is_fixed(finding)}
        self._new_leads = {f.id: f.id for f in findings if not f.earlier}
        leads: list[TalliedFinding] = []
        for finding in findings:
            lead = self._folded_into(finding)
            (self._repeats[lead] if lead else leads).append(finding)
        self._findings = sorted(leads, key=lambda f: (not self._is_grave(f), strength(f)))
        self._grave = sum(map(self._is_grave, leads))

    def _folded_into(self, finding: TalliedFinding) -> str | None:
        """Among many parts, and for what is old, one finding speaks for its duplicates."""
        if not finding.earlier:
            if not (finding.duplicate_of and len(self._scopes) > 1):
                return None
            # What is new never hides behind an earlier finding, which may be dismissed.
            lead = self._new_leads.setdefault(finding.duplicate_of, finding.id)
            return None if lead == finding.id else lead
        names = finding.id, finding.same_as or ""
        decided = map(self._carried.decisions.get, names)
        fates = {(d and d.decision, n in self._fixed) for d, n in zip(decided, names, strict=True)}
        return finding.same_as if len(fates) == 1 else None

    def forms(self) -> Iterator[Form]:
        brief = partial(show_judged, agreeing=False)
        every, grave = len(self._findings), self._grave
        if every <= _MOST_FINDINGS:
            yield self._form(every, show_judged, show_judged, "")
            yield self._form(every, brief, brief, "agreeing votes' reasons")
            yield self._form(every, brief, _placed_claim, "reasons for the lesser findings")
        if grave <= _MOST_FINDINGS:
            yield self._form(grave, brief, brief, "lesser findings")
        count, what = min(grave, _MOST_FINDINGS), "lesser findings, nor any reasons"
        while count:
            what += f", nor {plural(grave - count, 'grave finding')}" * (count < grave)
            yield self._form(count, _placed_claim, _placed_claim, what, is_bare=True)
            count, what = count * 2 // 3, "lesser findings, nor any reasons"
        yield self._form(0, brief, brief, "findings", is_bare=bool(grave), overalls=False)

    def _is_grave(self, finding: TalliedFinding) -> bool:
        decision = self._carried.decisions.get(finding.id)
        if is_closed(finding) or (decision and decision.decision == "denied"):
            return False
        is_grave = finding.severity in ("blocker", "major") and finding.tier != "Disputed"
        group = (finding, *self._repeats[finding.id])
        return is_grave or any(each.earlier and each.earlier.must_fix for each in group)

    def _form(
        self,
        count: int,
        grave: Callable[[TalliedFinding], str],
        lesser: Callable[[TalliedFinding], str],
        left_out: str,
        *,
        is_bare: bool = False,
        overalls: bool = True,
    ) -> Form:
        shown = self._findings[:count]
        sections: dict[str, list[str]] = defaultdict(list)
        for scope in self._scopes:
            name = f"Part {scope.number}" if scope.number else "This round"
            for entry in self._entries if overalls and not is_bare else ():
                if entry.part == scope.number:
                    said = entry.overall or entry.prose
                    said = one_line(said, _OVERALL_CHARS) if entry.part else said
                    sections[name].append(f"{entry.label}, overall: {said}")
            for finding in filter(scope.raised, shown):
                show = grave if self._is_grave(finding) else lesser
                sections[name].append(show(finding) + self._also(finding))
        for finding in (finding for finding in shown if finding.earlier):
            sections["Earlier rounds"].append(self._earlier(finding, reasons=not is_bare))
        if rest := Counter(f"{f.severity} and {f.tier}" for f in self._findings[count:]):
            sections["Not shown"].append("\n".join(f"{n} {kind}" for kind, n in rest.items()))
        texts = [(name, "\n\n".join(lines)) for name, lines in sections.items()]
        return Form(texts, [finding.id for finding in shown], left_out, is_bare)

    def _also(self, finding: TalliedFinding) -> str:
        places = [show_place(f.grounding) or "no line" for f in self._repeats[finding.id]]
        said = (
            f"\n  Raised {plural(len(places), 'more time')}, at: {some([*dict.fromkeys(places)])}"
        )
        return said * bool(places)

    def _earlier(self, finding: TalliedFinding, *, reasons: bool) -> str:
        assert finding.earlier
        checks, account = finding.earlier.checks, self._carried.accounts[finding.id]
        lines = [_placed_claim(finding), f"  {account}"]
        if finding.same_as:
            lines.append(f"  It was raised together with {finding.same_as}.")
        if is_fixed(finding) or checks:
            lines.append(f"  The judges find it {'FIXED' if is_fixed(finding) else 'STILL OPEN'}.")
        if reasons:
            lines += [f"  Rationale: {finding.rationale}"] * self._is_grave(finding)
            lines += [
                f"  A judge ({vote.verdict}): {vote.reason}" for vote in checks if vote.reason
            ]
        return "\n".join(lines)


def _placed_claim(finding: TalliedFinding) -> str:
    place = show_place(finding.grounding)
    return (
        show_claim(finding) + f" at {place}" * bool(place) + ", withdrawn" * is_withdrawn(finding)
    )
