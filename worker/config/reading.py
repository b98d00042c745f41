"""Reads and checks config.toml. Errors name the place, never a value, which may be a key."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from council.rules.text.printable import one_line
from council.schemas.config import Config, ProviderConfig
from council.schemas.errors import CouncilError
from council.worker.config.provider_checks import provider_fault
from council.worker.config.user_files import read_text

_SHORT_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_SHORT_NAME_RULE = "A name is up to 64 letters, digits, dots, - and _."


def read_config(path: Path) -> Config:
    """A missing file is an empty config."""
    return validate(path, parse(path, read_text(path)))


def configured_gateway(path: Path) -> str:
    """Blank if it is not set. A faulty file is reported when it is read in earnest."""
    with suppress(CouncilError):
        return str(parse(path, read_text(path)).get("gateway", ""))
    return ""


def check_short_name(name: str) -> None:
    if not _SHORT_NAME.fullmatch(name):
        raise CouncilError("BAD_ARGS", _SHORT_NAME_RULE, "Choose one such as my-bench.")


def parse(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text + "\n")  # so that an error on the last line has a line number
    except (ValueError, RecursionError) as error:
        raise CouncilError(
            "BAD_CONFIG",
            f"{path} is not valid TOML: {one_line(str(error), 200)}.",
            "Correct that line, or move the file away to start afresh.",
        ) from None


def validate(path: Path, data: dict[str, Any]) -> Config:
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        faults = "; ".join(
            ".".join(map(str, fault["loc"]))
            + ": "
            + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        )
        raise CouncilError(
            "BAD_CONFIG",
            f"{path}: {one_line(faults, 400)}.",
            f"Correct the file. A provider takes: {', '.join(ProviderConfig.model_fields)}."
            if error.errors()[0]["loc"][0] == "providers"
            else f"Correct the file. It takes: {', '.join(Config.model_fields)}.",
        ) from None
    for table, names in (("aliases", config.aliases), ("presets", config.presets)):
        for name in names:
            if not _SHORT_NAME.fullmatch(name):
                where = f"{path}: {table}.{one_line(name, 40)}"
                raise CouncilError("BAD_CONFIG", f"{where}: {_SHORT_NAME_RULE}", "Rename it.")
    for name, provider in config.providers.items():
        if fault := provider_fault(name, provider):
            message, hint = fault
            raise CouncilError(
                "BAD_CONFIG", f"{path}: providers.{one_line(name, 40)}: {message}", hint
            )
    return config
