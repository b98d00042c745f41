"""Files as people save them, as one clean text. What would be garbled is refused instead."""

import codecs
import re
import unicodedata

from council.schemas.errors import CouncilError

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32-LE"),
    (codecs.BOM_UTF32_BE, "UTF-32-BE"),
    (codecs.BOM_UTF16_LE, "UTF-16-LE"),
    (codecs.BOM_UTF16_BE, "UTF-16-BE"),
    (codecs.BOM_UTF8, "UTF-8"),
)
# Not bell, backspace, form feed or escape, which logs and old sources hold.
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_RESAVE = "Save it as UTF-8 and try again."

# How UTF-8 spells accents, typographic punctuation and emoji; Windows-1252 text all but never does.
_TYPICAL_UTF8 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}|\xf0\x9f")
_LETTER = "À-ÖØ-öø-ÿŒœŠšŽžŸ"
# What other code pages look like when they are read as Windows-1252.
_GARBLED = re.compile(
    rf"[{_LETTER}]{{4}}"  # Cyrillic, Greek, Hebrew
    r"|[^\x00-\x7f\xa0«»“”…—–•·]{5}"  # East Asian
    rf"|[a-z{_LETTER}][¡-©¬¯±³¶\xb8¹¼-¿ƒ†‡‰\u02c6\u02dc\u201a][a-z]"  # a symbol inside a word
    r"|[a-z][À-ÖØ-ÞŒŠŽŸ]"  # a capital inside a word
)
_WESTERN_ALPHABETS = (
    "àâæçéèêëîïôœùûüÿ",  # French
    "äöüßé",  # German
    "áéíñóúü",  # Spanish
    "áàâãçéêíóôõúü",  # Portuguese
    "àçèéìíïòóùúü",  # Italian, Catalan
    "åäæéöø",  # Nordic
    "áæðéíóöøúýþ",  # Icelandic, Faroese
    "äöõüšž",  # Estonian, Finnish
    "áèéëïóöü",  # Dutch
)


def decode_text(data: bytes, name: str) -> str:
    """The text of `data`, with LF line ends and no byte-order mark. `name` is for errors."""
    return with_lf(decode_as_saved(data, name))


def decode_as_saved(data: bytes, name: str) -> str:
    """The same, with its own line ends."""
    text = _decode(data, name)
    if _is_binary(text):
        raise _not_text(name)
    return text.lstrip("\ufeff")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def with_gits_lines(text: str) -> str:
    """Git ends lines at LF alone, so a stray CR must not add one. With no LF, CR ends them."""
    if "\n" not in text:
        return with_lf(text)
    return re.sub("\r++\n", "\n", text).replace("\r", "\N{SYMBOL FOR CARRIAGE RETURN}")


def _decode(data: bytes, name: str) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            try:
                return data.decode(encoding)
            except UnicodeDecodeError as error:
                raise _damaged(name, encoding, error) from None
    if b"\0" in data:
        return _unmarked_utf16(data, name)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        if _is_binary(data.decode("latin-1")):
            raise _not_text(name) from None
        if _is_mostly_utf8(data):
            raise _damaged(name, "UTF-8", error) from None
    return _windows_1252(data, name)


def _is_binary(text: str) -> bool:
    return "\0" in text or len(_CONTROL.findall(text)) > max(1, len(text) // 20)


def _unmarked_utf16(data: bytes, name: str) -> str:
    """Almost any bytes decode as UTF-16, so the reading has to look like writing too."""
    if data.count(0) < len(data) / 4 and _is_plain_utf8(data.replace(b"\0", b"")):
        raise _not_text(name)  # ordinary text with some NULs, which UTF-16 would turn into Chinese
    readings = []
    for encoding in ("utf-16-le", "utf-16-be"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        spaces = sum(map(text.count, " \r\n"))
        plain = len(text.encode("ascii", "ignore"))
        # Emoji newer than this Python's tables count as unassigned, so only the first plane counts.
        odd = any(c <= "\uffff" and unicodedata.category(c) in ("Cn", "Co") for c in set(text))
        if (spaces or plain * 2 >= len(text)) and not odd and not _CONTROL.search(text):
            readings.append((spaces, plain, text))
    if not readings:
        raise _not_text(name)
    return max(readings)[-1]


def _is_plain_utf8(data: bytes) -> bool:
    text = data.decode(errors="replace")
    return "\ufffd" not in text and not _CONTROL.search(text)


def _is_mostly_utf8(data: bytes) -> bool:
    valid = data.decode(errors="ignore")
    accented = len(valid) - len(valid.encode("ascii", "ignore"))
    stray = len(data) - len(valid.encode())
    return accented >= stray or _TYPICAL_UTF8.search(data) is not None


def _windows_1252(data: bytes, name: str) -> str:
    text = data.decode("cp1252", "replace")
    if "\ufffd" in text or _GARBLED.search(text) or not _has_western_accents(text):
        raise CouncilError(
            "BAD_INPUT",
            f"{name} is not in UTF-8, UTF-16 or Windows-1252, and a guess could garble it.",
            _RESAVE,
        )
    return text


def _has_western_accents(text: str) -> bool:
    """Czech or Turkish read as Windows-1252 is dense with accents that no one language has."""
    accents = re.findall(f"[{_LETTER}]", text.lower())
    if len(accents) < max(8, len(text) // 25):
        return True
    best = max(sum(letter in alphabet for letter in accents) for alphabet in _WESTERN_ALPHABETS)
    return best >= 0.9 * len(accents)


def _not_text(name: str) -> CouncilError:
    return CouncilError(
        "BAD_INPUT", f"{name} holds binary data, not text.", "Export it as plain text in UTF-8."
    )


def _damaged(name: str, encoding: str, error: UnicodeDecodeError) -> CouncilError:
    before = error.object[: error.start].decode(encoding, "replace")
    line = before.count("\n") + 1
    return CouncilError(
        "BAD_INPUT",
        f"{name} has bytes on line {line} that are not valid {encoding}.",
        f"Correct that line. {_RESAVE}",
    )
