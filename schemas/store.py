"""What `council store` prints."""

from typing import Literal

from council.schemas.base import Document, Model


class StoreConverted(Document):
    type: Literal["council-store-converted"] = "council-store-converted"
    store_id: str
    changed: bool
    """False if it had that key already."""
    generation: int
    """How many keys it has had."""
    notes: list[str]


class Damage(Model):
    what: str
    runs: list[str]


class StoreVerified(Document):
    type: Literal["council-store-verified"] = "council-store-verified"
    ok: bool
    store_id: str
    encrypted: bool
    events: int
    texts: int
    damage: list[Damage]
    notes: list[str]
