"""A Delphi estimate: each seat gives a number, reads the others' blind, and tries again."""

from statistics import median

from pydantic import Field, JsonValue

from council import protocols as p


class Settings(p.ProtocolSettings):
    rounds: int = Field(4, ge=1, le=10)
    """The most rounds to hold."""
    spread: float = Field(0.1, ge=0)
    """Stop once the estimates differ by no more than this share of their median."""


class Estimate(p.Reply):
    value: float = Field(allow_inf_nan=False)
    reason: str


ESTIMATE = p.Contract("estimate", Estimate)
ROUND = p.Stage("estimates", p.LossPolicy("estimate", "dead-leg", "That estimate is missing."))


def latest(context: p.StepContext) -> dict[str, Estimate]:
    """By seat. One that misses a round keeps its earlier estimate."""
    return {leg.seat: reply for leg, reply in context.replies(ROUND.name, Estimate)}


@p.step("delphi.ask")
def ask(context: p.StepContext) -> None:
    given = latest(context)
    for seat in context.request.seats:
        parts = ["Estimate the number that is asked for, and give your main reason."]
        for other, said in sorted(given.items(), key=lambda item: item[1].value):
            whose = "Your last estimate" if other == seat.id else "Another expert's"
            parts.append(p.fence(f"{said.value:g}: {said.reason}", "estimate", whose))
        parts += ["Move only as far as their reasons persuade you."] if given else []
        context.ask_seat(seat, "\n\n".join([*parts, ESTIMATE.instructions]), ESTIMATE)


@p.step("delphi.measure")
def measure(context: p.StepContext) -> None:
    values = [each.value for each in latest(context).values()] or [0]
    middle, allowed = median(values), context.settings(Settings).spread
    context.figures["median"] = middle
    context.figures["settled"] = max(values) - min(values) <= allowed * abs(middle)


async def flow(sitting: p.Sitting) -> str:
    for _ in range(sitting.request.settings(Settings).rounds):
        if sitting.has_held(ROUND):
            legs = await sitting.wave(ROUND, ask, then=measure)
        else:
            legs = await sitting.essential_wave(ROUND, ask, 2, then=measure)
        if sitting.figures["settled"] or not any(leg.value for leg in legs):
            break
    return f"{sitting.figures['median']:g}" + ("" if sitting.figures["settled"] else ", unsettled")


def forecast(request: p.Request) -> list[p.Forecast]:
    models, later = [seat.alias for seat in request.seats], request.settings(Settings).rounds - 1
    first = [p.Forecast(ROUND.name, model) for model in models]
    again = [p.Forecast(ROUND.name, m, len(models), optional=True, rounds=later) for m in models]
    return first + again


class Report(p.View):
    KIND = "Delphi estimate"

    def head(self) -> p.Head:
        return p.Head("Estimate", self.verdict or "No result")

    def sections(self) -> list[p.Section]:
        last = latest(self.context).items()
        items = [p.Item(seat, [(f"{said.value:g}", "plain")], said.reason) for seat, said in last]
        rounds = len(self.context.rounds(ROUND.name))
        return [p.Section("Last estimates", lede=f"Rounds held: {rounds}.", items=items)]

    def data(self) -> JsonValue:
        return {seat: said.value for seat, said in latest(self.context).items()}


DELPHI = p.Protocol(
    name="delphi",
    settings=Settings,
    flow=flow,
    steps=[ask, measure],
    contracts=[ESTIMATE],
    forecast=forecast,
    view=Report,
)
