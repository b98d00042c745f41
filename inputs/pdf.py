"""The text of a PDF, page by page."""

import logging
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import groupby

from pypdf import PageObject, PdfReader
from pypdf.errors import DependencyError, FileNotDecryptedError
from pypdf.generic import DictionaryObject, StreamObject

from council.inputs.images import pdf_pages
from council.inputs.sources import Pictures, too_large
from council.rules.text.printable import one_line, plural, printable
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES
from council.schemas.requests import Picture

# Or each flaw that pypdf works around would be printed on stderr.
logging.getLogger("pypdf").addHandler(logging.NullHandler())
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_OBJECT = re.compile(rb"\d \d{1,5} obj")
_PACKED = ("/FlateDecode", ["/FlateDecode"])


def read_pdf(
    data: bytes, name: str, pictures: Pictures = "none"
) -> tuple[str, list[str], tuple[Picture, ...]]:
    """Its text, what that lacks, and as pictures the pages that have none."""
    pieces, blank, damaged, size, pictured = [], [], [], 0, 0
    reader, pages = _open(data, name)
    sound: set[int] = set()
    for number, page in enumerate(pages, 1):
        text, has_pictures = _content(page)
        if text and not _is_intact(page, sound):
            damaged.append(number)
        if (size := size + len(text)) > MAX_MATERIAL_BYTES:
            raise too_large(f"The text of {name}")
        if text:
            pieces.append(f"[Page {number}]\n{text}\n")
            pictured += has_pictures
        else:
            pieces.append(f"[Page {number}: no text could be read]\n")
            blank.append(number)
    is_scan, drawn = len(blank) == len(pages), {}
    if blank and (pictures == "all" or (is_scan and pictures == "named")):
        drawn = pdf_pages(data, name, blank)
    for number in drawn:
        pieces[number - 1] = f"[Page {number}: sent as a picture]\n"
        blank.remove(number)
    if is_scan and not drawn:
        raise CouncilError(
            "BAD_INPUT",
            f"{name} is a PDF with no text that can be read; it may be a scan.",
            "Run it through OCR, or send the document that it was made from.",
        )
    missing = [f"no text on {_pages(blank)}"] if blank else []
    missing += [f"the damaged part of {_pages(damaged)}"] if damaged else []
    missing += [f"the pictures on {plural(pictured, 'page')}"] if pictured else []
    unread = Counter(kind for page in pages for kind in _annotations(page))
    unread["attached file"] += _attachments(reader)
    missing += [plural(count, kind) for kind, count in unread.items() if count]
    return "\n".join(pieces), missing, tuple(drawn.values())


def _open(data: bytes, name: str) -> tuple[PdfReader, list[PageObject]]:
    try:
        # One that only restricts printing or editing opens without a password, as in any viewer.
        reader = PdfReader(BytesIO(data))
        pages = list(reader.pages)
        # pypdf would give the revision before the cut, or number the other pages anew.
        if _OBJECT.search(data.rpartition(b"%%EOF")[2]):
            raise ValueError("its end is cut off")
        if len(pages) < (count := _page_count(reader)):
            raise ValueError(f"only {len(pages)} of its {count} pages can be found")
        return reader, pages
    except (FileNotDecryptedError, DependencyError):
        raise CouncilError(
            "BAD_INPUT", f"{name} is an encrypted PDF.", "Save a copy without a password."
        ) from None
    except Exception as error:  # on a damaged file pypdf raises errors of every kind
        raise CouncilError(
            "BAD_INPUT",
            f"{name} is a damaged PDF: {one_line(str(error), 120).rstrip('.')}.",
            "Export it again, or send it as text.",
        ) from None


def _page_count(reader: PdfReader) -> int:
    tree = reader.root_object["/Pages"]
    return int(tree.get("/Count", 0)) if isinstance(tree, dict) else 0


def _content(page: PageObject) -> tuple[str, bool]:
    """The page's text, and whether it has pictures too."""
    try:
        raw = page.extract_text()
    except Exception:  # the page is reported as unread, and the others are still of use
        return "", False
    lines = printable("\n".join(line.rstrip() for line in raw.splitlines()))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), lines).strip()
    if text.count("\ufffd") * 4 > len(text):  # a font that does not say which letters it draws
        return "", False
    try:
        return text, len(page.images) > 0
    except Exception:
        return text, True


def _is_intact(page: PageObject, sound: set[int]) -> bool:
    """Of a stream that fails its checksum, pypdf gives what it can, and says nothing.

    `sound` has the id of each stream that has passed, since pages share them.
    """
    contents = page["/Contents"]
    try:
        parts = contents if isinstance(contents, list) else [contents]
        for stream in [*(part.get_object() for part in parts), *_forms(page)]:
            if not isinstance(stream, StreamObject):
                return False
            if id(stream) not in sound and stream.get("/Filter") in _PACKED:
                unpacking, packed = zlib.decompressobj(), StreamObject.get_data(stream)
                size = len(unpacking.decompress(packed, MAX_MATERIAL_BYTES))
                if packed.strip() and not unpacking.eof and size < MAX_MATERIAL_BYTES:
                    return False
            sound.add(id(stream))
    except Exception:
        return False
    return True


def _forms(page: PageObject) -> Iterator[DictionaryObject]:
    """What it draws by name, but for pictures. Tools that join or stamp pages put text there."""
    holders: list[DictionaryObject] = [page]
    seen = set()
    while holders:
        for each in _table(_table(holders.pop(), "/Resources"), "/XObject").values():
            if (form := each.get_object()) is None:  # unlike a null, which is no damage
                raise ValueError("The file has lost an object that the page names.")
            is_form = isinstance(form, DictionaryObject) and form.get("/Subtype") == "/Form"
            if is_form and id(form) not in seen:
                seen.add(id(form))
                holders.append(form)
                yield form


def _table(holder: DictionaryObject, name: str) -> DictionaryObject:
    found = name in holder and holder[name]
    return found if isinstance(found, DictionaryObject) else DictionaryObject()


def _attachments(reader: PdfReader) -> int:
    """Those of the whole document. One that is pinned to a page is an annotation."""
    try:
        return sum(1 for _ in reader.attachment_list)
    except Exception:  # there is a list of them, which is damaged
        return 1


def _annotations(page: PageObject) -> Iterator[str]:
    """The kind of each that has text of its own, which is no part of the page's."""
    with suppress(Exception):  # damaged ones, which no viewer would show either
        for each in (reference.get_object() for reference in page.annotations or ()):
            if each.get("/Subtype") == "/Widget":
                if each.get_inherited("/V") not in (None, "", "/Off"):
                    yield "filled form field"
            elif each.get("/Subtype") == "/FileAttachment":
                yield "attached file"
            elif each.get("/Contents") and each.get("/Subtype") not in ("/Link", "/Popup"):
                yield "comment"


def _pages(numbers: list[int]) -> str:
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]}–{run[-1]}" for run in runs]
    named = ", ".join(spans[:20]) + (" and others" if len(spans) > 20 else "")
    return f"page{'s' * (len(numbers) > 1)} {named}"
