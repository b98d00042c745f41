"""The engine's failures, in words that a user can act on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.worker.engine.folder import EngineFolder, KeptLocked


def unavailable(message: str, hint: str) -> CouncilError:
    return CouncilError("ENGINE_UNAVAILABLE", message, hint)


def failed_start(folder: EngineFolder, what: str) -> CouncilError:
    lines = [line for line in folder.log.read_text("utf-8", "replace").splitlines() if line.strip()]
    # A fatal error is followed by a usage text or a stack, so the last line seldom says why.
    fatal = [line for line in lines if line.startswith(("Error", "panic", "fatal"))]
    errors = [line for line in lines if "error" in line.lower()]
    cause = one_line((fatal or errors or lines or ["its log is empty"])[-1])
    if len(cause) > 500:  # Go wraps an error in its callers' words, and the cause comes last
        cause = f"{cause[:200]} … {cause[-300:]}"
    hint = f"See {folder.log}. COUNCIL_TEMPORAL_BIN chooses another Temporal CLI."
    if re.search(r"(?i)database|(?<!--)sql", cause):  # and not a flag that it lacks
        hint += (
            f" If {folder.database} is damaged, move it away:"
            " finished runs stay in the store, and `council resume` starts the others anew,"
            " without paying again for a finished call."
        )
    return unavailable(f"The embedded engine {what}: {cause}", hint)


@contextmanager
def explained(folder: EngineFolder) -> Iterator[None]:
    try:
        yield
    except KeptLocked:
        message = f"Another process keeps {folder.control_lock} locked."
        raise unavailable(message, "Continue or end any suspended `council` command.") from None
    except (OSError, psutil.Error) as error:
        raise unavailable(
            f"The embedded engine cannot run in {folder.path}: {one_line(str(error))}.",
            "Check that path, its permissions and the room on its disk."
            " COUNCIL_HOME chooses another folder, and COUNCIL_TEMPORAL_BIN another Temporal CLI.",
        ) from error
