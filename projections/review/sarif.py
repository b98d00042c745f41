"""A verdict as SARIF 2.1.0."""

import json
import re
from importlib.metadata import version
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import quote

from council.projections.reports.notices import Notice
from council.projections.reports.points import IsFile, Place, Point, level_of, points
from council.projections.reports.review_notices import notices
from council.rules.places.place import show_place
from council.rules.text.printable import printable
from council.schemas.scales import SEVERITIES
from council.schemas.verdict import Verdict

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_NOTICE_LEVELS = {"alarm": "error", "loss": "error", "caution": "warning", "note": "note"}
_RULES = [*SEVERITIES, "other"]


def render_sarif(verdict: Verdict, is_file: IsFile) -> str:
    found, told = points(verdict, is_file), notices(verdict)
    ended = verdict.run is None or verdict.run.status == "complete"
    # Code scanning refuses a whole file for one result with no location.
    unplaced = [{"level": p.level, "message": _said(p)} for p in found if not p.places]
    run = {
        "tool": {
            "driver": {
                "name": "durable-council",
                "version": version("durable-council"),
                "rules": [_rule(name) for name in _RULES],
            }
        },
        "invocations": [
            {
                "executionSuccessful": ended and all(notice.level != "loss" for notice in told),
                "toolExecutionNotifications": [*map(_notification, told), *unplaced],
            }
        ],
        "results": [_result(point, place) for point in found for place in point.places],
        "properties": {"runId": verdict.run_id, "verdict": verdict.overall_verdict},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str) -> dict[str, Any]:
    about = f"A finding that a council of language models rated {name}."
    return {
        "id": f"council/{name}",
        "shortDescription": {"text": f"Council finding: {name}"},
        "fullDescription": {"text": about},
        "help": {"text": f"{about} The run's report has the votes and their reasons."},
        "defaultConfiguration": {"level": level_of(name)},
    }


def _result(point: Point, place: Place) -> dict[str, Any]:
    region = {"startLine": place.line, "endLine": place.end_line}
    return {
        "ruleId": f"council/{point.rule}",
        "ruleIndex": _RULES.index(point.rule),
        "level": point.level,
        "message": _said(point),
        "locations": [
            {"physicalLocation": {"artifactLocation": {"uri": _uri(place.file)}, "region": region}}
        ],
        "properties": {
            "id": point.finding.id,
            "tier": point.finding.tier,
            "mustFix": point.must_fix,
        },
    }


def _notification(notice: Notice) -> dict[str, Any]:
    parts = (f"{notice.label}:", notice.what, notice.why, notice.effect, notice.remedy)
    return {
        "level": _NOTICE_LEVELS[notice.level],
        "message": _message(" ".join(filter(None, parts))),
    }


def _said(point: Point) -> dict[str, str]:
    place = None if point.places else show_place(point.finding.grounding)
    where = f", at {place}" if place else ""
    return _message(f"{point.text}\n\n{point.finding.id}: {point.label}{where}".strip())


def _message(text: str) -> dict[str, str]:
    """Even in plain text, SARIF reads brackets as links and braces as placeholders."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}


def _uri(file: str) -> str:
    for path in (PurePosixPath(file), PureWindowsPath(file)):
        if path.is_absolute():
            return "file:///" + quote(path.as_posix().lstrip("/"), safe="/:")
    return quote(file)
