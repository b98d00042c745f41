"""The heading marks, bullets and numbers that Word draws and does not store."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

_LEVELS = 9
_MOST_STYLES = 19  # of a chain, since styles may be based on each other
_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)


def setting(element: Element | None, path: str) -> str | None:
    found = None if element is None else element.find(path)
    return None if found is None else found.get("val")


class Markers:
    def __init__(self, styles: Element, numbering: Element) -> None:
        self._styles = {style.get("styleId"): style for style in styles.iter("style")}
        self._lists = {num.get("numId"): num for num in numbering.iter("num")}
        self._shapes = {x.get("abstractNumId"): x for x in numbering.iter("abstractNum")}
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str | None, int]] = set()

    def styles_from(self, name: str | None) -> list[Element]:
        """That style, and then each that it is based on."""
        chain: list[Element] = []
        while len(chain) < _MOST_STYLES and (style := self._styles.get(name or "")) is not None:
            chain.append(style)
            name = setting(style, "basedOn")
        return chain

    def before(self, paragraph: Element) -> str:
        """Call it once for each paragraph, in order: it counts the items of lists."""
        chain = [paragraph, *self.styles_from(setting(paragraph, "pPr/pStyle"))]

        def inherited(path: str) -> str | None:
            return next((value for x in chain if (value := setting(x, path))), None)

        named = re.fullmatch(r"title|heading (\d)", (inherited("name") or "").lower())
        outline = int(inherited("pPr/outlineLvl") or _LEVELS)
        rank = int(named[1] or 1) if named else outline + 1 if outline < _LEVELS else 0
        depth = min(max(int(inherited("pPr/numPr/ilvl") or 0), 0), _LEVELS - 1)
        label = self._label(inherited("pPr/numPr/numId"), depth)
        if rank:
            return f"{'#' * rank} {label}"
        return "  " * depth + label if label else ""

    def _label(self, list_id: str | None, depth: int) -> str:
        if list_id in (None, "0"):
            return ""
        own = self._lists.get(list_id)
        shape_id = setting(own, "abstractNumId")
        shape = self._shapes.get(shape_id)

        def level(at: int, name: str) -> str | None:
            path = f"lvl[@ilvl='{at}']/{name}"
            return setting(own, f"lvlOverride/{path}") or setting(shape, path)

        counts = self._counts[shape_id]
        restart = setting(own, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart) - 1
        self._begun.add((list_id, depth))
        counts[depth] = counts.get(depth, int(level(depth, "start") or 1) - 1) + 1
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)
        if level(depth, "numFmt") in (None, "bullet"):
            return "- "

        def number(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            return _spelled(counts.get(at, int(level(at, "start") or 1)), level(at, "numFmt") or "")

        label = re.sub(r"%([1-9])", number, (level(depth, "lvlText") or "")[:100])
        return f"{label} " if label else ""


def _spelled(number: int, style: str) -> str:
    text = str(number)
    if style.endswith("Letter") and 0 < number < 780:
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif style.endswith("Roman") and 0 < number < 4000:
        text = ""
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if style.startswith("upper") else text
