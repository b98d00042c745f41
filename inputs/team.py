"""Reads the team's settings and rule files from a commit, so that a change cannot rewrite them."""

import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from council.inputs.decoding import decode_text
from council.inputs.git import LINK, Repository, Version
from council.rules.repository.globs import Globs
from council.rules.secrets import holds_secret, plain_text
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.team import TeamSettings

RULE_FILES = ("AGENTS.md", "CLAUDE.md", "REVIEW.md")
MOST_RULE_BYTES = 40_000
_MOST_SETTINGS_BYTES = 200_000
# tomllib's time and memory grow with the square of a key's parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}""")


def read_settings(repository: Repository, commit: str, path: str) -> dict[str, Any] | None:
    """The keys that the file sets, or None if the commit has no such file."""
    if not (version := repository.files_in(commit, path).get(path)):
        return None
    where, hint = f"{one_line(path, 200)} in the base commit", "Correct it on the base branch."
    try:
        text = _text(repository, commit, version, _MOST_SETTINGS_BYTES)
        if _DEEP_KEY.search(text):
            raise ValueError("a dotted name has over 50 parts")
        values = tomllib.loads(text)
    except (CouncilError, ValueError, RecursionError) as error:
        why = error.message if isinstance(error, CouncilError) else str(error)
        message = f"{where} is not TOML: {one_line(why, 200).rstrip('.')}."
        raise CouncilError("BAD_CONFIG", message, hint) from None
    if holds_secret(text):
        hint = "Revoke it, and give keys through the environment or as secrets."
        raise CouncilError("BAD_CONFIG", f"{where} holds a key or token.", hint)
    checked_settings(values, where, hint)
    return values


def checked_settings(values: Mapping[str, Any], where: str, hint: str) -> TeamSettings:
    try:
        settings = TeamSettings.model_validate(values)
    except ValidationError as error:
        faults = [
            f"{'.'.join(part for part in fault['loc'] if isinstance(part, str))}: "
            + ("there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        ]
        message = f"{where}: {one_line('; '.join(faults), 600)}."
        known = ", ".join(TeamSettings.model_fields)
        raise CouncilError("BAD_CONFIG", message, f"{hint} The settings are {known}.") from None
    for key, value in settings:
        if key not in ("prompt", "rules") and "://" in str(value):
            raise CouncilError("BAD_CONFIG", f"{where}: {key} cannot hold a URL.", hint)
    return settings


def rule_files(
    repository: Repository, commit: str, paths: Collection[str], exclude: Globs
) -> Iterator[tuple[str, str | CouncilError]]:
    """Those at the top and above each of `paths`, outermost first, each with its text or with why
    that cannot be had."""
    folders = {"", *(f"{up}/" for path in paths for up in PurePosixPath(path).parents[:-1])}
    listed = repository.files_in(commit)
    for folder in sorted(folders, key=lambda folder: (folder.count("/"), folder)):
        for path in (folder + name for name in RULE_FILES):
            if path in listed and not exclude.match(path):
                try:
                    yield path, _text(repository, commit, listed[path], MOST_RULE_BYTES, exclude)
                except CouncilError as error:
                    yield path, error


def _text(
    repository: Repository, commit: str, version: Version, limit: int, exclude: Globs | None = None
) -> str:
    """A link is followed once, and only to a document of the same commit."""
    name = one_line(version.path, 200)
    try:
        with repository.blobs() as blobs:
            data = blobs.read(version.blob or "", 4 * limit)
    except OSError as error:
        raise CouncilError("BAD_INPUT", f"Cannot read {name}: {error}.", "") from None
    if version.mode == LINK:
        folder = posixpath.dirname(version.path)
        path = posixpath.normpath(posixpath.join(folder, data.decode(errors="replace")))
        is_fit = path.endswith((".md", ".toml")) and not path.startswith(("/", "../"))
        target = repository.files_in(commit, path).get(path) if is_fit else None
        if not target or target.mode == LINK or (exclude and exclude.match(path)):
            raise CouncilError(
                "BAD_INPUT", f"{name} is a link to no document that may be read.", ""
            )
        return _text(repository, commit, target, limit)
    is_cut = len(data) == 4 * limit
    if is_cut or len((text := plain_text(decode_text(data, name))).encode()) > limit:
        raise CouncilError("BAD_INPUT", f"{name} is over {limit // 1000} KB.", "")
    return text
