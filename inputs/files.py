"""Reads one file, whose kind is told by its content."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from council.inputs.decoding import Decoder, decode_text
from council.inputs.images import is_picture, read_picture
from council.inputs.sources import MAX_TEXT_FILE_BYTES, STDIN, Pictures, Upload, name_of, too_large
from council.inputs.texts import checked, read_plain
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES
from council.schemas.requests import File

MAX_DOCUMENT_BYTES = 256 * 2**20  # mostly pictures or tool output, which are not sent
_HEAD_BYTES = 2**16
_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*+%PDF-\d")
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_JSON_LINES = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*+\{\s*+"')
_CUT_SESSION = re.compile(rb'\n\{[^\n]*?"(?:parentUuid|sessionId)"')


def read_text(
    source: str | Path, limit: int = MAX_TEXT_FILE_BYTES, decoder: Decoder | None = None
) -> str:
    with _opened(source) as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise too_large(name_of(source))
    return decode_text(data, name_of(source), decoder)


def read_document(
    source: str | Path | Upload,
    decoder: Decoder,
    transcript: bool = False,
    pictures: Pictures = "none",
) -> tuple[File, list[str]]:
    """The file's text, and the parts of it that the text lacks."""
    name = name_of(source)
    with _opened(source) as stream:
        data = stream.read(_HEAD_BYTES)
        head = data.replace(b"\0", b"")
        json_lines = transcript or _JSON_LINES.match(head) or _CUT_SESSION.search(head)
        is_shown = pictures != "none" and is_picture(data)
        document = json_lines or is_shown or is_document(data)
        limit = MAX_DOCUMENT_BYTES if document else MAX_TEXT_FILE_BYTES
        if len(data) == _HEAD_BYTES:  # else it has ended, and a terminal would wait for more
            data += stream.read(limit + 1 - len(data))
    if len(data) > limit:
        raise too_large(name, limit if document else MAX_MATERIAL_BYTES)
    if is_shown:
        picture, missing = read_picture(data, name)
        return File(name=name, text="[A picture]\n", pictures=(picture,)), missing
    if _PDF.match(data) and not transcript:
        from council.inputs.pdf import read_pdf

        text, missing, pages = read_pdf(data, name, pictures)
        return checked(name, text).model_copy(update={"pictures": pages}), missing
    if json_lines or _CUT_SESSION.search(data):  # its first line may be longer than the head
        from council.inputs.transcripts import read_transcript

        if found := read_transcript(data, name, decoder, required=transcript):
            return checked(name, found[0]), found[1]
    if data.startswith(_ZIP):
        from council.inputs.docx import read_docx

        text, missing = read_docx(data, name)
        return checked(name, text), missing
    if data.startswith(_OLD_OFFICE):
        raise CouncilError(
            "BAD_INPUT",
            f"{name} is an Office file that is encrypted or in the old binary format.",
            "Save it as .docx or PDF, without a password.",
        )
    if len(data) > MAX_TEXT_FILE_BYTES and b'"nbformat"' not in data:
        raise too_large(name)
    return read_plain(data, name, decoder)


def is_document(data: bytes) -> bool:
    """A PDF may be all ASCII, and is still nothing to show as a diff."""
    return bool(_PDF.match(data)) or data.startswith(_ZIP)


@contextmanager
def _opened(source: str | Path | Upload) -> Iterator[BinaryIO]:
    name = name_of(source)
    try:
        if isinstance(source, Upload):
            yield BytesIO(source.data)
        elif source != STDIN:
            with Path(source).open("rb") as file:
                yield file
        elif sys.stdin is None:
            raise CouncilError("BAD_ARGS", "stdin is closed.", "Pipe text in, or name a file.")
        else:
            yield sys.stdin.buffer
    except FileNotFoundError:
        raise CouncilError("BAD_ARGS", f"There is no file {name}.", "Check its path.") from None
    except IsADirectoryError:
        raise CouncilError("BAD_ARGS", f"{name} is a folder.", "Name the files in it.") from None
    except (OSError, ValueError) as error:
        raise unreadable(name, error) from None


def unreadable(name: str, error: Exception) -> CouncilError:
    why = getattr(error, "strerror", None) or error
    return CouncilError("BAD_INPUT", f"Cannot read {name}: {why}.", "Check its path.")
