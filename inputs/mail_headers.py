"""The headers by which an encoded mail is known, without the cost of loading a parser of mail."""

import re

MAIL_HEADER = re.compile(r"[a-z]\w*+-[\w.-]*+|from|to|b?cc|date|subject|received|sender", re.I)
ENCODING = re.compile(r"""(?>[\s"']|\([^()]*+\))*+(quoted[- ]printable|base64)""", re.I)
ENCODED = re.compile(rf"(?im)^Content-Transfer-Encoding *:{ENCODING.pattern}")
_SEVERAL_FORMS = re.compile(r"(?im)^Content-Type:\s*+multipart/alt")
# Any other header too, but not the time or the level that opens a log's line.
_OPENING = re.compile(rf"\s*+(?:From .*\n)?(?:(?i:{MAIL_HEADER.pattern}):|[A-Za-z][a-z]\w*+:[ \t])")
_MAY_BE_EMPTY = (
    f"{MAIL_HEADER.pattern}|status|keywords|references|comments|organization|importance|priority"
)
_LABEL = re.compile(rf"(?i)\s*+(?:received|(?!(?:{_MAY_BE_EMPTY}):)\w++):[ \t\r]*+\n\S")


def may_be_encoded_mail(text: str, name: str) -> bool:
    if name.lower().endswith((".yaml", ".yml")):  # whose keys can be a mail's very headers
        return False
    if _LABEL.match(text) and not name.lower().endswith((".eml", ".mbox")):  # above a quoted mail
        return False
    return bool(_OPENING.match(text) and (ENCODED.search(text) or _SEVERAL_FORMS.search(text)))
