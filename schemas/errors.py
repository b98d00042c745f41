"""The one exception that users see, its codes, and the exit codes."""

from enum import IntEnum
from pathlib import PurePath
from traceback import extract_tb
from typing import Literal

from council.schemas.base import Document, Model

ErrorCode = Literal[
    "BAD_ARGS",
    "BAD_INPUT",
    "BAD_CONFIG",
    "BAD_MODEL",
    "SECRET_FOUND",
    "MISSING_KEY",
    "PROVIDER_FAILED",
    "NOT_FOUND",
    "COUNCIL_QUORUM",
    "COST_EXCEEDED",
    "CHAIR_FAILED",
    "ABORTED",
    "DISCARDED",
    "INTERRUPTED",
    "ENGINE_UNAVAILABLE",
    "STORE_UNAVAILABLE",
    "STORE_MISMATCH",
    "STORE_KEY",
    "CANNOT_WRITE",
    "INTERNAL",
]

OUR_BUG = "A bug in durable-council"


class Exit(IntEnum):
    COMPLETE = 0
    FAILED = 1
    DEGRADED = 2
    GATE_FAILED = 3
    WAITING = 4


class Problem(Model):
    code: ErrorCode
    message: str
    hint: str


ABORTED = Problem.model_construct(
    code="ABORTED",
    message="The run was aborted.",
    hint="`council retry` starts it again, and reuses what was paid for.",
)


BUGS = (Exception, SystemExit)
"""What a plug-in's code may raise. Its `sys.exit()` must not end a worker that others share."""


class ErrorDocument(Document):
    type: Literal["error"] = "error"
    ok: Literal[False] = False
    error: Problem


class CouncilError(Exception):
    """A failure that a user can act on: `message` says what is wrong and `hint` what to do."""

    def __init__(self, code: ErrorCode, message: str, hint: str) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}"

    @property
    def problem(self) -> Problem:
        return Problem(code=self.code, message=self.message, hint=self.hint)

    @classmethod
    def of(cls, problem: Problem) -> "CouncilError":
        return cls(problem.code, problem.message, problem.hint)

    @classmethod
    def internal(cls, cause: str) -> "CouncilError":
        return cls(
            "INTERNAL",
            f"{OUR_BUG} stopped this: {cause}",
            "Please report it. Paid replies are kept, and `council retry` reuses them.",
        )


def at_most_one(**flags: object) -> None:
    """Refuses flags that exclude each other, if more than one has a true value."""
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value]
    if len(given) > 1:
        raise CouncilError("BAD_ARGS", f"{' and '.join(given)} exclude each other.", "Choose one.")


def describe_bug(error: BaseException, said: str | None = None) -> str:
    """Returns an unexpected exception's type, first line (or else `said`) and place."""
    said = (said or str(error)).partition("\n")[0][:200]
    frames = extract_tb(error.__traceback__)[-1:]
    places = (f" ({PurePath(frame.filename).name}, line {frame.lineno})" for frame in frames)
    return f"{type(error).__name__}: {said}{''.join(places)}"
