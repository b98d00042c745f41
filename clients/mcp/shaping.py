"""Keeps results small, and other people's text inside a fence."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel

from council.rules.prompts import fence, neutralise
from council.rules.text.printable import one_line, plural, printable
from council.schemas.errors import Problem
from council.schemas.losses import Loss
from council.schemas.mcp import ToolLoss, ToolProblem

Row = TypeVar("Row", bound=BaseModel)

BODY_CHARACTERS = 16_000
"""Of a result's main part. With the rest, it stays well under what clients accept."""
_LOSS_CHARACTERS = 5_000
_LINE_CHARACTERS = 600
_NOTICES = 8
# The usual hint offers a flag that no tool has.
_SECRET_HINT = "Take them out, or set redact_secrets. Only a person can send them as they are."


def untrusted(text: str, name: str) -> str:
    return fence(printable(text), "untrusted", name)


def label(text: str) -> str:
    """A short name that may have come from a file."""
    return neutralise(one_line(text, 100))


def shown_problem(problem: Problem) -> ToolProblem:
    hint = _SECRET_HINT if problem.code == "SECRET_FOUND" else problem.hint
    return ToolProblem(
        code=problem.code,
        message=untrusted(one_line(problem.message, 3 * _LINE_CHARACTERS), "error"),
        hint=neutralise(one_line(hint, _LINE_CHARACTERS)),
    )


class Remarks:
    """What one call has to say beside its result."""

    def __init__(self) -> None:
        self._losses: list[ToolLoss] = []
        self._notices: dict[str, None] = {}
        self._left_off: list[str] = []

    def notify(self, line: str) -> None:
        self._notices[one_line(line, _LINE_CHARACTERS)] = None

    def leave_off(self, what: str) -> None:
        self._left_off.append(what)

    def lose(self, losses: Sequence[Loss], rest: str = "Read run.json.") -> None:
        gravest_first = sorted(losses, key=lambda loss: loss.kind != "degrade")
        rows = [_shown_loss(loss) for loss in gravest_first]
        self._losses = self.fit(rows, "loss record", rest, _LOSS_CHARACTERS)

    def fit(
        self, rows: Sequence[Row], noun: str, rest: str, room: int = BODY_CHARACTERS
    ) -> list[Row]:
        """The first rows that fit, and at least one, so that paging always moves on."""
        kept: list[Row] = []
        for row in rows:
            room -= len(row.model_dump_json())
            if room < 0 and kept:
                self.leave_off(f"{plural(len(rows) - len(kept), f'more {noun}')}. {rest}")
                break
            kept.append(row)
        return kept

    def quote(self, text: str, name: str, room: int, rest: str) -> str:
        if len(text) > room:
            self.leave_off(f"{plural(len(text) - room, 'character')} of the {name}. {rest}")
        return untrusted(text[:room], name)

    def fields(self) -> dict[str, object]:
        notices, left_off = list(self._notices), list(self._left_off)
        if len(notices) > _NOTICES:
            left_off.append(f"{plural(len(notices) - _NOTICES, 'earlier notice')}.")
        return {
            "losses": self._losses,
            "notices": [untrusted(line, "notice") for line in notices[-_NOTICES:]],
            "left_off": left_off,
        }


def _shown_loss(loss: Loss) -> ToolLoss:
    parts = [f"{loss.what}: {loss.why}", loss.effect, loss.remedy]
    text = "\n".join(one_line(part, _LINE_CHARACTERS) for part in parts if part)
    return ToolLoss(kind=loss.kind, channel=label(loss.channel), text=untrusted(text, "loss"))
