"""A contract: the reply that a leg must give, and how it is read."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from council.rules.replies.blocks import Block, find_block
from council.rules.replies.shapes import Fitting, Schema, shape_of
from council.rules.text.printable import printable
from council.schemas.asks import Terms
from council.schemas.replies import Reply

R = TypeVar("R", bound=Reply)
_MAX_ERRORS = 12


@dataclass(frozen=True)
class ParsedReply(Generic[R]):
    """Errors are in our own words, since they enter workflow history."""

    value: R | None = None
    errors: list[str] = field(default_factory=list)
    ignored: int = 0
    unverified: bool = False
    repair_refused: bool = False
    emptied: bool = False
    """A repair found nothing in a reply that could not be counted, so it may have lost things."""


class Contract(Generic[R]):
    """Subclasses override the hooks that their reply needs."""

    def __init__(self, name: str, reply: type[R]) -> None:
        self.name = name
        self.reply = reply

    def schema(self, terms: Terms, *, bounded: bool = True) -> Schema:
        return shape_of(self.reply, terms, bounded=bounded)

    @property
    def instructions(self) -> str:
        """The end of a prompt, which tells the model the form of its reply."""
        schema = json.dumps(self.reply.model_json_schema())
        return f"End your reply with one ```json block that fits this JSON Schema:\n\n{schema}\n"

    @property
    def is_json(self) -> bool:
        """Whether the reply has fields, and so a schema that a provider can enforce."""
        return self.reply is not Reply

    def read(self, text: str, terms: Terms, *, cut: bool = False) -> ParsedReply[R]:
        block = self._block(text, terms) if self.is_json else Block({}, text)
        if not isinstance(block, str):
            return self._validate(block, terms)
        if salvaged := self.salvage(text, terms, cut=cut):
            return replace(self._validate(salvaged, terms), unverified=cut)
        return ParsedReply(errors=[block])

    def read_repair(self, text: str, terms: Terms, original: str) -> ParsedReply[R]:
        """A repair supplies the JSON. The prose stays that of the original."""
        block = self._block(text, terms)
        if isinstance(block, str):
            if not (salvaged := self.salvage(text, terms, cut=False)):
                return ParsedReply(errors=[block])
            block = salvaged
        before = self._block(original, terms)
        prose = original if isinstance(before, str) else before.prose
        return self._validate(Block(block.data, prose), terms)

    def salvage(self, text: str, terms: Terms, *, cut: bool) -> Block | None:
        """What can be had from a reply with no block that parses."""
        return None

    def complete(self, data: dict[str, Any], prose: str, terms: Terms) -> dict[str, Any]:
        """Fills in what may be left out of the JSON."""
        return data

    def check(self, reply: R, terms: Terms) -> list[str]:
        """Errors that a schema cannot express."""
        return []

    def _block(self, text: str, terms: Terms) -> Block | str:
        return find_block(text, list(self.schema(terms)["properties"]))

    def _validate(self, block: Block, terms: Terms) -> ParsedReply[R]:
        fitting, prose = Fitting(), printable(block.prose)
        data = self.complete(fitting.fit(block.data, self.schema(terms), ""), prose, terms)
        errors = fitting.errors
        try:
            reply = self.reply.model_validate({**data, "prose": prose})
        except ValidationError as invalid:
            named = {error.partition(":")[0] for error in errors}
            errors += [
                f"{path}: {error['msg']}"
                for error in invalid.errors(include_input=False)
                if (path := json_path(error["loc"])) not in named
            ]
        else:
            errors = errors or self.check(reply, terms)
            if not errors:
                return ParsedReply(reply, ignored=fitting.ignored)
        return ParsedReply(errors=errors[:_MAX_ERRORS])


def json_path(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
