"""The gate's settings: the action's inputs, over a file in the base commit."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any, get_args

from pydantic import ValidationError

from council.clients.github.commits import Commits
from council.rules.secrets import holds_secret
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.github import GateSettings
from council.schemas.requests import FailOn

DEFAULT_FILE = ".github/council.toml"
_LISTS = ("models", "lenses")


def read_inputs(given: Mapping[str, str]) -> dict[str, Any]:
    """An action passes every input as text, and one that was not set as a blank."""
    values: dict[str, Any] = {key: text.strip() for key, text in given.items() if text.strip()}
    for key in values.keys() & _LISTS:
        values[key] = [item.strip() for item in re.split("[,\n]", values[key]) if item.strip()]
    return values


def read_file(commits: Commits, path: str) -> dict[str, Any]:
    data, name = commits.at_base(path or DEFAULT_FILE), one_line(path or DEFAULT_FILE, 200)
    if data is None and path:
        message = f"The base commit has no {name}."
        raise CouncilError("BAD_CONFIG", message, "Merge it first: the head's copy is never read.")
    where, hint = f"{name} in the base commit", "Correct it on the base branch."
    try:
        text = (data or b"").decode("utf-8-sig")
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"{where} is not TOML: {one_line(str(error), 200)}."
        raise CouncilError("BAD_CONFIG", message, hint) from None
    if holds_secret(text):
        hint = "Revoke it, and give keys to the job as secrets."
        raise CouncilError("BAD_CONFIG", f"{where} holds a key or token.", hint)
    _checked(values, where, hint)
    return values


def merge(file: dict[str, Any], inputs: dict[str, Any]) -> GateSettings:
    if inputs.keys() & {"models", "council"}:  # two ways to name one bench
        file = {key: value for key, value in file.items() if key not in ("models", "council")}
    return _checked(file | inputs, "The action's inputs", "Correct the workflow.")


def fail_on_of(values: dict[str, Any]) -> FailOn:
    """Even when the other settings are wrong. A misspelt one never opens the gate."""
    known = (word for word in get_args(FailOn) if word == values.get("fail_on"))
    return next(known, GateSettings().fail_on)


def _checked(values: dict[str, Any], where: str, hint: str) -> GateSettings:
    try:
        settings = GateSettings.model_validate(values)
    except ValidationError as error:
        faults = [
            f"{fault['loc'][0]}: "
            + ("there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        ]
        message = f"{where}: {one_line('; '.join(faults), 600)}."
        known = ", ".join(GateSettings.model_fields)
        raise CouncilError("BAD_CONFIG", message, f"{hint} The settings are {known}.") from None
    for key, value in settings:
        if key != "prompt" and "://" in str(value):
            raise CouncilError("BAD_CONFIG", f"{where}: {key} cannot hold a URL.", hint)
    return settings
