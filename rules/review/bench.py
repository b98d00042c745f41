"""Checks a review's bench, and forecasts its calls."""

from collections.abc import Sequence

from council.rules.models.seats import named_models, seat_models, slug
from council.rules.money.budget import Forecast
from council.rules.review import stages
from council.rules.review.chair import MOST_REPLIES_READ
from council.rules.review.rechecks import CHECKS_PER_CALL
from council.rules.text.printable import one_line, plural
from council.schemas.calls import Route
from council.schemas.errors import CouncilError, at_most_one
from council.schemas.legs import Seat
from council.schemas.limits import MAX_SEATS, MIN_SEATS
from council.schemas.losses import Loss
from council.schemas.requests import Options, Request, ReviewSpec


def seat_bench(models: Sequence[str], critic: str | None, lenses: Sequence[str]) -> list[Seat]:
    seats = seat_models(models)
    if len(seats) < MIN_SEATS:
        raise _refusal(
            f"A review needs at least {MIN_SEATS} seats, and the bench has {len(seats)}.",
            "Name more with --models a,b,c. Repeat a model to seat it twice.",
        )
    at_most_one(critic=critic, lenses=lenses)
    if lenses:
        return _with_lenses(seats, [one_line(lens) for lens in lenses])
    return _with_critic(seats, critic) if critic else seats


def _with_lenses(seats: list[Seat], lenses: list[str]) -> list[Seat]:
    if len(lenses) != len(seats) or not all(slug(lens) and len(lens) <= 80 for lens in lenses):
        raise _refusal(
            f"--lenses must name one field of up to 80 characters for each of the "
            f"{plural(len(seats), 'seat')}.",
            "They bind by position, as in --models a,b --lenses security,performance.",
        )
    return [
        seat.model_copy(update={"role": f"lens:{slug(lens).lower()}", "lens": lens})
        for seat, lens in zip(seats, lenses, strict=True)
    ]


def _with_critic(seats: list[Seat], critic: str) -> list[Seat]:
    chosen = [seat for seat in seats if critic in (seat.id, seat.alias)]
    if len(chosen) != 1:
        raise _refusal(
            f"The critic {one_line(critic, 80)} holds {plural(len(chosen), 'seat')}, not one.",
            f"Name one of {', '.join(seat.id for seat in seats)}.",
        )
    return [s.model_copy(update={"role": "critic"}) if s in chosen else s for s in seats]


def check_review(spec: ReviewSpec, seats: Sequence[Seat], chair: str, options: Options) -> None:
    bench = {seat.alias for seat in seats} | set(options.fallbacks.values())
    for model in (chair, options.fallback_chair):
        if model in bench:
            raise _refusal(
                f"The chair {model} is also on the bench, so it would rule on its own review.",
                "Choose a chair that is not among --models or their fallbacks.",
            )
    if spec.intent == "task" and spec.fail_on != "none":
        raise _refusal("--fail-on gates a review, and a task has no such verdict.", "Drop one.")
    if spec.intent == "task" and spec.extra_review:
        raise _refusal("A task takes no --extra-review.", "Drop it, or --intent task.")
    if spec.extra_review and len(seats) == MAX_SEATS:
        raise _refusal(f"With --extra-review the limit is {MAX_SEATS - 1} seats.", "Drop a seat.")
    if options.quorum and options.quorum < MIN_SEATS:
        raise _refusal(f"A review needs a quorum of at least {MIN_SEATS}.", "Raise --quorum.")


def check_chairs(request: Request, routes: dict[str, Route]) -> list[Loss]:
    """Two names can lead to one model. A stand-in that nobody asked for is just dropped."""

    def model_of(name: str) -> tuple[str, str]:
        return routes[name].provider, routes[name].model_id

    names = [*(seat.alias for seat in request.seats), *request.options.fallbacks.values()]
    bench = {model_of(name): name for name in names}
    spare, named = request.ledger_chair, named_models(request.seats, request.chair, request.options)
    if spare and spare in routes and spare not in named:
        # Nor may it take material off servers of the user's own.
        private = not any(routes[name].hosted for name in named)
        on_cloud = routes[spare].cloud and all(model_of(n)[0] != model_of(spare)[0] for n in named)
        if model_of(spare) in bench or (private and (routes[spare].hosted or on_cloud)):
            del routes[spare]
    chairs = filter(None, [request.chair, request.options.fallback_chair])
    chair = next((name for name in chairs if model_of(name) in bench), None)
    if chair and len(bench) > 1:
        raise _refusal(
            f"The chair {chair} is the same model as {bench[model_of(chair)]}, "
            "so it would rule on its own review.",
            "Choose a chair that is not among --models or their fallbacks.",
        )
    return [_one_model(routes[chair])] if chair else []


def _one_model(route: Route) -> Loss:
    return Loss(
        kind="info",
        channel="one-model",
        what=f"{route.model_id} holds every seat and the chair",
        why="the council has no other model",
        effect="Their agreement is one model's opinion, repeated.",
        remedy="Seat models of other vendors for a second opinion.",
    )


def forecast(request: Request) -> list[Forecast]:
    spec, models = request.settings(ReviewSpec), [seat.alias for seat in request.seats]
    if spec.round and spec.is_unchanged:
        return [Forecast(stages.CHAIR, request.chair, 2, optional=spec.round.has_ruling)]
    reviews = len(models) + bool(spec.extra_review)
    sizes: list[int | None] = [part.opening_bytes for part in spec.parts] or [None]
    checked = [p.opening_bytes for p in spec.parts for _ in range(0, p.rechecks, CHECKS_PER_CALL)]

    def each(
        stage: str, read: int, of: Sequence[int | None], optional: bool = False
    ) -> list[Forecast]:
        return [Forecast(stage, m, read, optional, opening_bytes=n) for n in of for m in models]

    calls = each(stages.REVIEWS, 0, sizes) + each(stages.JUDGING, reviews - 1, sizes)
    calls += each(stages.RECHECK, 1, checked)
    for stage in (stages.DEFENCE, stages.REVOTE) if spec.debate else ():
        calls += each(stage, 1, sizes, optional=True)
    read = min(2 * reviews * len(sizes), MOST_REPLIES_READ) if spec.is_split else 2 * reviews
    return [*calls, Forecast(stages.CHAIR, request.chair, read, shortens=spec.is_split)]


def _refusal(message: str, hint: str) -> CouncilError:
    return CouncilError("BAD_ARGS", message, hint)
