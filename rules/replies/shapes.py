"""A reply model's JSON Schema for one ask, and the fitting of loose JSON to it."""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from council.rules.replies.blocks import plain_key
from council.rules.text.printable import printable, some
from council.schemas.asks import Terms
from council.schemas.replies import NEEDS, TERMS, Reply

Schema = dict[str, Any]
_BOUNDS = ("minLength", "minItems", "maxItems")


def shape_of(reply: type[Reply], terms: Terms, *, bounded: bool = True) -> Schema:
    """A strict-mode schema: every field required, optional ones nullable, terms as enums.

    Hosted providers refuse bounds. Small local models need them, or they repeat until the cap.
    Callers share the result, and must not change it.
    """
    return _shape(reply, tuple((name, *offered) for name, offered in terms.items()), bounded)


@lru_cache(maxsize=32)  # reading one reply needs it twice, and a wave's replies often share it
def _shape(reply: type[Reply], listed: tuple[tuple[str, ...], ...], bounded: bool) -> Schema:
    root, terms = _model_schema(reply), {name: offered for name, *offered in listed}

    def build(node: Schema, path: str) -> Schema | None:
        """None for a node that needs a term where this ask has none to offer."""
        if NEEDS in node and not terms.get(node[NEEDS]):
            return None
        if "$ref" in node:
            return build(root["$defs"][node["$ref"].rpartition("/")[2]], path)
        if "anyOf" in node:
            choices = [built for choice in node["anyOf"] if (built := build(choice, path))]
            return {"anyOf": choices} if any(c["type"] != "null" for c in choices) else None
        if "type" not in node or (node["type"] == "object" and "properties" not in node):
            raise TypeError(f"{path} is of open shape, as a dict is; use a list of models")
        shape = {key: node[key] for key in ("type", "enum", *_BOUNDS) if key in node}
        if TERMS in node:
            if not terms.get(node[TERMS]):
                return None
            shape["enum"] = terms[node[TERMS]]
        elif node["type"] == "array":
            if not (items := build(node["items"], path)):
                return None
            shape["items"] = items
            if offered := _identities(items):
                shape["maxItems"] = len(offered)
        elif node["type"] == "object":
            fields = {name: build(of, f"{path}.{name}") for name, of in node["properties"].items()}
            if "id" in fields and not fields["id"]:
                return None
            shape["properties"] = {name: value for name, value in fields.items() if value}
            shape |= {"required": list(shape["properties"]), "additionalProperties": False}
        return {key: value for key, value in shape.items() if bounded or key not in _BOUNDS}

    return build(root, reply.__name__) or {}


@cache
def _model_schema(reply: type[Reply]) -> Schema:
    return reply.model_json_schema()


def _identities(shape: Schema) -> list[str]:
    """The terms that tell one item of a list from another, if it has such."""
    shape = shape["anyOf"][0] if "anyOf" in shape else shape
    return list(shape.get("properties", {}).get("id", shape).get("enum", []))


@dataclass
class Fitting:
    """Forgives the slips that need no paid repair, and notes those that do."""

    errors: list[str] = field(default_factory=list)
    ignored: int = 0
    """List items that named a label or id which was never offered."""

    def fit(self, value: Any, shape: Schema, path: str) -> Any:
        if "anyOf" in shape:
            return self._fit_choice(value, shape["anyOf"], path)
        if "enum" in shape:
            found = match_term(value, shape["enum"])
            if found is None:
                self.errors.append(f"{path}: must be one of {some(shape['enum'], 8)}")
            return found
        if shape["type"] == "object" and isinstance(value, dict):
            given = {plain_key(key): item for key, item in value.items() if item is not None}
            return {
                name: self.fit(given[key], inner, f"{path}.{name}".lstrip("."))
                for name, inner in shape["properties"].items()
                if (key := plain_key(name)) in given
            }
        if shape["type"] == "array" and isinstance(value, list):
            return self._fit_items(value, shape["items"], path)
        if shape["type"] == "string" and isinstance(value, str | int | float):
            return printable(str(value)).strip()
        return value  # pydantic names what is wrong with it

    def _fit_choice(self, value: Any, choices: list[Schema], path: str) -> Any:
        kind = "array" if isinstance(value, list) else choices[0]["type"]
        shape = next((choice for choice in choices if choice["type"] == kind), choices[0])
        if choices[-1]["type"] == "null" and "enum" in shape:
            return match_term(value, shape["enum"])
        return self.fit(value, shape, path)

    def _fit_items(self, items: list[Any], shape: Schema, path: str) -> list[Any]:
        offered = _identities(shape)
        kept = []
        for index, item in enumerate(items):
            name = item
            if isinstance(item, dict):
                name = next((v for k, v in item.items() if plain_key(k) == "id"), None)
            if offered and isinstance(name, str) and match_term(name, offered) is None:
                self.ignored += 1
            else:
                kept.append(self.fit(item, shape, f"{path}[{index}]"))
        return kept


def match_term(value: Any, terms: list[str]) -> str | None:
    """Letter case and decoration do not matter, and `Review A` may be given as `A`."""
    return _spellings(tuple(terms)).get(plain_key(value)) if isinstance(value, str) else None


@lru_cache(maxsize=16)
def _spellings(terms: tuple[str, ...]) -> dict[str, str]:
    short = {plain_key(re.sub(r"^\w+ (?=[A-Z]$)", "", term)): term for term in terms}
    return short | {plain_key(term): term for term in terms}
