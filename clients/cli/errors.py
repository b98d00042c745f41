"""Turns any failure into one message, a next step and an exit code."""

import os
import signal
import traceback
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from council.clients.cli.output import emit, note
from council.clients.hosting.process import Interrupted
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError, ErrorDocument, Exit


def explain(error: BaseException, argv: Sequence[str], *, usage: bool) -> CouncilError:
    if usage:
        words = " ".join(["council", *takewhile(str.isalpha, argv[:1])])
        command = "council" if "command" in str(error).split()[:2] else words
        message = one_line(str(error)).replace("Unused Tokens", "Too many arguments")
        error = CouncilError("BAD_ARGS", message, f"See `{command} --help`.")
    elif isinstance(error, KeyboardInterrupt):
        error = Interrupted(signal.SIGINT)
    elif not isinstance(error, CouncilError):
        if os.environ.get("COUNCIL_DEBUG"):
            traceback.print_exception(error)
        bug = CouncilError.internal(f"{type(error).__name__}: {one_line(str(error), 300)}")
        hint = "Please report it, with the traceback that COUNCIL_DEBUG=1 prints."
        error = CouncilError(bug.code, bug.message, hint)
    return error


def report(error: CouncilError, argv: Sequence[str]) -> int:
    code = 128 + error.signal_number if isinstance(error, Interrupted) else Exit.FAILED
    if "--json" in argv:
        with suppress(CouncilError, BrokenPipeError):
            emit(ErrorDocument(error=error.problem), compact=argv[0] == "watch")
            return code
    note(error.message if isinstance(error, Interrupted) else f"error: {error.message}", "red")
    if error.hint:
        note(error.hint)
    return code
