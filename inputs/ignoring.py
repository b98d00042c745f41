"""What is no part of the work: ignored paths, lock files and earlier runs."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

import orjson

from council.inputs.decoding import decode_text
from council.inputs.git import top_of
from council.schemas.errors import CouncilError

# By their tools' own names: `issue-lock.yml` and `screen-lock.json` are somebody's work.
_LOCK_FILE = re.compile(
    r".+\.(?:lock|lockb|lockfile)|pylock(?:\..+)?\.toml|go(?:\.work)?\.sum|Package\.resolved"
    r"|\.?(?:package|packages|devcontainer)-lock\.json|npm-shrinkwrap\.json"
    r"|(?:packages(?:\..+)?|project|Policyfile|jsonnetfile)\.lock\.json"
    r"|(?:pnpm-lock|shrinkwrap)\.yaml|(?:.+\.)?conda-lock\.ya?ml|\.terraform\.lock\.hcl"
)


def is_lock_file(path: PurePath) -> bool:
    is_workflow = path.parent.parts[-2:] == (".github", "workflows")
    return not is_workflow and _LOCK_FILE.fullmatch(path.name) is not None


def is_run_folder(folder: Path) -> bool:
    """Told by its manifest, since --out-dir gives it any name. Other tools write run.json too."""
    manifest = folder / "run.json"
    try:
        record = orjson.loads(manifest.read_bytes()) if manifest.is_file() else None
    except (OSError, ValueError):
        return False
    if not isinstance(record, dict) or "runId" not in record:
        return False
    return folder.name.startswith("council-") or str(record.get("type")).startswith("council")


class Rule(NamedTuple):
    root: str
    """The folder of the rule's file, with a closing slash."""
    glob: re.Pattern[str]
    folders_only: bool
    ignores: bool


def inherited_rules(folder: Path) -> list[Rule]:
    """Those of the folders above `folder`, as far up as its repository goes."""
    chain = [folder, *folder.parents]
    if (top := top_of(folder)) is None:
        return []
    rules = _rules(_git_folder(top) / "info" / "exclude", top)
    for parent in reversed(chain[1 : chain.index(top) + 1]):
        rules += rules_of(parent)
    return rules


def _git_folder(top: Path) -> Path:
    """In a linked work tree or a submodule, .git is a file that leads there."""
    folder = top / ".git"
    with suppress(OSError):
        folder = top / os.fsdecode(folder.read_bytes().removeprefix(b"gitdir:").strip())
        folder /= os.fsdecode((folder / "commondir").read_bytes().strip())
    return folder


def rules_of(folder: Path) -> list[Rule]:
    return _rules(folder / ".gitignore", folder)


def is_ignored(path: Path, is_folder: bool, rules: list[Rule]) -> bool:
    """As in git, the last rule that matches the path itself decides, whatever matched above it."""
    full = path.as_posix()
    for rule in reversed(rules):
        if (is_folder or not rule.folders_only) and rule.glob.match(full[len(rule.root) :]):
            return rule.ignores
    return False


def _rules(file: Path, root: Path) -> list[Rule]:
    try:
        if not file.is_file():
            return []
        data = file.read_bytes()
    except OSError as error:
        raise CouncilError(
            "BAD_INPUT",
            f"Cannot read {file}: {error.strerror}.",
            "Make it readable, or name the files to send.",
        ) from None
    try:
        text = decode_text(data, file.name)
    except CouncilError:  # a comment in another code page must not switch the rules off
        text = data.decode(errors="surrogateescape")
    prefix = root.as_posix().rstrip("/") + "/"
    return [rule for line in text.splitlines() if (rule := _rule(line, prefix))]


def _rule(line: str, root: str) -> Rule | None:
    from wcmatch import glob

    bare = line.rstrip(" ")
    bare += " " if bare.endswith("\\") and bare != line else ""
    pattern = bare.removeprefix("!").removesuffix("/")
    if not pattern.strip("/") or line.startswith("#"):
        return None
    pattern = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
    pattern += "/*" if pattern.endswith("/**") else ""  # what is inside, not the folder itself
    (regex,), _ = glob.translate(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX)
    return Rule(root, re.compile(regex), bare.endswith("/"), not bare.startswith("!"))
