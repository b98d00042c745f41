"""A Word document as Markdown-like text, as it reads with its tracked changes accepted.

Not by a library: mammoth drops page headers and list numbers, and docx2python renumbers clause
"4.2(a)" as "a)". Neither bounds what a file unpacks to.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from council.inputs.sources import too_large
from council.inputs.word_lists import Markers, setting
from council.inputs.word_package import DAMAGE, Package
from council.rules.text.printable import one_line, plural, printable
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnote": "", "endnote": "end-", "comment": "comment-"}
_REFERENCES = {f"{kind}Reference": prefix for kind, prefix in _NOTES.items()}
# Formatting; the copy of a drawing that is kept for older programs; the old place of moved text.
_NOT_TEXT = {"pPr", "rPr", "sdtPr", "sectPr", "tblPr", "trPr", "tcPr", "Fallback", "moveFrom"}
# Formatting that changes the meaning: 10 to the 6th is not 106, and what is struck out is void.
_RAISED = {"superscript": "^", "subscript": "~"}
_STRUCK = "~~"
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
_MAX_COLUMNS = 63  # Word's own limit


def read_docx(data: bytes, name: str) -> tuple[str, list[str]]:
    try:
        package = Package(data, name)
        main = dict(package.relations("").values()).get("officeDocument")
        root = package.part(main) if main else None
        if not main or root is None or root.tag != "document":
            raise CouncilError(
                "BAD_INPUT",
                f"{name} is a zip archive, not a Word document.",
                "Export it as text, .docx or PDF; or unpack it and name the folder.",
            )
        writer = _Writer(package, main, name)
        blocks = [*writer.blocks(root), *writer.margins()]
    except DAMAGE as error:
        raise CouncilError(
            "BAD_INPUT",
            f"{name} is a damaged .docx or zip file: {one_line(str(error), 120).rstrip('.')}.",
            "Save it again, or send it as text.",
        ) from None
    if not writer.has_text:
        raise CouncilError(
            "BAD_INPUT",
            f"{name} is a Word document with no text.",
            "If it holds pictures of text, run them through OCR.",
        )
    missing = [plural(count, what) for what, count in writer.missing.items()]
    return printable("\n\n".join(blocks)) + "\n", missing


class _Writer:
    def __init__(self, package: Package, main: str, name: str) -> None:
        self._package, self._name = package, name
        self._links = self._parts = package.relations(main)
        paths = dict(self._parts.values())
        styles, numbering = (
            package.part(paths[kind]) if kind in paths else Element(kind)
            for kind in ("styles", "numbering")
        )
        self._markers = Markers(styles, numbering)
        self._linked_chars = 0
        self._paragraph_style: str | None = None
        self._dropped_notes: set[str] = set()
        self.missing: Counter[str] = Counter()
        self.has_text = False

    def blocks(self, parent: Element) -> Iterator[str]:
        for child in parent:
            if child.tag == "p":
                outer, self._paragraph_style = self._paragraph_style, setting(child, "pPr/pStyle")
                text, self._paragraph_style = self._inline(child).strip(), outer
                if text or child.find("pPr/rPr/del") is None:
                    marker = self._markers.before(child)
                    yield from [marker + text] if text else []
            elif child.tag == "tbl":
                yield from filter(None, ["\n".join(self._rows(child))])
            elif child.tag == "altChunk":
                self.missing["embedded document"] += 1
                yield "[embedded document]"
            elif child.tag not in _NOT_TEXT:
                yield from self.blocks(child)

    def margins(self) -> Iterator[str]:
        """Page headers and footers, then notes and comments."""
        seen = set()
        for kind in ("header", "footer", *(f"{note}s" for note in _NOTES)):
            for path in sorted({path for of, path in self._parts.values() if of == kind}):
                part, self._links = self._package.part(path), self._package.relations(path)
                prefix = _NOTES.get(kind.removesuffix("s"))
                labelled = [(f"Page {kind}", part)]
                if prefix is not None:
                    labelled = [(f"^{prefix}{note.get('id')}", note) for note in part]
                for label, element in labelled:
                    text = " ".join(self.blocks(element))
                    if text and (label, text) not in seen and label not in self._dropped_notes:
                        seen.add((label, text))
                        yield f"[{label}]: {text}"

    def _rows(self, table: Element) -> Iterator[str]:
        first = True
        for row in _children(table, "tr"):
            if row.find("trPr/del") is not None:
                self._drop(row, "tracked deletion")
                continue
            cells = _blanks(setting(row, "trPr/gridBefore") or "0")
            for cell in _children(row, "tc"):
                cells.append(" ".join(self.blocks(cell)).replace("\n", " ").replace("|", "\\|"))
                cells += _blanks(setting(cell, "tcPr/gridSpan") or "1")[1:]
            yield f"| {' | '.join(cells)} |"
            if first:
                yield "|" + " --- |" * len(cells)
            first = False

    def _inline(self, element: Element) -> str:
        tag = element.tag
        if tag == "t":
            self.has_text |= bool((element.text or "").strip())
            return element.text or ""
        if tag in _NOT_TEXT:
            return ""
        if tag == "del" or (tag == "r" and self._is_hidden(element)):
            self._drop(element, "tracked deletion" if tag == "del" else "hidden run")
            return ""
        if tag == "symEx":  # an emoji
            return chr(int(element.get("char", ""), 16))
        if tag in ("checkBox", "ddList"):
            self.missing["form field"] += 1
            return "[form field]"
        if tag == "instrText":
            address = _LINK_FIELD.match(element.text or "")
            return f"({address[1]}) " if address else ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag in _REFERENCES:
            return f"[{_note_label(element)}]"
        if tag == "txbxContent":
            return f" [Text box: {' '.join(self.blocks(element))}] "
        if tag == "sym":  # a code in a picture font, which only that font can give a meaning
            self.missing["symbol"] += 1
            return "[symbol]"
        text = "".join(
            _marked("".join(map(self._inline, runs)), mark)
            for mark, runs in groupby(element, _mark)
        )
        if tag in ("drawing", "pict", "object") and not text.strip():
            self.missing["picture"] += 1
            return "[picture]"
        if tag == "oMath":
            self.missing["equation layout"] += 1
            return f"[equation, without its layout: {text}]"
        if tag == "fldSimple" and text and (address := _LINK_FIELD.match(element.get("instr", ""))):
            return f"{text} ({address[1]})"
        if tag == "hyperlink" and text and (link := self._links.get(element.get("id", ""))):
            self._linked_chars += len(link[1])  # one long address can be cited without end
            if self._linked_chars > MAX_MATERIAL_BYTES:
                raise too_large(self._name)
            return text if link[1] == text else f"{text} ({link[1]})"
        return text

    def _is_hidden(self, run: Element) -> bool:
        """The nearest setting counts: its own, its style's, or its paragraph's style's."""
        names = setting(run, "rPr/rStyle"), self._paragraph_style
        chain = [run, *(style for name in names for style in self._markers.styles_from(name))]
        nearest = next((each for each in chain if each.find("rPr/vanish") is not None), run)
        return _is_set(nearest, "rPr/vanish")

    def _drop(self, element: Element, kind: str) -> None:
        """With the notes that it refers to."""
        self.missing[kind] += 1
        self._dropped_notes |= {_note_label(x) for x in element.iter() if x.tag in _REFERENCES}


def _note_label(reference: Element) -> str:
    return f"^{_REFERENCES[reference.tag]}{reference.get('id')}"


def _mark(run: Element) -> str:
    if run.find("rPr") is None or run.find("t") is None:
        return ""
    struck = _is_set(run, "rPr/strike") or _is_set(run, "rPr/dstrike")
    return _STRUCK if struck else _RAISED.get(setting(run, "rPr/vertAlign") or "", "")


def _is_set(run: Element, path: str) -> bool:
    return any(each.get("val") not in ("0", "false", "off") for each in run.findall(path))


def _marked(text: str, mark: str) -> str:
    words = text.strip() if mark else ""
    return text.replace(words, f"{mark}{words}{mark}", 1) if words else text


def _children(parent: Element, tag: str) -> Iterator[Element]:
    """Looks through wrappers such as content controls, but not into nested tables."""
    for child in parent:
        yield from [child] if child.tag == tag else _children(child, tag)


def _blanks(count: str) -> list[str]:
    return [""] * min(int(count), _MAX_COLUMNS)
