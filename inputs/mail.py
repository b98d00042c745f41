"""A patch as a mail program saves it, in quoted-printable or base64."""

import re
from email import message_from_bytes, policy
from email.message import Message

from council.inputs.decoding import Decoder
from council.schemas.errors import CouncilError

_SEPARATOR = re.compile(rb"^(From \S+ +\w{3} \w{3} [ \d]\d [^\n]*\d{4}\n)(?=[\w-]+:)", re.MULTILINE)


def decode_mail(text: str, name: str, decoder: Decoder) -> tuple[str, list[str]]:
    """Each encoded message as its plain text, and the parts that are not text."""
    pieces, missing = [], []
    for piece in _SEPARATOR.split(text.replace("\r\n", "\n").encode()):
        message = message_from_bytes(piece, policy=policy.default)
        parts = [part for part in message.walk() if not part.is_multipart()]
        if not any(map(_is_encoded, parts)):
            pieces.append(piece.decode())
            continue
        pieces += [f"{key}: {message[key]}\n" for key in ("From", "Subject") if key in message]
        for part in parts:
            try:
                pieces.append(f"\n{_text(part, name, decoder)}")
            except (CouncilError, LookupError, UnicodeError):
                missing.append(f"the attachment {part.get_filename() or part.get_content_type()}")
    return "".join(pieces), missing


def _is_encoded(part: Message) -> bool:
    return str(part["Content-Transfer-Encoding"]).strip().lower() in ("quoted-printable", "base64")


def _text(part: Message, name: str, decoder: Decoder) -> str:
    data = part.get_payload(decode=True)
    assert isinstance(data, bytes)
    if _is_encoded(part) and (charset := part.get_content_charset()):
        data = data.decode(charset).encode()
    return decoder.decode(data, name)
