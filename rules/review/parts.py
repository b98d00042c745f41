"""The parts of a review, as its steps see them. One that is not split has a single part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from council.rules.change.pieces import Piece, asides_of, by_path, files_of, pieces_of
from council.rules.places.grounding import Grounder
from council.rules.steps import Portion, StepContext
from council.schemas.asks import LegOutcome
from council.schemas.requests import Material, ReviewSpec
from council.schemas.rounds import Carried, PartContents
from council.schemas.tally import RaisedFinding

_IDS_A_PART = 1000


@dataclass(frozen=True)
class Scope:
    """What one set of legs works on."""

    portion: Portion | None = None
    contents: PartContents | None = None
    """None where that is all of the material, as it is."""

    @property
    def number(self) -> int | None:
        return self.portion.number if self.portion else None

    @property
    def told(self) -> list[str]:
        return self.contents.told if self.contents else []

    def finding_id(self, letter: str, position: int) -> str:
        """`A7002` is the second of Review A in part 7, whatever becomes of the other parts."""
        return f"{letter}{(self.number or 0) * _IDS_A_PART + position}"

    def raised(self, finding: RaisedFinding) -> bool:
        number = 0 if finding.earlier else int(finding.id.lstrip(ascii_uppercase))
        return not finding.earlier and number // _IDS_A_PART == (self.number or 0)

    def outcomes(self, context: StepContext, stage: str) -> list[LegOutcome]:
        return [outcome for outcome in context.outcomes(stage) if outcome.portion == self.number]


def scopes(context: StepContext) -> list[Scope]:
    """None in a round in which nothing has changed."""
    spec = context.settings(ReviewSpec)
    if not (spec.parts or spec.round):
        return [Scope()]
    return [
        Scope(
            Portion(number, part.opening) if spec.is_split else None,
            PartContents.model_validate_json(context.text(part.contents)),
        )
        for number, part in enumerate(spec.parts, 1)
    ]


def carried_by(context: StepContext) -> Carried:
    later = context.settings(ReviewSpec).round
    return Carried.model_validate_json(context.text(later.carried)) if later else Carried()


class WholeMaterial:
    """Searches some files of the whole, so that no step indexes all of a large change."""

    def __init__(self, material: Material) -> None:
        self._material = material

    @cached_property
    def pieces(self) -> dict[str, list[Piece]]:
        return by_path(pieces_of(self._material))

    def grounder(self, paths: Sequence[str] | None, *, asides: bool = False) -> Grounder:
        if paths is None:
            return Grounder(self._material)
        files = files_of(piece for path in paths for piece in self.pieces.get(path, ()))
        return Grounder(Material(files=files + (asides_of(self._material) if asides else [])))

    def lines_of(self, path: str) -> dict[int, str]:
        """By number, those that it shows of a file as it ends up."""
        shown = self.grounder([path]).lines_of(path)
        return {number: line.content for number, line in shown.items()}
