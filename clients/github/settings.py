"""The gate's settings: the action's inputs, over a file in the base commit."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any, get_args

from council.clients.github.commits import Commits
from council.inputs.team import checked_settings
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.requests import FailOn
from council.schemas.team import TEAM_FILE, TeamSettings

DEFAULT_FILE = ".github/council.toml"


def read_inputs(given: Mapping[str, str]) -> dict[str, Any]:
    """An action passes every input as text, and one that was not set as a blank."""
    values: dict[str, Any] = {key: text.strip() for key, text in given.items() if text.strip()}
    if models := values.get("models"):
        values["models"] = [item.strip() for item in re.split("[,\n]", models) if item.strip()]
    return values


def read_files(commits: Commits, path: str) -> dict[str, dict[str, Any]]:
    """By name, the weaker first. The team's file always has rules, which bring the rule files."""
    names = [posixpath.normpath(path)] if path else [DEFAULT_FILE, TEAM_FILE]
    files = {name: values for name in names if (values := commits.settings(name)) is not None}
    if path and not files:
        message = f"The base commit has no {one_line(path, 200)}."
        raise CouncilError("BAD_CONFIG", message, "Merge it first: the head's copy is never read.")
    return files


def layered(files: dict[str, dict[str, Any]], inputs: dict[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {"rules": []} if TEAM_FILE in files else {}
    for layer in (*files.values(), inputs):
        if layer.keys() & {"models", "council"}:  # two ways to name one bench
            values = {key: v for key, v in values.items() if key not in ("models", "council")}
        values |= layer
    return values


def checked(values: dict[str, Any]) -> TeamSettings:
    return checked_settings(values, "The action's inputs", "Correct the workflow.")


def fail_on_of(values: dict[str, Any]) -> FailOn:
    """Even when the other settings are wrong. A misspelt one never opens the gate."""
    known = (word for word in get_args(FailOn) if word == values.get("fail_on"))
    return next(known, TeamSettings().fail_on)
