"""Names a text by its content."""

import hashlib

from council.schemas.base import TextHash


def text_hash(text: str) -> TextHash:
    return hashlib.sha256(text.encode()).hexdigest()
