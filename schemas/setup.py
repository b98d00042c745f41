"""What the commands that set things up print. None of it holds a key."""

from typing import Literal

from council.schemas.base import Document, Model, Omitted
from council.schemas.calls import ModelSettings, Route
from council.schemas.errors import Problem
from council.schemas.providers import Credit, Shelf
from council.schemas.requests import Gateway


class Catalogue(Document):
    type: Literal["council-models"] = "council-models"
    providers: list[Shelf]


class Downloaded(Document):
    type: Literal["council-downloaded"] = "council-downloaded"
    files: list[str]


class Alias(Model):
    name: str
    target: str
    built_in: bool
    route: Route | None
    """Where it leads today. Null if there is a `problem`, and for a `gguf:` file."""
    problem: Problem | None
    shadows: bool
    """It is the user's, and hides a built-in alias that leads elsewhere."""
    settings: Omitted[ModelSettings] = None


class AliasList(Document):
    type: Literal["council-aliases"] = "council-aliases"
    aliases: list[Alias]


class PresetRow(Model):
    name: str
    built_in: bool
    default: bool
    summary: str


class PresetList(Document):
    type: Literal["council-presets"] = "council-presets"
    presets: list[PresetRow]


class PresetShown(Document):
    type: Literal["council-preset"] = "council-preset"
    name: str
    models: list[str]
    chair: str | None
    routes: list[Route]
    problems: list[Problem]


class KeyRow(Model):
    provider: str
    variable: str
    source: Literal["environment", "file"] | None


class KeyList(Document):
    type: Literal["council-keys"] = "council-keys"
    path: str
    keys: list[KeyRow]


class KeyStored(Document):
    type: Literal["council-key"] = "council-key"
    provider: str
    variable: str
    path: str
    checked: bool
    credit: Credit | None
    warnings: list[str]


class Setup(Document):
    type: Literal["council-setup"] = "council-setup"
    config_path: str
    keys: list[KeyRow]
    servers: list[str]
    agents: dict[str, str] = {}
    """The path of each agent CLI that was found."""
    council: str
    chair: str | None
    gateway: Gateway
    max_cost: float | None
    repo: bool = False


Area = Literal[
    "config",
    "keys",
    "credit",
    "agents",
    "catalogue",
    "aliases",
    "bench",
    "store",
    "engine",
    "workers",
    "protocols",
]


class Check(Model):
    area: Area
    status: Literal["ok", "fixed", "warn", "fail"]
    what: str
    remedy: str | None = None


class Checkup(Document):
    type: Literal["council-doctor"] = "council-doctor"
    ok: bool
    """No check failed."""
    checks: list[Check]
