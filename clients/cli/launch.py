"""The `council` program. It runs a command in the warm process if there is one, and else here."""

import os
import sys
from contextlib import suppress
from pathlib import Path

# They live long, are the only one of their job, or look for the shell among their parents.
_ALWAYS_HERE = ("worker", "mcp", "ui", "github", "--install-completion")


def main() -> None:
    is_off = os.environ.get("COUNCIL_WARM", "").strip().lower() in ("0", "off", "false", "no")
    found = None if is_off or sys.platform != "linux" else _try_warm()
    from council.clients.cli.main import execute, leave

    code = execute()
    if found:
        with suppress(OSError):
            _start_warm(*found)
    leave(code)


def _try_warm() -> tuple[Path, str] | None:
    """Returns, if at all, the engine's folder and the name of the warm process that is lacking."""
    from council.clients.cli.warm.circumstances import can_be_served, name_of_kind
    from council.clients.cli.warm.line import FOLDER
    from council.worker.config.folders import folders

    with suppress(OSError):
        if not set(sys.argv[1:2]) & set(_ALWAYS_HERE) and can_be_served():
            from council.clients.cli.warm.asking import hand_over

            engine, name = folders(os.environ).engine, name_of_kind()
            hand_over(engine / FOLDER, name)
            return engine, name
    return None


def _start_warm(engine: Path, name: str) -> None:
    """After the command, so that it takes no time from it, and only beside a running engine."""
    if not engine.exists():
        return
    import subprocess

    from council.clients.cli.warm.circumstances import (
        has_terminal,
        interpreter,
        starting_environment,
    )
    from council.worker.engine.folder import EngineFolder

    if not (folder := EngineFolder(engine)).read().ready:
        return
    with folder.log.open("ab") as log:
        process = subprocess.Popen(
            [*interpreter(), "-P", "-m", "council.clients.cli.warm.server", name],
            cwd=engine,
            env=starting_environment(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=not has_terminal(),
            process_group=0 if has_terminal() else None,
        )
    process.returncode = 0  # it is not waited for
