"""The losses and notes of a snapshot, and of a leg that uses tools."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from council.rules.calls.agents import is_agent, takes_cap
from council.rules.losses.leg_losses import NO_CAP
from council.rules.stage_names import stage_name
from council.rules.text.printable import one_line, plural, some
from council.schemas.asks import AskJob
from council.schemas.calls import Route
from council.schemas.losses import Loss
from council.schemas.repository import LastTurn, Snapshot

DAMAGED = "snapshot-damaged"
NO_RESEARCH = Loss(
    kind="info",
    channel="no-search",
    what="Research gave no evidence",
    why="no search is set up",
    effect="The seats worked without it.",
    remedy="Give --evidence PATH, or set searxng_url in the worker's config.toml.",
)
_RETRY_KEEPS = "since a retry keeps what an agent answered"
_NEW_SESSION = f"Raise --max-turns in a new run, {_RETRY_KEEPS}."
_CAUSES: dict[LastTurn, tuple[str, str | None]] = {
    "turns": ("it had used all its turns", "Raise --max-turns."),
    "context": ("its context was full", "Seat a model with a larger context."),
    "money": ("it had used its share of the ceiling", "Retry with a higher --max-cost."),
    "repeat": ("it was repeating its calls", None),
    "fault": (
        "its turn was cut off, or ended in no answer or call that could be used",
        "Raise --max-output-tokens, or seat another model.",
    ),
}


def snapshot_notes(
    snapshot: Snapshot, keys_in_diff: Sequence[str], unused_globs: Sequence[str]
) -> Iterator[Loss]:
    by_cause = defaultdict(list)
    for path, why in snapshot.left_out.items():
        by_cause[why].append(path)
    causes = [f"{why}: {some(paths, 5)}" for why, paths in sorted(by_cause.items())]
    yield _note(
        "snapshot",
        f"The council can read {plural(len(snapshot.files), 'file')} of "
        + (f"the folder {snapshot.folder}" if snapshot.folder else "the repository"),
        f"left out ({'; '.join(causes[:12])})" if causes else "nothing there is left out",
        "What a model reads goes to its provider. snapshot.json lists every path.",
    )
    stored = [*snapshot.files.items(), *snapshot.before.items()]
    if redacted := list(dict.fromkeys(path for path, file in stored if file and file.redacted)):
        yield _note(
            "snapshot-redacted",
            f"Replaced tokens in {plural(len(redacted), 'file')} of the snapshot",
            f"the scan found some in {some(redacted)}",
            "Tools show a marker in place of each. Line numbers are unchanged.",
        )
    if keys_in_diff:
        yield _note(
            "secret-suspected",
            f"The change itself touches {some(keys_in_diff)}",
            "such files may hold keys, and only the snapshot leaves them out by their names",
            "Their changed lines are sent with the diff, unless --exclude names them.",
        )
    if unused_globs:
        globs = some([one_line(glob, 80) for glob in unused_globs])
        why = "no path of the snapshot is like that"
        yield _note(
            "exclude-unused", f"--exclude {globs} matched nothing", why, "It kept nothing out."
        )


def _note(channel: str, what: str, why: str, effect: str) -> Loss:
    return Loss(kind="info", channel=channel, what=what, why=why, effect=effect)


def stopped_reading(ask: AskJob, why: LastTurn) -> Loss:
    is_short = ask.turn and ask.turn.stepped_back
    how = "without the results of its last calls" if is_short else "with what it had"
    what, (cause, remedy) = "was told to stop reading", _CAUSES[why]
    if is_agent(ask.route) and why == "turns":
        remedy = _NEW_SESSION
    elif is_agent(ask.route) and why == "fault":
        what, how = "lost its reading", "in a new session, with nothing that it had read"
        cause = "its session read on past its last turn, or ended in no answer that could be used"
        remedy = f"{_NEW_SESSION} If it was cut off: {remedy if takes_cap(ask.route) else NO_CAP}"
    return Loss(
        kind="info",
        channel="reading-stopped",
        what=f"{ask.key.leg} {what} in {stage_name(ask.key.stage)}",
        why=cause,
        effect=f"It answered {how}.",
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


def research_failed(route: Route, why: str) -> Loss:
    who, then = "A seat", "`council retry` the run"
    if is_agent(route):
        who, then = "An agent", f"start a new run, {_RETRY_KEEPS}"
    return Loss(
        kind="degrade",
        channel="search-failed",
        what=f"{who}'s research failed",
        why=why,
        effect="It went on without that evidence.",
        remedy=f"Mend the search server, then {then}.",
    )
