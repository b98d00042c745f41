"""Checks the citations of a review's findings, votes and defences."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from council.rules.losses.reading_losses import damaged
from council.rules.repository.citations import MOST_CITATIONS, SHOWN_LINES, Checker
from council.rules.steps import StepContext
from council.schemas.asks import Terms
from council.schemas.errors import CouncilError
from council.schemas.replies import CITABLE
from council.schemas.tally import Citation, Fix, Grounding, RaisedFinding


def citable(context: StepContext) -> Terms:
    """The terms that let a reply cite evidence."""
    return {CITABLE: ["snapshot"]} if context.request.reads_repository else {}


def citing(context: StepContext) -> dict[str, int]:
    """What a prompt says of citations. It is empty where there can be none."""
    return {"most": MOST_CITATIONS, "lines": SHOWN_LINES} if citable(context) else {}


class Evidence:
    """Without a snapshot, it finds nothing."""

    def __init__(self, context: StepContext) -> None:
        self._context = context
        self._files = context.repository if citable(context) else None
        self._checker = Checker(self._files) if self._files else None

    def check(self, cited: Sequence[str]) -> list[Citation] | None:
        with self._noting_damage():
            return self._checker.check(cited) if self._checker else None
        return [Citation(cited=cited[0][:200], problem="it could not be checked")]

    def best_place(self, in_material: Grounding, quote: str, location: str) -> Grounding:
        """The snapshot's place, where the location points at what the material does not show."""
        other = None
        with self._noting_damage():
            other = self._checker.ground(quote, location) if self._checker else None
        if not other:
            return in_material
        if not in_material.found:
            return other if other.found or not in_material.line else in_material
        if not f"/{other.file}".endswith(f"/{in_material.file}"):
            return in_material if str(in_material.file) in location else other
        is_named = (
            in_material.side != "old"
            and other.line != in_material.line
            and f":{other.line}" in location
        )
        return other if is_named else in_material

    def followed(self, finding: RaisedFinding) -> RaisedFinding:
        """An earlier round's finding outside the change, at its place in this round's snapshot."""
        place, fix = finding.grounding, finding.fix
        if not (self._checker and finding.quote and place and place.outside):
            return finding
        now = place
        with self._noting_damage():
            now = self._checker.again(finding.quote, place)
        if fix and now != place:
            shift = (now.line or 0) - (place.line or 0)
            moved = {"file": now.file, "line": fix.line + shift}
            fix = fix.model_copy(update=moved)
            fix = fix if now.found and (now.file == place.file or self._fits(fix)) else None
        return finding.model_copy(update={"grounding": now, "fix": fix})

    def _fits(self, fix: Fix) -> bool:
        """In another file, only the same neighbours show that it is the same code."""
        lines, wanted = self.lines_of(fix.file), [*fix.above, *fix.before, *fix.below]
        return all(lines.get(n) == row for n, row in enumerate(wanted, fix.line - len(fix.above)))

    def lines_of(self, path: str) -> dict[int, str]:
        if self._files and path in self._files.on("new"):
            with self._noting_damage():
                return dict(enumerate(self._files.lines(path), 1))
        return {}

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        """Records a file that the store has lost, and goes on."""
        try:
            yield
        except CouncilError as error:
            if error.code != "NOT_FOUND":
                raise
            self._context.lose(damaged(error.message))
