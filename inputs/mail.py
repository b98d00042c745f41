"""Mail as a program saves it, in quoted-printable, base64 or several forms, as its plain text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email import errors, message_from_bytes, policy
from email.headerregistry import HeaderRegistry
from email.message import Message
from email.parser import BytesHeaderParser
from typing import cast

from council.inputs.decoding import Decoder
from council.schemas.errors import CouncilError

_SEPARATOR = re.compile(rb"^(?=From \S+ +\w{3} \w{3} [ \d]\d [^\n]*\d{4}\n[\w-]+:)", re.MULTILINE)
_GITS_SEPARATOR = re.compile(rb"From [0-9a-f]{40,64} ")
_ENCODING = "content-transfer-encoding"
_SAVE_AGAIN = "Save it again, or save its text or its attachments as files."
# Every header as plain words, since the parser of addresses raises on some that people write.
_POLICY = policy.default.clone(header_factory=HeaderRegistry(use_default_map=False))


def decode_mail(text: str, name: str, decoder: Decoder) -> tuple[str, list[str]] | None:
    """Each message as its plain text, and the parts that this lacks. None if all are plain."""
    try:
        return _decode(text, name, decoder)
    except (ValueError, TypeError, RecursionError):  # the library's, on headers that are malformed
        raise CouncilError("BAD_INPUT", f"{name} is a damaged mail.", _SAVE_AGAIN) from None


def _decode(text: str, name: str, decoder: Decoder) -> tuple[str, list[str]] | None:
    pieces: list[str] = []
    reader, is_plain = _Reader(name, decoder), True
    for saved in filter(None, _messages(text.replace("\r\n", "\n").encode())):
        message = message_from_bytes(saved, policy=_POLICY)
        is_mail = "From" in message or "Subject" in message  # and no list of headers, as in YAML
        if is_mail and any(_is_encoded(part) or _has_plain_form(part) for part in message.walk()):
            is_plain = False
            pieces += [f"{line}\n" for line in filter(None, [message.get_unixfrom()])]
            pieces += reader.lines(message)
        else:
            pieces.append(saved.decode())
            reader.has_text = True
    if reader.missing and not reader.has_text:
        raise CouncilError(
            "BAD_INPUT", f"{name} is a mail with no text that can be read.", _SAVE_AGAIN
        )
    return None if is_plain else ("".join(pieces), list(dict.fromkeys(reader.missing)))


def _messages(data: bytes) -> Iterator[bytes]:
    """A patch that is attached or pasted opens with the line that parts an mbox's messages."""
    held: list[bytes] = []
    end, may_hold_patch = b"", False
    for piece in _SEPARATOR.split(data):
        is_gits = _GITS_SEPARATOR.match(piece)
        if not (is_gits and may_hold_patch):
            yield b"".join(held)
            head, held = BytesHeaderParser(policy=_POLICY).parsebytes(piece), []
            end = f"--{boundary}--".encode() if (boundary := head.get_boundary()) else b""
            may_hold_patch = bool(end) or (_encoding(head) == "quoted-printable" and not is_gits)
        held.append(piece)
        may_hold_patch &= not (end and end in piece)
    yield b"".join(held)


@dataclass
class _Reader:
    name: str
    decoder: Decoder
    missing: list[str] = field(default_factory=list)
    has_text: bool = False

    def lines(self, part: Message, *, has_plain_form: bool = False) -> Iterator[str]:
        file, kind = part.get_filename(), part.get_content_type()
        if has_plain_form and kind == "text/html" and not file:
            self.missing.append("its copy in HTML")  # from which --exclude could take no patch
            return
        yield from (f"{key}: {value}\n" for key, value in part.items() if key.lower() != _ENCODING)
        yield "\n"
        what = f"the attachment {file}" if file else f"a part of type {kind}"
        # Of an attached mail that is itself encoded, the library parses the encoded form.
        is_parsed = part.is_multipart() and not (kind.startswith("message/") and _is_encoded(part))
        children = cast(list[Message], part.get_payload()) if is_parsed else []
        yield _around(part.preamble)
        for child in children:
            yield from self.lines(child, has_plain_form=has_plain_form or _has_plain_form(part))
        text = "" if children else self._text(part)
        yield text.removesuffix("\n") + "\n" if text else ""
        yield _around(part.epilogue)
        self.has_text |= bool(text and text.strip())
        if text is None or part.defects:
            self.missing.append(what if text is None else f"any damaged part of {what}")

    def _text(self, part: Message) -> str | None:
        data = part.get_payload(decode=True)
        # The library gives base64 that it cannot decode back as it is.
        is_raw = any(isinstance(each, errors.InvalidBase64LengthDefect) for each in part.defects)
        if is_raw or not isinstance(data, bytes):
            return None
        try:
            if _is_encoded(part) and (charset := part.get_content_charset()):
                data = data.decode(charset).encode()
            return self.decoder.decode(data, self.name)
        except (CouncilError, LookupError, ValueError):
            return None


def _around(text: str | None) -> str:
    return f"{text.encode(errors='surrogateescape').decode()}\n" if text else ""


def _has_plain_form(part: Message) -> bool:
    if not (part.is_multipart() and part.get_content_subtype() == "alternative"):
        return False
    forms = cast(list[Message], part.get_payload())
    return any(x.get_content_type() == "text/plain" and str(x.get_payload()).strip() for x in forms)


def _encoding(part: Message) -> str:
    return str(part[_ENCODING]).strip().lower()


def _is_encoded(part: Message) -> bool:
    return _encoding(part) in ("quoted-printable", "base64")
