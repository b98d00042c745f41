"""The cipher of an encrypted store, and the keyring that the user's key locks.

    user's key ──▶ keyring ──▶ a key for names, which never changes
                           └─▶ a key for values in each generation

Rotation seals the store anew under the next generation. The earlier ones stay in the keyring,
because Temporal's histories cannot be rewritten.
"""

import hmac
import os
from base64 import b64decode, b64encode, urlsafe_b64decode, urlsafe_b64encode
from functools import lru_cache
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV

from council.store.cipher import KEY_BYTES, SEALED, Cipher, Damaged

_NAME_KEY_BYTES = 3 * KEY_BYTES  # AES-SIV takes two, and event names one
_GENERATION_BYTES = 4
_NONCE_BYTES = 12
_HEAD_BYTES = _GENERATION_BYTES + _NONCE_BYTES
_PART_BYTES = 9
_KEYRING = "keyring"


class Encryption(Cipher):
    """AES-256-GCM for values, AES-SIV for names, and HMAC-SHA-256 for the parts of an id."""

    def __init__(self, keyring: bytes) -> None:
        self._keyring = keyring
        self._names = AESSIV(keyring[: 2 * KEY_BYTES])
        self._id_key = keyring[2 * KEY_BYTES : _NAME_KEY_BYTES]
        starts = range(_NAME_KEY_BYTES, len(keyring), KEY_BYTES)
        self._values = [AESGCM(keyring[start : start + KEY_BYTES]) for start in starts]
        self._part_name = lru_cache(4096)(self._name_part)
        self.generation = len(self._values)

    @classmethod
    def after(cls, earlier: Cipher) -> Self:
        """With a new key for values."""
        kept = earlier._keyring if isinstance(earlier, Encryption) else os.urandom(_NAME_KEY_BYTES)
        return cls(kept + os.urandom(KEY_BYTES))

    @classmethod
    def derived(cls, key: bytes, purpose: str) -> Self:
        """For what is kept outside a store, and so has no keyring."""
        labels = (f"council {purpose} {number}".encode() for number in range(4))
        return cls(b"".join(hmac.digest(key, label, "sha256") for label in labels))

    @classmethod
    def unlocked(cls, locked: bytes, key: bytes) -> Self:
        return cls(cls.derived(key, _KEYRING).open(locked, _KEYRING))

    def locked(self, key: bytes) -> bytes:
        return self.derived(key, _KEYRING).seal(self._keyring, _KEYRING)

    def seal(self, data: bytes, place: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = self._values[-1].encrypt(nonce, data, place.encode())
        return self.generation.to_bytes(_GENERATION_BYTES) + nonce + sealed

    def is_outdated_for(self, data: bytes) -> bool:
        return int.from_bytes(data[:_GENERATION_BYTES]) > self.generation

    def open(self, data: bytes, place: str) -> bytes:
        generation = int.from_bytes(data[:_GENERATION_BYTES])
        if not 0 < generation <= self.generation:
            raise Damaged
        nonce, sealed = data[_GENERATION_BYTES:_HEAD_BYTES], data[_HEAD_BYTES:]
        try:
            return self._values[generation - 1].decrypt(nonce, sealed, place.encode())
        except (InvalidTag, ValueError):
            raise Damaged from None

    def seal_text(self, text: str, place: str) -> str:
        return SEALED + b64encode(self.seal(text.encode(), place)).decode()

    def open_text(self, text: str, place: str) -> str:
        try:
            data = b64decode(text[len(SEALED) :])
        except ValueError:
            raise Damaged from None
        return self.open(data, place).decode()

    def event_name(self, event_id: str) -> str:
        return ":".join(map(self._part_name, event_id.split(":")))

    def name_of(self, value: str) -> str:
        return urlsafe_b64encode(self._names.encrypt(value.encode(), None)).decode()

    def value_of(self, name: str) -> str:
        try:
            return self._names.decrypt(urlsafe_b64decode(name), None).decode()
        except (InvalidTag, ValueError):
            raise Damaged from None

    def _name_part(self, part: str) -> str:
        digest = hmac.digest(self._id_key, part.encode(), "sha256")
        return part and urlsafe_b64encode(digest[:_PART_BYTES]).decode()
