"""Whether advice needs testing at all, and the lenses that test it."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from textwrap import dedent
from typing import Any

from council.rules.models.seats import lens_id
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.stress import Lens, Lenses

MIN_LENSES = 3
"""For a council, and for a point to count as convergence."""
_USUAL = {
    "Contrarian": "Assume that following the advice ends badly. Find the fatal flaw.",
    "First Principles": "Set the advice aside, and ask what problem is really being solved. "
    "Is the question itself framed wrongly?",
    "Expansionist": "Look for the upside that the advice leaves out: what larger gain is in reach?",
    "Outsider": "You have just arrived, and know none of the history. "
    "What would you question that insiders take for granted?",
    "Executor": "You must carry it out on Monday. What is the first step, and where does it stick?",
}
_TAG = re.compile(r"\\?\[(DIVERGENCE|CONFLICT)\b", re.IGNORECASE)
# In any case and with any joint: blastRadius, blast-radius, `Blast Radius`, **BLAST_RADIUS**.
_KEY = re.compile(
    r"(?P<name>blast[ _-]?radius)(?P<inner>[ ._-]?transitive)?(?:[\"'`]|\*\*|__)?[ \t]*+"
    r"(?::(?:\*\*|__)?|(?P<toml>=|\]))",
    re.IGNORECASE,
)
_SECTION = re.compile(r"(?im)^#++ [^\n]{0,20}?blast[ _-]?radius[^\n]*+((?>\n(?!#)[^\n]*+)*+)")
_TRANSITIVE = re.compile(r"(?i)transitive[\w ]{0,20}+[*`]*+:[*` \t]*+(?:\n[ \t]++|\n-)?([^\n]*+)")
_NOTHING = ("", "[]", "none", "n/a", "-")
_REACHES = "the source's blast_radius.transitive is not empty"
_QUOTED = re.compile(r"^(?:> ?)+", re.MULTILINE)
_MAX_VALUE_CHARS = 20_000
_MAX_MENTIONS = 50
_MAX_TOML_LINES = 100


def triggers(source: str, advice: str, *, force: bool) -> list[str]:
    found = [
        f"the advice has a [{tag}] tag" for tag in sorted({t.upper() for t in _TAG.findall(advice)})
    ]
    if reach := next(filter(None, _reaches(source)), None):
        found.append(reach)
    return found or (["it was forced"] if force else [])


def _reaches(source: str) -> Iterator[str | None]:
    """Each `blast_radius` is read where it stands, so YAML, front matter, JSON and TOML work.

    One that cannot be read convenes the council: ratifying is only for what is plainly safe.
    """
    import yaml

    source = _QUOTED.sub("", source.replace("\r\n", "\n"))
    for section in _SECTION.findall(source):  # under a Markdown heading
        if any(said.strip(" .`").lower() not in _NOTHING for said in _TRANSITIVE.findall(section)):
            yield _REACHES
    for count, key in enumerate(_KEY.finditer(source)):
        if _is_prose(key):
            continue
        try:
            if count >= _MAX_MENTIONS:
                raise ValueError
            if key["toml"]:
                value = _toml_after(source, key)
            else:
                value = yaml.safe_load(_value_after(source, key))["key"]
            if not key["inner"] and value:
                value = any(v for k, v in value.items() if "transitive" in str(k).lower())
        except (yaml.YAMLError, ValueError, AttributeError, TypeError, RecursionError):
            yield "the source's blast_radius could not be read"
        else:
            yield _REACHES if value else None


def _is_prose(key: re.Match[str]) -> bool:
    """A field opens its line or is quoted. "We kept the blast radius: one team" is a sentence."""
    before = key.string[max(key.start() - 2, 0) : key.start()]
    if key["toml"] == "]":  # or a Markdown link
        return not before.endswith(("[", ".")) or key.string.startswith(("(", "["), key.end())
    return " " in key["name"] and re.fullmatch(r"[^\W\d] ", before) is not None


def _toml_after(source: str, key: re.Match[str]) -> Any:
    """The value ends at the first line after which it is whole; a table, at the next heading."""
    rest = source[key.end() : key.end() + _MAX_VALUE_CHARS]
    if key["toml"] == "]":
        table, *after = re.split(r"(?m)^(?:\[|\+\+\+|```)", rest, maxsplit=1)
        if not after and len(rest) == _MAX_VALUE_CHARS:
            raise ValueError
        return tomllib.loads(table)
    lines = rest.split("\n")
    for end in range(1, min(len(lines), _MAX_TOML_LINES) + 1):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads("key =" + "\n".join(lines[:end]))["key"]
    raise ValueError


def _value_after(source: str, key: re.Match[str]) -> str:
    rest = source[key.end() : key.end() + _MAX_VALUE_CHARS].replace("\t", "  ")
    if rest.lstrip().startswith(("{", "[")):
        depth = 0
        for mark in re.finditer(r'"(?>[^"\\]|\\.)*+"|[{}\[\]]', rest):
            depth += (mark[0] in "{[") - (mark[0] in "}]")
            if not depth:
                return "key: " + " ".join(rest[: mark.end()].split("\n"))
        raise ValueError
    column = len(
        source[source.rfind("\n", 0, key.start()) + 1 : key.start()]
        .rstrip("\"'`*_")
        .replace("\t", "  ")
    )
    first, *lines = rest.split("\n")
    block = []
    for line in lines:
        inner = len(line) - len(line.lstrip()) > column or line[column:].startswith("- ")
        if line.strip() and not inner and not line.lstrip().startswith("#"):
            break
        block.append(line)
    else:
        if key.end() + _MAX_VALUE_CHARS < len(source):
            raise ValueError  # its end is out of sight
    nested = "".join(f"\n  {line}" for line in dedent("\n".join(block)).split("\n"))
    return f"key: {first.strip().removesuffix(',')}{nested}"


def choose_lenses(given: Sequence[str]) -> Lenses:
    """Each is `Name` or `Name: what to look for`. The name of a usual lens brings its brief."""
    usual = {lens_id(name): Lens(name=name, brief=brief) for name, brief in _USUAL.items()}
    lenses = {} if given else usual
    for text in given:
        name, _, brief = text.partition(":")
        own = Lens(name=one_line(name), brief=brief.strip())
        seat = lens_id(own.name)
        lenses[seat] = own if own.brief else usual.get(seat, own)
    if len(lenses) < max(MIN_LENSES, len(given)):
        raise CouncilError(
            "BAD_ARGS",
            f"A stress test needs at least {MIN_LENSES} lenses, each with a name of its own.",
            f"Add some; the usual ones are {', '.join(usual)}.",
        )
    return Lenses(lenses=lenses)
