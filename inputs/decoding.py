"""Files as people save them, as one clean text."""

import codecs
import re
from collections import defaultdict

from council.rules.secrets import redact
from council.rules.text.printable import one_line, some
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss

# Not bell, backspace, form feed or escape, which logs and old sources hold.
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NAME_IT = "Name its encoding, as in --encoding cp1250, or save it as UTF-8."


class Decoder:
    """Reads UTF-8 as it is, and anything else in `encoding` or else as chardet guesses."""

    def __init__(self, encoding: str | None = None) -> None:
        self.encoding = None if encoding is None else _known(encoding)
        self._names: dict[str, set[str]] = defaultdict(set)

    def decode(self, data: bytes, name: str) -> str:
        """The text, with its own line ends and no byte-order mark."""
        named = None if data.startswith(_UTF16_MARKS) else self.encoding
        encoding = self.encoding_of(data, name)
        try:
            text = data.decode(encoding)
        except UnicodeError as error:
            raise _invalid(data, name, encoding, error) from None
        if "\0" in text or len(_CONTROL.findall(text)) > max(1, len(text) // 20):
            raise _not_text(name, named)
        if not encoding.startswith("utf-8"):
            self._names[encoding].add(name)
        return text.lstrip("\ufeff")

    def encoding_of(self, data: bytes, name: str) -> str:
        named = None if data.startswith(_UTF16_MARKS) else self.encoding
        return "utf-8" if _is_utf8(data, strict=bool(named)) else named or _guess(data, name)

    def notes(self) -> list[Loss]:
        """One for each encoding but UTF-8 that it has read."""
        return [
            Loss(
                kind="info",
                channel="input-encoding",
                what=f"Read as {encoding}: {redact(some(sorted(names), 20))}.",
                why="It was named." if encoding == self.encoding else "The bytes suggest it.",
                effect="If it is the wrong encoding, the council saw wrong letters.",
                remedy="Name the right one with --encoding, or save the text as UTF-8.",
            )
            for encoding, names in sorted(self._names.items())
        ]


def decode_text(data: bytes, name: str, decoder: Decoder | None = None) -> str:
    """The text of `data`, with LF line ends and no byte-order mark. `name` is for errors."""
    return with_lf((decoder or Decoder()).decode(data, name))


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def with_gits_lines(text: str) -> str:
    """Git ends lines at LF alone, so a stray CR must not add one. With no LF, CR ends them."""
    if "\r" not in text or "\n" not in text:
        return with_lf(text)
    return re.sub("\r(?<!\r\r)\r*+\n", "\n", text).replace("\r", "\N{SYMBOL FOR CARRIAGE RETURN}")


def _is_utf8(data: bytes, strict: bool) -> bool:
    """Unless `strict`, also with a stray byte to report: a guess would garble all the rest."""
    valid = data.decode(errors="ignore")
    accented = 0 if strict else len(valid) - len(valid.encode("ascii", "ignore"))
    return b"\0" not in data and len(data) - len(valid.encode()) <= accented


def _guess(data: bytes, name: str) -> str:
    from chardet import EncodingEra, detect

    if b"\0" not in data:  # or the English of a source file outvotes its few Czech comments
        data = b"".join(line for line in data.splitlines(keepends=True) if not line.isascii())
    found = detect(
        data,
        # Those left out would change ASCII itself, as a backslash to a yen sign.
        encoding_era=EncodingEra.ALL & ~EncodingEra.MAINFRAME,
        exclude_encodings=("shift_jis_2004", "cp864"),
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )
    if not found["encoding"]:
        raise _not_text(name)
    return codecs.lookup(found["encoding"]).name


def _known(encoding: str) -> str:
    try:
        b"\n".decode(encoding, "ignore")  # unlike a look-up, this refuses base64 and its like
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise CouncilError(
            "BAD_ARGS",
            f"There is no text encoding named {one_line(encoding, 60)!r}.",
            "Use a name that Python knows, such as cp1250, iso-8859-2, shift_jis or utf-16.",
        ) from None


def _not_text(name: str, encoding: str | None = None) -> CouncilError:
    what = f"is not text in {encoding}" if encoding else "holds binary data, not text"
    return CouncilError("BAD_INPUT", f"{name} {what}.", f"Export it as plain text. {_NAME_IT}")


def _invalid(data: bytes, name: str, encoding: str, error: UnicodeError) -> CouncilError:
    line = data[: getattr(error, "start", 0)].count(b"\n") + 1
    message = f"{name} has bytes on line {line} that are not valid {encoding.upper()}."
    return CouncilError("BAD_INPUT", message, f"Correct that line. {_NAME_IT}")
