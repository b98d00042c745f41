"""The losses of a single ask: crashes, retries, and things that were silently dropped."""

from collections.abc import Sequence

from council.rules.calls.receipts import Attempt
from council.rules.money.spend import format_dollars
from council.rules.stage_names import stage_name
from council.rules.text.printable import plural
from council.schemas.asks import AskJob
from council.schemas.calls import TOOLS, Fault
from council.schemas.losses import Loss


def cut_off(attempt: Attempt) -> Loss:
    key, most = attempt.start.key, attempt.start.reserved
    return Loss(
        kind="heal",
        channel="call-cut-off",
        what=f"A call of {key.leg} in {stage_name(key.stage)} was cut off",
        why="its worker was stopped or killed before the reply was in",
        effect="It is asked again. The cost of the cut-off call is unknown"
        + (f", and at most {format_dollars(most)}." if most else "."),
    )


def overtaken(ask: AskJob) -> Loss:
    return Loss(
        kind="heal",
        channel="call-cut-off",
        what=f"Another retry's call of {ask.key.leg} in {stage_name(ask.key.stage)} stood still",
        why="its process was suspended or killed before the reply was in",
        effect="It is asked again here, and the provider may bill both.",
    )


def mended(ask: AskJob, faults: Sequence[Fault]) -> dict[str, Loss]:
    """For an ask that succeeded after these faults, by a name that keeps each from repeating."""
    key, model, losses = ask.key, ask.route.model, {}
    for fault in faults:
        if fault.kind == "parameter" and fault.drop != TOOLS:  # which has a note of its own
            change = f"without {fault.drop}" if fault.drop else "with a lower output cap"
            losses[f"parameter:{model}:{fault.drop}"] = Loss(
                kind="info",
                channel="parameter-dropped",
                what=f"{model} was asked again {change}",
                why=fault.message,
                effect="It answered, and stays on the council.",
            )
    if failed := [fault for fault in faults if fault.kind not in ("parameter", "interrupted")]:
        losses[f"retry:{key.stage}:{key.leg}:{key.ask}"] = Loss(
            kind="heal",
            channel=f"{key.stage}-retry",
            what=f"{key.leg} answered in {stage_name(key.stage)} "
            f"after {plural(len(failed), 'failed attempt')}",
            why=failed[-1].message,
            effect="Nothing was lost.",
        )
    return losses


def not_reusable(ask: AskJob, why: str) -> Loss:
    return Loss(
        kind="info",
        channel="reply-not-reused",
        what=f"The earlier reply of {ask.key.leg} in {stage_name(ask.key.stage)} cannot be read",
        why=why,
        effect="It is asked for, and paid for, again.",
    )


def prompt_cut(ask: AskJob, reported: int, likely: int) -> Loss:
    return Loss(
        kind="degrade",
        channel="prompt-cut",
        what=f"{ask.key.leg} saw only part of its prompt in {stage_name(ask.key.stage)}",
        why=f"its server counted {reported:,} prompt tokens, where about {likely:,} were sent",
        effect="Its reply was written without all of the material.",
        remedy="Raise the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH).",
    )


def ceiling_passed(ceiling: float) -> Loss:
    return Loss(
        kind="degrade",
        channel="inexact-under-ceiling",
        what=f"Spend passed the ceiling of {format_dollars(ceiling)}",
        why="a call cost more than was reserved for it",
        effect="No further priced call is made under that ceiling.",
        remedy="Check the model's price. An agent has none, so nothing is reserved for it.",
    )


def unbounded_agent(model: str) -> Loss:
    return Loss(
        kind="degrade",
        channel="inexact-under-ceiling",
        what=f"The ceiling cannot bound {model}",
        why="an agent CLI tells what a session cost only afterwards, if at all",
        effect="What it reports is counted, and a subscription's use is not.",
        remedy="Seat a model with a price, or set no ceiling.",
    )


def unknown_terms(ask: AskJob, count: int) -> Loss:
    return Loss(
        kind="info",
        channel="unknown-ids",
        what=f"{ask.key.leg} named {plural(count, 'id')} in {stage_name(ask.key.stage)} "
        "that it was not given",
        why="no such finding or review was put to it",
        effect="Those entries are left out.",
    )


def emptied(ask: AskJob) -> Loss:
    return Loss(
        kind="degrade",
        channel="unverified-repair",
        what=f"The repair of {ask.key.leg}'s reply lists no findings",
        why="the reply itself had no list to check that against",
        effect="Any finding in its prose is ranked with it, but not voted on.",
        remedy="Read that reply in the run folder.",
    )
