from typing import TYPE_CHECKING

from cyclopts import App

from council.clients.cli.output import Json, emit, note, say
from council.clients.hosting.process import run_to_end
from council.rules.text.printable import plural
from council.schemas.engine import EngineStatus

if TYPE_CHECKING:
    from council.worker.engine.embedded import EmbeddedEngine

command = App(name="engine", help="Start, inspect or stop the embedded Temporal server.")


@command.command
def start(*, ui: bool = False, json: Json = False) -> None:
    """Start the engine, and keep it running until `engine stop`.

    Example: council engine start --ui

    Parameters
    ----------
    ui
        Also serve Temporal's own web UI.
    """
    _show(run_to_end(_engine().start(ui=ui)), json)


@command.command
def status(*, json: Json = False) -> None:
    """Show whether the engine runs, and where.

    Example: council engine status --json
    """
    _show(_engine().status(), json)


@command.command
def stop(*, force: bool = False, json: Json = False) -> None:
    """Stop the engine. Unfinished runs are kept.

    Example: council engine stop

    Parameters
    ----------
    force
        Even if commands are using it; their runs are paused.
    """
    engine = _engine()
    was_running, now = engine.status().running, engine.stop(force=force)
    if was_running and not json:
        say("Stopped the engine. Unfinished runs are kept.")
    else:
        _show(now, json)


def _engine() -> "EmbeddedEngine":
    from council.worker.config.settings import Settings
    from council.worker.engine.embedded import EmbeddedEngine

    return EmbeddedEngine(Settings.load(), note)


def _show(engine: EngineStatus, json: bool) -> None:
    if json:
        return emit(engine)
    if not engine.running:
        return say("The engine is not running. It starts by itself when a run needs it.")
    stays = "until `council engine stop`" if engine.pinned else "until it has been idle a while"
    say(f"The engine is running at {engine.address} (pid {engine.pid}), {stays}.")
    say(f"In use by {plural(engine.users, 'command')}. Log: {engine.log_path}")
    return say(f"Web UI: {engine.ui_url}") if engine.ui_url else None
