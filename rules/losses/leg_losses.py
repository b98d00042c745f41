"""Turns a leg's outcome into losses and errors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from council.rules.calls.agents import is_agent, takes_cap
from council.rules.models.seats import bench_model
from council.rules.money.budget import needs_ceiling
from council.rules.steps import CHAIR
from council.rules.text.printable import format_seconds, plural
from council.schemas.asks import LegOutcome
from council.schemas.calls import Fault, Route
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.requests import Request

INHERITED = "earlier-run-degraded"
NO_VERDICT = "no-verdict"
OTHER_ROOM = (
    "Under a ceiling, raise --max-cost too. If it filled the model's context, first give the model "
    "a larger one."
)
NO_CAP = "It takes no output cap. Seat another model, or ask for less."
RUN_ENDED = Fault(kind="cancelled", message="the run was ended", remedy="Retry the run.")


@dataclass(frozen=True)
class LossPolicy:
    """What a stage's legs are for, and what it costs to lose one."""

    noun: str
    channel: str
    effect: str
    budget_channel: str = "budget-refusal"
    prose_effect: str | None = None
    """Set where a reply that never met its contract is still used, as prose."""
    remedy: str | None = None
    """In place of the advice to retry, where a run cannot be."""

    @property
    def keeps_prose(self) -> bool:
        return self.prose_effect is not None

    def is_met_by(self, outcome: LegOutcome) -> bool:
        return bool(outcome.value or (self.keeps_prose and outcome.text))


def straggled(quorum: int, grace_seconds: float) -> Fault:
    return Fault(
        kind="cancelled",
        message=f"it was still out {format_seconds(grace_seconds)} after {quorum} seats were in",
        remedy="Raise --grace, or drop --quorum.",
    )


def of_outcome(
    outcome: LegOutcome, route: Route, loss_policy: LossPolicy, run_id: str
) -> list[Loss]:
    own = {"remedy": loss_policy.remedy} if loss_policy.remedy else {}
    return [loss.model_copy(update=own) for loss in _losses(outcome, route, loss_policy, run_id)]


def _losses(outcome: LegOutcome, route: Route, loss_policy: LossPolicy, run_id: str) -> list[Loss]:
    whose, fault, losses = _whose(outcome, loss_policy), outcome.fault, []
    retry = f"`council retry {run_id}` pays only for what is missing."
    more_room = _more_room(run_id) if takes_cap(route) else NO_CAP
    if not loss_policy.is_met_by(outcome):
        over_budget = fault is not None and fault.kind == "budget"
        channel = "straggler" if outcome.status == "cancelled" else loss_policy.channel
        return [
            Loss(
                kind="degrade",
                channel=loss_policy.budget_channel if over_budget else channel,
                what=f"{whose} was {'unusable' if outcome.text else outcome.status}",
                why=_cause(outcome),
                effect=loss_policy.effect,
                remedy=fault.remedy
                if fault and over_budget
                else f"{_remedy(outcome, more_room)} {retry}".strip(),
            )
        ]
    if loss_policy.prose_effect and not outcome.value:
        losses.append(
            Loss(
                kind="degrade",
                channel="repair-refused" if outcome.repair_refused else "unstructured-reply",
                what=f"{whose} stayed unstructured",
                why=_cause(outcome),
                effect=loss_policy.prose_effect,
                remedy=_remedy(outcome, more_room) or "Seat a model that keeps to the format.",
            )
        )
    if outcome.cut:
        losses.append(
            Loss(
                kind="degrade",
                channel="output-truncated",
                what=f"{whose} was cut off",
                why="it reached the output cap or the model's context"
                + (", or its stream broke" if is_agent(route) else ""),
                effect="Only what it finished is used."
                + (" Its findings are marked unverified." if outcome.unverified else ""),
                remedy=more_room,
            )
        )
    elif outcome.unverified:
        losses.append(
            Loss(
                kind="info",
                channel="unverified-repair",
                what=f"{whose} was recovered by a repair",
                why="the first reply had no list to check the repair against",
                effect="Its findings are marked unverified.",
            )
        )
    return losses


def handed_over(failed: LegOutcome, then: LegOutcome, loss_policy: LossPolicy) -> Loss:
    same = failed.model == then.model
    return Loss(
        kind="heal" if loss_policy.is_met_by(then) else "info",
        channel="second-try" if same else "fallback",
        what=f"{_whose(failed, loss_policy)} failed",
        why=_cause(failed),
        effect="It was asked once more." if same else f"{then.model} was asked in its place.",
    )


def what_was_lost(losses: Iterable[Loss]) -> list[str]:
    lost = (loss for loss in losses if loss.kind == "degrade")
    causes = (causes_of(loss) if loss.channel == INHERITED else [loss.what] for loss in lost)
    return list(dict.fromkeys(chain.from_iterable(causes)))


def inherited(whose: str, lost: Sequence[str], remedy: str | None = None) -> Loss:
    """What rests on a degraded run is no more whole than that was."""
    return Loss(
        kind="degrade",
        channel=INHERITED,
        what=f"{whose} was degraded",
        why="; ".join(lost),
        effect="Its losses are this result's too.",
        remedy=remedy,
    )


def causes_of(loss: Loss) -> list[str]:
    """Those that `inherited` joined."""
    return loss.why.split("; ")


def over_budget(
    outcomes: Sequence[LegOutcome], needed: Callable[[], float | None]
) -> CouncilError | None:
    for outcome in outcomes:
        if (fault := outcome.fault) and fault.kind == "budget":
            message = f"The run stopped at {outcome.leg}: {fault.message}."
            if dollars := needed():
                message += f" With nothing reused, this council {needs_ceiling(dollars)}."
            return CouncilError("COST_EXCEEDED", message, fault.remedy)
    return None


def too_few(
    outcomes: Sequence[LegOutcome], loss_policy: LossPolicy, least: int, request: Request
) -> CouncilError | None:
    if (count := sum(map(loss_policy.is_met_by, outcomes))) >= least:
        return None
    hint = f"Mend what the losses name; `council retry {request.run_id}` keeps what was paid for."
    if outcomes[0].seat == CHAIR:
        return CouncilError("CHAIR_FAILED", f"The chair gave no {loss_policy.noun}.", hint)
    if max(len(outcomes), len(request.seats)) < least:
        hint = "Run it again with more models."
    elif len(outcomes) < least:  # an earlier loss may have left so few to ask
        hint += " If nothing was lost, seat more models."
    message = (
        f"{count} of {plural(len(outcomes), loss_policy.noun)} came in, and the run needs {least}."
    )
    return CouncilError("COUNCIL_QUORUM", message, hint)


def _whose(outcome: LegOutcome, loss_policy: LossPolicy) -> str:
    who = outcome.model if outcome.seat == CHAIR else outcome.leg
    is_own = outcome.seat == CHAIR or bench_model(outcome.seat) == outcome.model
    stand_in = "" if is_own else f" (held by {outcome.model})"
    return f"The {loss_policy.noun} of {who}{stand_in}"


def _cause(outcome: LegOutcome) -> str:
    errors = "; ".join(outcome.errors[:3])
    if outcome.fault and errors:
        return f"{errors}; and its repair failed: {outcome.fault.message}"
    return outcome.fault.message if outcome.fault else errors


def _remedy(outcome: LegOutcome, more_room: str) -> str:
    if outcome.fault:
        return outcome.fault.remedy
    return more_room if outcome.cut or outcome.repair_cut else ""


def _more_room(run_id: str) -> str:
    """A higher cap asks again even where the run cannot see that a context has grown."""
    return (
        f"`council retry {run_id} --max-output-tokens N`, with a higher N, asks again for what was "
        f"cut off. {OTHER_ROOM}"
    )
