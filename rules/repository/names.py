"""Weighs the names that a change touches by how likely other code is to depend on them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from council.rules.places.diffs import Line
from council.schemas.requests import Material

NAME = re.compile(r"[A-Za-z_]\w{2,}", re.ASCII)
_IN_BACKTICKS = re.compile(r"`([^`\n]{3,80})`")
_COMPOUND = re.compile(r"[a-z\d][A-Z]|[A-Za-z\d]_[A-Za-z\d]")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z\d]+")
_COMMENT = re.compile(r"\s*(?:#\s|//|/?\*|--\s|\"\"\"|<!--)")
_DOCUMENT = re.compile(r"(?i)\.(?:md|mdx|rst|txt|adoc)$|^docs?/|changelog|license")
_DECLARED = re.compile(
    r"\b(?:def|fn|func|function|class|struct|enum|interface|type|trait|define) (?:\([^)]*\) )?(\w+)"
    r"|^(?:\s*(?:public|protected|static|async|override) )?(?:\w[\w<>,*&\[\] ]{0,80}[ *&])(\w+)\("
)
_REMOVED, _SIBLING, _REDECLARED, _BESIDE, _AROUND, _USED = 4.0, 4.0, 3.0, 1.5, 1.0, 0.6
_PLAIN_WORD = 0.4
_NEAR = 8


def fold(name: str) -> str:
    """Makes one name of `taskId`, `task_id` and `TASK_ID`."""
    return name.replace("_", "").lower()


def is_prose(path: str, text: str) -> bool:
    return bool(_DOCUMENT.search(path) or _COMMENT.match(text))


def touched(lines: Sequence[Line]) -> dict[str, float]:
    """By folded name. Removed names come first, then those whose declaration is changed or new."""
    removed, added = (Counter(n for x in lines if x.side == s for n in _names(x)) for s in "-+")
    changed = [line for line in lines if line.side]
    beside = list(_neighbours(lines))
    groups: list[tuple[float, Iterable[str]]] = [
        (_USED, [*removed, *added]),
        (
            _AROUND,
            (n for hunk in {x.hunk for x in changed} if hunk for n in _declared(hunk.heading)),
        ),
        (_BESIDE, (name for name, _ in beside)),
        (_SIBLING, (name for name, new in beside if _are_alike(name, new))),
        (
            _REDECLARED,
            (n for x in changed if not is_prose(x.file, x.content) for n in _declared(x.content)),
        ),
        (_REMOVED, (name for name in removed if removed[name] > 3 * added[name])),
    ]
    return _weighed(groups)


def mentioned(material: Material) -> dict[str, float]:
    """In a plan or a question, what is set as code."""
    texts = [material.prompt or "", *(file.text for file in material.files)]
    code = (span for text in texts for span in _IN_BACKTICKS.findall(text))
    return _weighed([(1, (name for span in code for name in NAME.findall(span)))])


def _weighed(groups: list[tuple[float, Iterable[str]]]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for weight, names in groups:
        for name in names:
            own = weight * (1 if _COMPOUND.search(name) else _PLAIN_WORD)
            weights[fold(name)] = max(own, weights.get(fold(name), 0))
    return {name: weight for name, weight in weights.items() if len(name) > 2}


def _names(line: Line) -> list[str]:
    """Of prose, only what looks like code."""
    names = NAME.findall(line.content[:500])
    return list(filter(_COMPOUND.search, names)) if is_prose(line.file, line.content) else names


def _declared(text: str) -> list[str]:
    return [found[1] or found[2] for found in _DECLARED.finditer(text[:300])]


def _neighbours(lines: Sequence[Line]) -> Iterable[tuple[str, str]]:
    """Pairs each new declaration with those beside it. Where they are listed, it may belong too."""
    for at, line in enumerate(lines):
        for new in _declared(line.content)[:1] if line.side == "+" else ():
            near = lines[max(0, at - _NEAR) : at + _NEAR]
            kept = (x for x in near if not x.side and x.hunk is line.hunk)
            yield from ((name, new) for x in kept for name in _declared(x.content))


def _are_alike(one: str, other: str) -> bool:
    """Whether they differ in one word, as `get_min` and `get_max` do."""
    words = [_WORD.findall(name) for name in (one, other)]
    return len(words[0]) == len(words[1]) > 1 and sum(map(str.__ne__, *words)) == 1
