"""Comparing texts, with the functions around each change.

Git does it on copies, outside any repository and with no configuration. So no setting, attribute
or driver has a say, and a file that was saved as UTF-16 or with CRLF compares like any other.
"""

import os
import re
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from council.inputs.git import git_failed, run_git
from council.inputs.headings import Outline, as_git_gave
from council.rules.secrets.credentials import private_keys

_CONTEXT_LINES = 10
_MAX_EXTRA_LINES_A_HUNK = 150
# Git's built-in patterns for where a function starts. Its default suits languages like C.
_LANGUAGES = {
    "ada": "adb ads",
    "bash": "sh bash",
    "cpp": "c h cc cpp cxx hpp",
    "csharp": "cs",
    "css": "css",
    "dts": "dts dtsi",
    "elixir": "ex exs",
    "fortran": "f f90 f95",
    "golang": "go",
    "java": "java",
    "kotlin": "kt kts",
    "markdown": "md markdown",
    "matlab": "",
    "objc": "mm",
    "pascal": "pas",
    "perl": "pl pm",
    "php": "php",
    "python": "py pyi ipynb",
    "ruby": "rb",
    "rust": "rs",
    "tex": "tex",
}
_LANGUAGE_OF = {f".{end}": name for name, ends in _LANGUAGES.items() for end in ends.split()}
_FILE_HEADER = re.compile(r"^diff --git a/old/(\d+)\..*\n(?:[^@].*\n)*", re.MULTILINE)
HUNK = re.compile(r"^@@ -(?P<old>\d+)\S* \+(?P<new>\d+)\S* @@(?P<heading>.*)", re.MULTILINE)
_FIRST_CHANGE = re.compile(r"((?> .*\n|[+-][ \t]*\n)*+)([+-])")  # that is not a blank line
# A section, or a routine that is not indented, runs until the next one starts.
_FLAT = ("markdown", "tex", "fortran", "pascal", "matlab")


class Pair(NamedTuple):
    path: str
    old: str
    new: str
    driver: str = ""
    """As its attributes name it. Only git's built-in ones count."""

    @property
    def language(self) -> str:
        by_name = _LANGUAGE_OF.get(PurePosixPath(self.path).suffix.lower(), "text")
        return self.driver if self.driver in _LANGUAGES else by_name


def compare(pairs: Sequence[Pair]) -> list[str]:
    """The hunks of each pair; empty where the texts are equal."""
    with TemporaryDirectory(prefix="council-diff-") as scratch:
        folder = Path(scratch)
        (folder / "attributes").write_text("".join(f"*.{x} diff={x}\n" for x in _LANGUAGES))
        for side in ("old", "new"):
            (folder / side).mkdir()
        for index, pair in enumerate(pairs):
            (folder / "old" / f"{index}.{pair.language}").write_bytes(pair.old.encode())
            (folder / "new" / f"{index}.{pair.language}").write_bytes(pair.new.encode())
        context = f"--unified={_CONTEXT_LINES}"
        near, wide = _diff(folder, context), _diff(folder, context, "--function-context")
        bare = _diff(folder, "--unified=0")
        shown = {index: _bounded(near[index], wide[index]) for index in near}
        if keys := {i: lines for i in shown if (lines := _key_lines(pairs[i], shown[i]))}:
            whole = _diff(folder, f"--unified={max(keys.values()) + _CONTEXT_LINES}")
            shown |= {index: whole[index] for index in keys}
    return [
        _headed(pair, shown[index], bare[index]) if index in shown else ""
        for index, pair in enumerate(pairs)
    ]


def _key_lines(pair: Pair, hunks: str) -> int:
    """The length of the private keys that the hunks show a part of. The secret scan knows a key
    only by its first or last line, so a hunk has to reach that far."""
    lines = [text[key.start : key.end] for text in pair[1:3] for key in private_keys(text)]
    return len(lines) if any(line in hunks for line in lines) else 0


def _headed(pair: Pair, hunks: str, bare: str) -> str:
    """Git heads a hunk with the function above its context, seldom the one that changed.

    Without context, it heads each with the function above the change.
    """
    starts, nearest = [0], [""]
    for header in HUNK.finditer(bare):
        starts.append(int(header["old"]))
        nearest.append(header["heading"].strip())
    outlines = {"-": Outline(pair.old), "+": Outline(pair.new)}

    def headed(header: re.Match[str]) -> str:
        numbers = header[0].removesuffix(header["heading"])
        at = min(bisect_left(starts, int(header["old"]), 1), len(starts) - 1)
        if pair.language in _FLAT:
            return f"{numbers} {as_git_gave(nearest[at])}".rstrip()
        first = _FIRST_CHANGE.match(hunks, header.end() + 1)
        if not first:
            return numbers
        sign, other = first[2], "+" if first[2] == "-" else "-"
        above = sum(not line.startswith(other) for line in first[1].split("\n")[:-1])
        number = int(header["old" if sign == "-" else "new"]) + above
        return f"{numbers} {outlines[sign].heading(number, nearest[at])}".rstrip()

    return HUNK.sub(headed, hunks)


def _bounded(near: str, wide: str) -> str:
    """Where git sees no functions, or huge ones, one changed line would bring the whole file."""
    allowed = _MAX_EXTRA_LINES_A_HUNK * (near.count("\n@@ ") + 1)
    return wide if wide.count("\n") - near.count("\n") <= allowed else near


def _diff(folder: Path, *options: str) -> dict[int, str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), str(folder))
    env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    env["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)
    result = run_git(
        *("-c", f"core.attributesFile={folder / 'attributes'}", "diff", "--no-index", "--text"),
        *("--no-ext-diff", "--no-textconv", "--no-renames"),
        *(*options, "--", "old", "new"),
        folder=folder,
        env=env,
    )
    if result.returncode not in (0, 1):
        raise git_failed(result)
    pieces = _FILE_HEADER.split(result.stdout.decode(errors="replace"))[1:]
    return dict(zip(map(int, pieces[::2]), pieces[1::2], strict=True))
