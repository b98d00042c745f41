"""Keeps what a protocol's own code raises from harming its worker, or quoting a text in history."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from council.schemas.errors import CouncilError


@contextmanager
def contained() -> Iterator[None]:
    """Around code in a thread of its own. Left alone, a SystemExit would end the worker, a
    StopIteration hang its future, and a cancel or one of the SDK's errors be retried for ever."""
    try:
        yield
    except CouncilError:
        raise
    except BaseException as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames]
        if type(error) is ValueError and packages[-1] == "council":
            raise  # our own words, which tell a plug-in's author what was misused
        if os.environ.get("COUNCIL_DEBUG"):
            traceback.print_exception(error)
        theirs = next((name for name in packages if name != "council"), "council")
        frame, line = [at for at, name in zip(frames, packages, strict=True) if name == theirs][-1]
        place = f"{PurePath(frame.f_code.co_filename).name}, line {line}"
        bug = CouncilError.internal(f"{type(error).__name__} ({place})")
        hint = f"{bug.hint} With COUNCIL_DEBUG=1, the worker prints the traceback."
        raise CouncilError(bug.code, bug.message, hint) from None
