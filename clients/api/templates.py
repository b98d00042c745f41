"""Prompt templates. They are text with `{{name}}` slots, and can run no code."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from council.inputs.material import read_text
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.packs import Template
from council.schemas.requests import Origin
from council.worker.config.settings import Settings

_SLOT = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
_SUPPLIED = ("prompt", "artifact", "artifact_path", "date", "project")


def folder(settings: Settings) -> Path:
    return settings.config_path.parent / "templates"


def all_templates(settings: Settings) -> list[Template]:
    """One of the user's replaces a built-in one of the same name."""
    built_in = sorted(
        (files("council.rules.prompts") / "templates").iterdir(), key=lambda f: f.name
    )
    found = [_template(Path(f.name).stem, f.read_text("utf-8"), built_in=True) for f in built_in]
    found += [
        _template(path.stem, read_text(path)) for path in sorted(folder(settings).glob("*.md"))
    ]
    return list({template.name: template for template in found}.values())


def is_path(name: str) -> bool:
    return Path(name).name != name or name.endswith((".md", ".txt"))


def load(settings: Settings, name: str) -> Template:
    """By name, or by the path of a file."""
    if is_path(name):
        return _template(Path(name).stem, read_text(name))
    known = {template.name: template for template in all_templates(settings)}
    if name not in known:
        raise CouncilError(
            "NOT_FOUND",
            f"There is no template named '{one_line(name, 60)}'.",
            f"There are {', '.join(known)}; your own go in {folder(settings)}.",
        )
    return known[name]


def fill(
    template: Template, variables: Mapping[str, str], prompt: str | None, artifact: str | None
) -> tuple[str, Origin]:
    """The artifact stays a file of the material, where quotes are grounded. Its slot names it."""
    if missing := [name for name in template.variables if name not in variables]:
        raise CouncilError(
            "BAD_ARGS",
            f"The template {template.name} needs {', '.join(missing)}.",
            "Add " + " ".join(f"--var {name}=…" for name in missing),
        )
    if unused := [name for name in variables if name not in template.variables]:
        raise CouncilError(
            "BAD_ARGS",
            f"The template {template.name} has no variable {one_line(unused[0], 60)}.",
            f"It has: {', '.join(template.variables) or 'none'}.",
        )
    supplied = {
        "prompt": prompt or "",
        "artifact": f"the material ({artifact})" if artifact else "the material",
        "artifact_path": artifact or "the material",
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "project": Path.cwd().name,
    }
    slots = set(_SLOT.findall(template.text))
    text = _SLOT.sub(
        lambda slot: (
            supplied[slot[1]] if slot[1] in supplied else variables[slot[1].removeprefix("var.")]
        ),
        template.text,
    )
    if prompt and "prompt" not in slots:
        text += f"\n\n{prompt}"
    return text, Origin(name=template.name, hash=text_hash(template.text)[:12])


def _template(name: str, text: str, *, built_in: bool = False) -> Template:
    slots = (slot.removeprefix("var.") for slot in _SLOT.findall(text) if slot not in _SUPPLIED)
    return Template(
        name=one_line(name), built_in=built_in, variables=list(dict.fromkeys(slots)), text=text
    )
