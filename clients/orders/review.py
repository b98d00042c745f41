"""The order for a review or a task."""

from collections.abc import Sequence
from dataclasses import dataclass

from council.clients.orders.base import Draft, Intake, Order, Sources
from council.inputs.material import Source
from council.projections.review import learning
from council.rules.review.bench import check_review, seat_bench
from council.rules.review.contracts import REVIEW
from council.rules.scoring.model_stats import best_chair
from council.rules.scoring.weights import learn_weights
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.repository import Toolset
from council.schemas.requests import ASIDE, FailOn, File, Material, ReviewSpec
from council.schemas.scales import Intent
from council.store.store import Store

_RECENT_TALLIES = 200  # reading them all would slow every start as the store grows


@dataclass(frozen=True, kw_only=True)
class Review(Order):
    """Reviews, blind cross-review, a tally and a chair's verdict."""

    chair_rule = "off the bench"

    files: Sources = ()
    prompt: str | None = None
    intent: Intent = "review"
    debate: bool = False
    critic: str | None = None
    lenses: Sequence[str] = ()
    extra_review: Source | None = None
    fail_on: FailOn = "none"
    research: bool = False
    """A task's seats may search the web and `evidence`."""
    evidence: Sources = ()

    def draft(self, store: Store | None, config: Config) -> Draft:
        intake = self.intake()
        material = intake.material(self.files, self.prompt)
        lenses = [intake.words(lens, "a lens") if lens.strip() else "" for lens in self.lenses]
        seats = seat_bench(self.models, self.critic, lenses)
        if not self.chair:
            hint = "Name a model off the bench with --chair."
            raise CouncilError("BAD_ARGS", "The council has no chair.", hint)
        extra = self.extra_review and _readable(intake.files(self.extra_review))
        spec = ReviewSpec(
            intent=self.intent,
            debate=self.debate,
            extra_review=intake.attach(extra) if extra else None,
            fail_on=self.fail_on,
            weights=learn_weights(learning.outcomes(store)) if store else {},
        )
        check_review(spec, seats, self.chair, self.options)
        spare = None
        if store and not self.options.fallback_chair:
            taken = {*self.models, self.chair, *self.options.fallbacks.values()}
            taken |= {self.options.aliases.get(name, name) for name in taken}
            spare = best_chair(learning.ledger(store, _RECENT_TALLIES), taken)
        return Draft(spec, seats, self.chair, material, intake, spare, tools=self._research(intake))

    def _research(self, intake: Intake) -> Toolset | None:
        if self.evidence and not self.research:
            raise CouncilError("BAD_ARGS", "--evidence does nothing alone.", "Add --research.")
        if self.research and self.intent != "task":
            raise CouncilError("BAD_ARGS", "--research is for a task.", "Add --intent task.")
        files = Material(files=intake.files(self.evidence)) if self.evidence else None
        evidence = intake.attach(files) if files else None
        return Toolset(research=True, evidence=evidence) if self.research else None


def _readable(files: list[File]) -> str:
    """Prose alone is ranked as prose, but findings that cannot be read must not just vanish."""
    review, *others = [file for file in files if not file.name.startswith(ASIDE)] or files
    if others:
        message = f"The extra review is {len(others) + 1:,} files."
        raise CouncilError("BAD_ARGS", message, "Name one file with --extra-review.")
    errors = REVIEW.read(review.text, {}).errors
    if errors and '"findings"' in review.text:
        raise CouncilError(
            "BAD_INPUT",
            f"The findings in {review.name} cannot be read: {'; '.join(errors[:3])}.",
            "Correct them; `council validate` checks a review.",
        )
    return review.text
