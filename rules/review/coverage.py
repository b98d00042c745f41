"""Says who reviewed each file, and which parts of a split review were lost."""

from collections.abc import Iterable, Iterator

from council.rules.change.pieces import by_path, pieces_of
from council.rules.review import stages
from council.rules.review.parts import Scope, carried_by, scopes
from council.rules.steps import StepContext
from council.rules.text.printable import one_line, plural, some
from council.schemas.limits import MIN_SEATS
from council.schemas.losses import Loss
from council.schemas.requests import ReviewSpec
from council.schemas.verdict import Coverage


def coverage_of(context: StepContext) -> list[Coverage]:
    """This round's parts, and then the files that earlier rounds covered."""
    return [*(_covered(context, scope) for scope in scopes(context)), *carried_by(context).coverage]


def _covered(context: StepContext, scope: Scope) -> Coverage:
    reviews, ballots = (scope.outcomes(context, s) for s in (stages.REVIEWS, stages.JUDGING))
    # The chair of a split reads no prose, so there a review counts only with its findings.
    reviewers = [o.seat for o in reviews if o.value or (o.text and not scope.portion)]
    judges = list(dict.fromkeys(outcome.seat for outcome in ballots if outcome.value))
    later, contents = context.settings(ReviewSpec).round, scope.contents
    return Coverage(
        files=contents.paths if contents else list(by_path(pieces_of(context.material))),
        part=scope.number,
        round=later.number if later else 1,
        reviewers=reviewers,
        judges=judges,
        whole=bool(reviews) and all(o.value and not o.cut for o in (*reviews, *ballots)),
        lost=len(reviewers) < MIN_SEATS or bool(scope.portion and ballots and not judges),
    )


def lost_parts(coverage: Iterable[Coverage], run_id: str) -> Iterator[Loss]:
    for row in (row for row in coverage if row.lost):
        too_few = len(row.reviewers) < MIN_SEATS
        yield Loss(
            kind="degrade",
            channel="part-lost",
            what=f"Part {row.part} was lost, with {plural(len(row.files), 'file')}",
            why=f"it has {plural(len(row.reviewers), 'review')}"
            if too_few
            else "no judge was heard",
            effect=f"The verdict does not cover {one_line(some(row.files, 5), 500)}, "
            "and no gate passes.",
            remedy=f"`council retry {run_id}` pays only for that part, and for a new ruling.",
        )
