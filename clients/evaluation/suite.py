"""Reads a suite: its manifest, its briefs and where their defects stand."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError

from council.inputs.material import read_file, read_text
from council.rules.scoring.evaluation import Brief, locate
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.evaluation import Manifest
from council.schemas.requests import File

BUILTIN = "builtin"
_MANIFEST = "suite.toml"


@dataclass(frozen=True)
class Suite:
    manifest: Manifest
    briefs: list[Brief]


def load_suite(name: str) -> Suite:
    folder = Path(str(files("council") / "examples" / "eval") if name == BUILTIN else name)
    path, hint = folder / _MANIFEST, "docs/eval.md describes a suite."
    if not (name and path.is_file()):
        message = f"'{one_line(name, 200)}' is no folder with a {_MANIFEST}."
        raise CouncilError("NOT_FOUND", message, f"Name one, or `{BUILTIN}`.")
    try:
        manifest = Manifest.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise CouncilError("BAD_INPUT", f"{path} is not TOML: {error}.", hint) from None
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:3]]
        raise CouncilError("BAD_INPUT", f"In {path}, {'; '.join(faults)}.", hint) from None
    briefs: dict[Path, Brief] = {}
    for entry in manifest.briefs:
        name = one_line(entry.file)
        source = (folder / name).resolve()
        # Someone else's suite must not be able to send the user's other files to a provider.
        if not source.is_relative_to(folder.resolve()) or source in briefs:
            why = "twice" if source in briefs else "outside its folder"
            raise CouncilError("BAD_INPUT", f"{path} names {name}, {why}.", hint)
        briefs[source] = locate(File(name=name, text=read_file(source).text), entry.defects)
    return Suite(manifest, list(briefs.values()))
