"""The strict check of a findings block, by amicus's rules. A live run is more forgiving."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import orjson

from council.rules.text.printable import one_line
from council.schemas.limits import MAX_JSON_DEPTH
from council.schemas.scales import SEVERITIES
from council.schemas.validation import FindingsError, FindingsErrorCode, Validation

_OPENER = re.compile(r"```json[^\S\n]*+\n")
_FENCE = re.compile(r"(?=```)")
_LINE_FENCE = re.compile(r"^[ \t]*+(?=```)", re.MULTILINE)


def validate_findings(text: str) -> Validation:
    errors: list[tuple[FindingsErrorCode, str]]
    block = _last_block(text)
    if isinstance(block, FindingsError):
        return Validation(ok=False, findings=[], errors=[block])
    data = block[0] if isinstance(block[0], dict) else {}
    findings = data.get("findings")
    if not isinstance(findings, list):
        errors = [("EMPTY_FINDINGS", "findings is missing or is not a list")]
    elif not findings and not _is_text(data.get("overall")):
        errors = [("EMPTY_FINDINGS", "findings is empty, and overall does not say why")]
    else:
        errors = list(_faults(findings))
    return Validation(
        ok=not errors,
        findings=[] if errors else data["findings"],
        errors=[FindingsError(code=code, detail=detail) for code, detail in errors],
    )


def _last_block(text: str) -> tuple[Any] | FindingsError:
    """Each opener has two bodies: up to the next fence that begins a line, and up to any fence."""
    data = text.encode(errors="replace")
    as_bytes, view = data.decode("latin-1"), memoryview(data)  # offsets agree, and slices are free
    closers = [[m.end() for m in fence.finditer(as_bytes)] for fence in (_LINE_FENCE, _FENCE)]
    openers, failure = list(_OPENER.finditer(as_bytes))[::-1], None
    for opener, later in zip(openers, [None, *openers], strict=False):
        for ends in closers:
            if (at := bisect_left(ends, opener.end())) == len(ends):
                continue
            # Valid JSON cannot hold another opener, whose line break would end a string. Skipping
            # such bodies keeps this linear.
            if failure and later and later.end() <= ends[at]:
                continue
            try:
                value = orjson.loads(view[opener.end() : ends[at]])
            except orjson.JSONDecodeError as error:
                failure = failure or f"the block is not valid JSON: {error}"
                continue
            if _depth(value) > MAX_JSON_DEPTH:
                return _unparseable(f"the block is nested more than {MAX_JSON_DEPTH} deep")
            is_empty = not value and not isinstance(value, list | dict)
            return _unparseable("the block holds no object") if is_empty else (value,)
    if failure:
        return _unparseable(failure)
    return FindingsError(code="NO_FENCED_BLOCK", detail="there is no closed ```json block")


def _unparseable(detail: str) -> FindingsError:
    return FindingsError(code="NOT_PARSEABLE", detail=detail)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
    return depth


def _faults(findings: list[Any]) -> Iterator[tuple[FindingsErrorCode, str]]:
    seen = set()
    for position, given in enumerate(findings, 1):
        finding, path = given if isinstance(given, dict) else {}, f"findings[{position - 1}]"
        number = finding.get("id")
        shown = orjson.dumps(number).decode()
        if shown in seen:
            yield "DUPLICATE_ID", f"{path}.id: {one_line(shown, 40)} was used before"
        seen.add(shown)
        if isinstance(number, bool) or number != position:
            yield "NON_SEQUENTIAL_ID", f"{path}.id: must be {position}, not {one_line(shown, 40)}"
        if finding.get("severity") not in SEVERITIES:
            yield "BAD_SEVERITY", f"{path}.severity: must be one of {', '.join(SEVERITIES)}"
        for name in ("claim", "location", "rationale"):
            if not _is_text(finding.get(name)):
                yield "MISSING_FIELD", f"{path}.{name}: must be a string that is not blank"


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())
