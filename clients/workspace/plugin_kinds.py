"""The installed plug-ins, as kinds of council that a page can start."""

from importlib.metadata import EntryPoint
from typing import Any

from council.clients.workspace.forms import Posted
from council.rules.entry_points import is_built_in, protocol_entry_points, summary_of
from council.rules.protocols import ProtocolUnavailable, load

PLUGIN = "plugin:"
"""Opens such a kind's name, which is then never that of one of our own."""


class Setting:
    def __init__(self, protocol: str, name: str, schema: dict[str, Any]) -> None:
        """`schema` is the JSON Schema of all the protocol's settings."""
        given = schema["properties"][name]
        shape = next(iter(given.get("anyOf", ())), given)
        self.is_list, shape = shape.get("type") == "array", shape.get("items", shape)
        shape = schema["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
        choices = [True, False] if shape.get("type") == "boolean" else shape.get("enum", [])
        self.name = name
        self.field = f"{PLUGIN}{protocol}:{name}"
        self.about: str = given.get("description", "")
        self.default = _as_text(given.get("default"))
        self.choices = {_as_text(choice): choice for choice in choices}
        """By how each is written."""

    def read(self, text: str) -> Any:
        """Any text but a choice is left to the plug-in's own model."""
        words = [word.strip() for word in text.split(",")] if self.is_list else [text]
        values = [self.choices.get(word, word) for word in words]
        return values if self.is_list else values[0]


class PluginKind:
    def __init__(self, entry: EntryPoint) -> None:
        self.kind = PLUGIN + entry.name
        self.name = entry.name
        self.has_chair = load(entry.name).has_chair
        self.does = summary_of(entry)
        self.settings = _settings(entry.name)


def plugin_kinds() -> tuple[list[PluginKind], list[str]]:
    """And why any is missing."""
    kinds, problems = [], []
    for entry in protocol_entry_points().values():
        try:
            if not is_built_in(entry):
                kinds.append(PluginKind(entry))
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
    return [Setting(protocol, name, schema) for name in schema["properties"]]


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return "" if value is None else str(value)
