"""Mail as a program saves it, in quoted-printable, base64 or several forms, as its plain text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email import errors, message_from_bytes, policy
from email.headerregistry import HeaderRegistry
from email.message import Message
from email.parser import BytesHeaderParser
from typing import cast

from council.inputs.decoding import Decoder
from council.inputs.mail_headers import ENCODED, ENCODING, MAIL_HEADER
from council.rules.secrets.credentials import find_tokens
from council.schemas.errors import CouncilError

_SEPARATOR = re.compile(rb"^(?=From \S+ +\w{3} \w{3} [ \d]\d [^\n]*\d{4}\n[\w-]+:)", re.MULTILINE)
_GITS_SEPARATOR = re.compile(rb"From [0-9a-f]{40,64} ")
_CLOSING = re.compile(rb"^--(.+)--[ \t]*$", re.MULTILINE)
_SIGN = re.compile(rb"(?P<quoted>=3[Dd])|[\x80-\xff]|=(?![0-9A-F]{2}|\n|\Z)")
_MAILS_HEAD = re.compile(r"(?im)^(?:From[: ]|Subject:|Content-Type:)")
_SENT = re.compile(r"(?im)^(?:From|Subject|Received):")
_IN_PARTS = re.compile(r"(?im)^Content-Type:\s*+multipart/")
_FOOTER = re.compile(r"^(?:--|__)", re.MULTILINE)
_TRANSFER = "content-transfer-encoding"
_SAVE_AGAIN = "Save it again, or save its text or its attachments as files."
# Every header as plain words, since the parser of addresses raises on some that people write.
_PLAIN_WORDS = HeaderRegistry(use_default_map=False)[""]


def _header(name: str, value: str) -> str:
    """The library decodes a body only if its encoding is the bare word."""
    found = ENCODING.match(value.lower()) if name.lower() == _TRANSFER else None
    return _PLAIN_WORDS(name, found[1].replace(" ", "-") if found else value)


_POLICY = policy.default.clone(header_factory=_header)


def decode_mail(text: str, name: str, decoder: Decoder) -> tuple[str, list[str]] | None:
    """Each message as its plain text, and the parts that this lacks. None if all are plain."""
    if not _MAILS_HEAD.search(_head(text)):  # such as a report that quotes a mail further down
        return None
    reader = _Reader(name, decoder)
    try:
        plain = reader.mails(text)
    except (ValueError, TypeError, RecursionError):  # the library's, on headers that are malformed
        raise CouncilError("BAD_INPUT", f"{name} is a damaged mail.", _SAVE_AGAIN) from None
    if reader.missing and not reader.has_text:
        message = f"{name} is a mail with no text that can be read."
        raise CouncilError("BAD_INPUT", message, _SAVE_AGAIN)
    return None if plain is None else (plain, list(dict.fromkeys(reader.missing)))


def _head(text: str) -> str:
    return text.lstrip().replace("\r\n", "\n").partition("\n\n")[0]


def _messages(data: bytes) -> Iterator[bytes]:
    """A patch or mail that is attached or pasted opens with the line that parts an mbox's mails."""
    last_ends = {found[1]: found.start() for found in _CLOSING.finditer(data)}
    held: list[bytes] = []
    at, boundary, is_quoted, is_broken = 0, b"", False, False
    for piece in _SEPARATOR.split(data):
        is_gits = _GITS_SEPARATOR.match(piece)
        is_attached = boundary and (is_gits or last_ends.get(boundary, 0) > at)
        is_pasted = is_gits and (is_broken or (is_quoted and _looks_quoted(piece)))
        if not (is_attached or is_pasted):
            yield b"".join(held)
            head, held = BytesHeaderParser(policy=_POLICY).parsebytes(piece.lstrip()), []
            boundary = head.get_boundary("").encode()
            is_quoted = head[_TRANSFER] == "quoted-printable" and not is_gits
            is_broken = _hides_encoding(head)
        held.append(piece)
        at += len(piece)
        boundary = b"" if boundary in _CLOSING.findall(piece) else boundary
    yield b"".join(held)


def _looks_quoted(piece: bytes) -> bool:
    """By the first sign either way, since a list adds its footer in plain."""
    sign = _SIGN.search(piece.partition(b"\n____")[0])  # not _FOOTER: a patch has lines of --
    return not sign or bool(sign["quoted"])


@dataclass
class _Reader:
    name: str
    decoder: Decoder
    missing: list[str] = field(default_factory=list)
    has_text: bool = False

    def mails(self, text: str) -> str | None:
        """None if no mail in it needs decoding."""
        pieces: list[str] = []
        is_plain = True
        for saved in filter(None, _messages(text.replace("\r\n", "\n").encode())):
            message = message_from_bytes(saved.lstrip(), policy=_POLICY)
            if _needs_decoding(message, saved):
                is_plain = False
                if envelope := message.get_unixfrom():
                    pieces.append(f"{envelope}\n")
                pieces += self._lines(_with_footer_apart(message))
                if _hides_encoding(message) and _SEPARATOR.search(saved, 1):
                    self.missing.append("the patches in or after a damaged mail")
            else:
                pieces.append(saved.decode())
                self.has_text |= bool(saved.strip())
        return None if is_plain else "".join(pieces)

    def _lines(self, part: Message, *, without_html: bool = False) -> Iterator[str]:
        file, kind = part.get_filename(), part.get_content_type()
        if without_html and kind == "text/html" and not file:
            self.missing.append("its copy in HTML")
            return
        undone = _TRANSFER if _is_encoded(part) else None
        yield from (f"{key}: {value}\n" for key, value in part.items() if key.lower() != undone)
        yield "\n"
        what = f"the attachment {file}" if file else f"a part of type {kind}"
        # Of an attached mail that is itself encoded, the library parses the encoded form.
        is_parsed = part.is_multipart() and not (kind.startswith("message/") and _is_encoded(part))
        children = cast(list[Message], part.get_payload()) if is_parsed else []
        without_html = without_html or _has_unsafe_copy(part)
        yield _around(part.preamble)
        for child in children:
            yield from self._lines(child, without_html=without_html)
        if text := "" if children else self._text(part):
            yield (self.mails(text) or text).removesuffix("\n") + "\n"  # it may be a mail too
        yield _around(part.epilogue)
        if text is None or part.defects:
            self.missing.append(what if text is None else f"any damaged part of {what}")

    def _text(self, part: Message) -> str | None:
        data = part.get_payload(decode=True)
        # The library gives base64 that it cannot decode back as it is.
        is_raw = any(isinstance(each, errors.InvalidBase64LengthDefect) for each in part.defects)
        if is_raw or not isinstance(data, bytes) or _hides_encoding(part):
            return None
        if _is_encoded(part) and (charset := part.get_content_charset()):
            with suppress(LookupError, ValueError):  # a wrong label: it is read as any file is
                data = data.decode(charset).encode()
        try:
            return self.decoder.decode(data, self.name)
        except CouncilError:
            return None


def _needs_decoding(message: Message, saved: bytes) -> bool:
    if message.is_multipart():  # a part that is plain may be a mail that is not
        has_encoded = ENCODED.search(saved.decode())
        return bool(has_encoded) or any(map(_has_unsafe_copy, message.walk()))
    head = _head(saved.decode())
    if _is_encoded(message):  # a list of headers, as in YAML, is no mail
        return bool(_MAILS_HEAD.search(head) and message.get_payload())
    # Nor is a log or a report that quotes one.
    is_mail = any(map(MAIL_HEADER.fullmatch, message.keys())) and _SENT.search(head)
    is_meant = ENCODED.search(head) or _IN_PARTS.search(head)
    return bool(is_mail and is_meant and _hides_encoding(message))


def _hides_encoding(part: Message) -> bool:
    """Past a broken header or boundary, the library takes encoded parts for plain text."""
    is_broken = part.defects and not _is_encoded(part)
    return bool(is_broken and ENCODED.search(str(part.get_payload())))


def _with_footer_apart(message: Message) -> Message:
    """Mailing lists add theirs in plain, even below base64."""
    body = message.get_payload()
    if message[_TRANSFER] == "base64" and isinstance(body, str) and (at := _FOOTER.search(body)):
        message.set_payload(body[: at.start()])
        message.epilogue = body[at.start() :]
    return message


def _around(text: str | None) -> str:
    return f"{text.encode(errors='surrogateescape').decode()}\n" if text else ""


def _has_unsafe_copy(part: Message) -> bool:
    """In a text's other forms, tags hide a patch from --exclude, and a secret from the scan."""
    if not (part.is_multipart() and part.get_content_subtype() == "alternative"):
        return False
    plain = (x for x in cast(list[Message], part.get_payload()) if not x.is_multipart())
    texts = (x.get_payload(decode=True) for x in plain if x.get_content_type() == "text/plain")
    text = b"\n".join(cast(Iterator[bytes], texts)).decode(errors="replace")
    return "\n@@ -" in text or bool(find_tokens(text))


def _is_encoded(part: Message) -> bool:
    return part[_TRANSFER] in ("quoted-printable", "base64")
