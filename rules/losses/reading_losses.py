"""The losses and notes of a leg that uses tools."""

from council.rules.stage_names import stage_name
from council.schemas.asks import AskJob
from council.schemas.losses import Loss
from council.schemas.repository import LastTurn

DAMAGED = "snapshot-damaged"
NO_RESEARCH = Loss(
    kind="info",
    channel="no-search",
    what="Research gave no evidence",
    why="no search is set up",
    effect="The seats worked without it.",
    remedy="Give --evidence PATH, or set searxng_url in the worker's config.toml.",
)
_CAUSES: dict[LastTurn, tuple[str, str | None]] = {
    "turns": ("it had used all its turns", "Raise --max-turns."),
    "context": ("its context was full", "Seat a model with a larger context."),
    "money": ("it had used its share of the ceiling", "Retry with a higher --max-cost."),
    "repeat": ("it was repeating its calls", None),
    "fault": ("its tool calls could not be read", "Seat another model."),
}


def stopped_reading(ask: AskJob, why: LastTurn) -> Loss:
    cause, remedy = _CAUSES[why]
    return Loss(
        kind="info",
        channel="reading-stopped",
        what=f"{ask.key.leg} was told to stop reading in {stage_name(ask.key.stage)}",
        why=cause,
        effect="It answered with what it had.",
        remedy=remedy,
    )


def no_tools(model: str) -> Loss:
    return Loss(
        kind="info",
        channel="no-tools",
        what=f"{model} took part without tools",
        why="its server does not support them",
        effect="It saw the material and any leads, and could look nothing up.",
    )


def damaged(why: str) -> Loss:
    return Loss(
        kind="degrade",
        channel=DAMAGED,
        what="A file of the snapshot could not be read",
        why=why,
        effect="A tool call or a citation failed for want of it.",
        remedy="Start a new run, which stores the repository afresh.",
    )


def research_failed(why: str) -> Loss:
    return Loss(
        kind="degrade",
        channel="search-failed",
        what="A seat's research failed",
        why=why,
        effect="It went on without that evidence.",
        remedy="Mend the search server, then `council retry` the run.",
    )
