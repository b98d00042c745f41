"""What can be shown about a provider and its models."""

from datetime import datetime
from typing import Literal

from council.schemas.base import Document, Model, Omitted
from council.schemas.calls import Wire
from council.schemas.errors import Problem
from council.schemas.usage import Price


class ProviderInfo(Model):
    name: str
    url: str
    """Without credentials."""
    wire: Wire
    hosted: bool
    key_env: str | None
    key_set: bool
    signs_in_with: Omitted[str] = None
    """In place of a key: `key command`, or a cloud's library."""


class ModelInfo(Model):
    id: str
    context: int | None = None
    max_output: int | None = None
    price: Price | None = None
    created: Omitted[int] = None
    """When it was released, in seconds since 1970."""
    sees_pictures: Omitted[bool] = None


class Credit(Model):
    left: str
    """With its currency."""
    exhausted: bool


class Shelf(Model):
    """One provider's part of the catalogue."""

    provider: str
    url: str
    hosted: bool
    local: bool
    """On this machine or a private network."""
    discovered: bool
    """Found at its usual address, without having been added."""
    fetched_at: datetime | None
    problem: Problem | None
    """Why the list could not be had now. Any models are then from an earlier copy."""
    models: list[ModelInfo]


class ProviderList(Document):
    type: Literal["council-providers"] = "council-providers"
    providers: list[ProviderInfo]


class ProviderTest(Document):
    type: Literal["council-provider-test"] = "council-provider-test"
    provider: str
    models: list[ModelInfo]
