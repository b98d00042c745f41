"""The base of every model, and the few types that all of them share."""

import operator
from functools import partial
from typing import Annotated, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

T = TypeVar("T")

Omitted: TypeAlias = Annotated[T | None, Field(exclude_if=partial(operator.is_, None))]
"""An optional field that is left out of the JSON, rather than written as null."""

Sparse: TypeAlias = Annotated[T, Field(exclude_if=operator.not_)]
"""A field that is left out of the JSON while it is empty or false."""

TextHash: TypeAlias = str
"""The SHA-256 of a text in the store. Texts travel by hash, so that history holds no prose."""


class Model(BaseModel):
    """Immutable; snake_case in Python and camelCase in JSON."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
        defer_build=True,  # a command builds only the models that it uses
    )


class Document(Model):
    """A top-level JSON document. Each subclass adds a `type` literal."""

    schema_version: Literal[2] = 2


class Section(BaseModel):
    """A table of a TOML file that a person writes, where an unknown key is a misspelt one."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
