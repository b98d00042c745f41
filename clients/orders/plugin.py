"""The order for a protocol that a package provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError

from council.clients.orders.base import (
    Draft,
    Order,
    Sources,
    title_of_prompt,
    words_without_secrets,
)
from council.rules.entry_points import is_built_in, protocol_entry_points
from council.rules.models.seats import seat_models
from council.rules.protocols import Protocol, load
from council.rules.replies.contract import json_path
from council.rules.text.printable import one_line
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.requests import PluginSpec
from council.store.store import Store

_SETTINGS_CHARS = 2000


@dataclass(frozen=True, kw_only=True)
class PluginOrder(Order):
    """Puts `prompt`, `files` or both before the plug-in named `protocol`."""

    protocol: str
    prompt: str | None = None
    files: Sources = ()
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def usual_seats(self) -> int:
        return load(self.protocol).usual_seats

    @property
    def chair_rule(self) -> Literal["any", "none"]:
        return "any" if load(self.protocol).has_chair else "none"

    def draft(self, store: Store | None, config: Config) -> Draft:
        protocol = load(self.protocol)
        if is_built_in(protocol_entry_points()[self.protocol]):
            message = f"The protocol {self.protocol} is built in."
            raise CouncilError("BAD_ARGS", message, "Use its own order, such as Review.")
        if not self.models:
            raise CouncilError("BAD_ARGS", "No model is named.", "Name some with --models.")
        if not protocol.has_chair and (self.chair or self.options.fallback_chair):
            raise CouncilError(
                "BAD_ARGS", f"The protocol {protocol.name} has no chair.", "Drop it."
            )
        spec, intake = self._spec(protocol), self.intake()
        material = intake.material(self.files, self.prompt)
        chair = (self.chair or self.models[0]) if protocol.has_chair else ""
        seats = seat_models(self.models)
        return Draft(spec, seats, chair, material, intake, subject=title_of_prompt(material))

    def _spec(self, protocol: Protocol) -> PluginSpec:
        """Settings stand in Temporal's history, so they may hold neither prose nor a secret."""
        try:
            settings = protocol.settings.model_validate(dict(self.settings))
        except ValidationError as invalid:
            error = invalid.errors()[0]
            name = json_path(error["loc"]).replace("_", "-")
            message = one_line(f"The setting {name} of {protocol.name} is wrong: {error['msg']}.")
            raise CouncilError(
                "BAD_ARGS", message, f"See `council {protocol.name} --help`."
            ) from None
        if len(written := settings.model_dump_json()) > _SETTINGS_CHARS:
            message = f"The settings are over {_SETTINGS_CHARS:,} characters."
            raise CouncilError("BAD_ARGS", message, "Give longer text as the prompt, or in a file.")
        words_without_secrets(written, "the settings")
        return PluginSpec(protocol=protocol.name, settings=settings.model_dump(mode="json"))
