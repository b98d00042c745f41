"""Reads JSON documents that users hand us: ours, amicus's, and ones edited by hand."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from council.inputs.material import name_of, read_text
from council.rules.replies.contract import json_path
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError

T = TypeVar("T")
MAX_DOCUMENT_BYTES = 256 * 2**20
_SHOWN_FAULTS = 4


def read_document(path: str | Path, kind: type[T], what: str) -> T:
    """`what` names the kind for a person, as in "a tally"."""
    return parse_document(read_text(path, MAX_DOCUMENT_BYTES), name_of(path), kind, what)


def parse_document(text: str, name: str, kind: type[T], what: str) -> T:
    if not text.strip():
        raise CouncilError("BAD_INPUT", f"{name} is empty.", f"Give {what}.")
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_no_number)
        # Through JSON again, which refuses the lone surrogates that could not be stored.
        return TypeAdapter(kind).validate_json(json.dumps(data))
    except ValidationError as error:
        faults = error.errors(include_input=False)
        found = data.get("type") if isinstance(data, dict) else None
        if any(fault["loc"] == ("type",) for fault in faults):
            detail = f"its type is {one_line(str(found), 40)}"
        else:
            shown = [f"{json_path(f['loc']) or 'the top level'}: {f['msg']}" for f in faults]
            more = len(shown) - _SHOWN_FAULTS
            detail = "; ".join(shown[:_SHOWN_FAULTS]) + (f"; and {more} more" if more > 0 else "")
        message = f"{name} is not {what}: {one_line(detail, 600)}."
    except (ValueError, RecursionError) as error:
        message = f"{name} is not valid JSON: {one_line(str(error), 200)}."
    raise CouncilError("BAD_INPUT", message, f"Correct it, or give {what}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if data.setdefault(key, value) != value:
            raise ValueError(f'the key "{key}" is given twice, with different values')
    return data


def _no_number(word: str) -> None:
    raise ValueError(f"{word} is not a number that JSON has; write null for one that is unknown")
