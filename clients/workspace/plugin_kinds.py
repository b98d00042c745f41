"""The installed plug-ins, as kinds of council that a page can start."""

from dataclasses import dataclass
from typing import Any

from council.clients.workspace.forms import Posted
from council.rules.entry_points import is_built_in, protocol_entry_points, summary_of
from council.rules.protocols import ProtocolUnavailable, load

PLUGIN = "plugin:"
"""Opens such a kind's name, which is then never that of one of our own."""


@dataclass(frozen=True)
class Setting:
    name: str
    field: str
    about: str
    default: str
    choices: dict[str, Any]
    """By how each is written."""
    is_list: bool

    def read(self, text: str) -> Any:
        """Any text but a choice is left to the plug-in's own model."""
        words = [word.strip() for word in text.split(",")] if self.is_list else [text]
        values = [self.choices.get(word, word) for word in words]
        return values if self.is_list else values[0]


@dataclass(frozen=True)
class PluginKind:
    kind: str
    name: str
    does: str
    has_chair: bool
    settings: list[Setting]


def plugin_kinds() -> tuple[list[PluginKind], list[str]]:
    """And why any is missing."""
    kinds, problems = [], []
    for name, entry in protocol_entry_points().items():
        try:
            if not is_built_in(entry):
                has_chair = load(name).has_chair
                kinds.append(
                    PluginKind(PLUGIN + name, name, summary_of(entry), has_chair, _settings(name))
                )
        except ProtocolUnavailable as error:
            problems.append(error.message)
    return kinds, problems


def settings_given(form: Posted, protocol: str) -> dict[str, Any]:
    """One that is left blank has its default."""
    return {
        setting.name: setting.read(text)
        for setting in _settings(protocol)
        if (text := form.text(setting.field))
    }


def _settings(protocol: str) -> list[Setting]:
    schema = load(protocol).settings.model_json_schema(by_alias=False)
    settings = []
    for name, given in schema["properties"].items():
        shape = next(iter(given.get("anyOf", ())), given)
        is_list, shape = shape.get("type") == "array", shape.get("items", shape)
        shape = schema["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
        choices = [True, False] if shape.get("type") == "boolean" else shape.get("enum", [])
        setting = Setting(
            name=name,
            field=f"{PLUGIN}{protocol}:{name}",
            about=given.get("description", ""),
            default=_as_text(given.get("default")),
            choices={_as_text(choice): choice for choice in choices},
            is_list=is_list,
        )
        settings.append(setting)
    return settings


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return "" if value is None else str(value)
