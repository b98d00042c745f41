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
from council.rules.review.fixes import fix_support, usable_fix
from council.rules.scoring.fingerprints import fingerprints
from council.rules.text.printable import printable
from council.schemas.scales import SEVERITIES
from council.schemas.tally import Fix
from council.schemas.verdict import Verdict

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_NOTICE_LEVELS = {"alarm": "error", "loss": "error", "caution": "warning", "note": "note"}
_RULES = [*SEVERITIES, "other"]


def render_sarif(verdict: Verdict, is_file: IsFile) -> str:
    found, told = points(verdict, is_file), notices(verdict)
    prints = fingerprints(verdict.findings)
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
        "results": [
            _result(point, place, prints[place.finding.id])
            for point in found
            for place in point.places
        ],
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


def _result(point: Point, place: Place, fingerprint: str) -> dict[str, Any]:
    region = {"startLine": place.line, "endLine": place.end_line}
    more: dict[str, Any] = {}
    if progress := point.finding.progress:
        more["baselineState"] = "new" if progress == "new" else "unchanged"
    if (fix := usable_fix(place.finding)) and fix_support(place.finding) >= 0:
        more["fixes"] = [_fix(fix)]
    return {
        "ruleId": f"council/{point.rule}",
        "ruleIndex": _RULES.index(point.rule),
        "level": point.level,
        "message": _said(point),
        "locations": [
            {"physicalLocation": {"artifactLocation": {"uri": _uri(place.file)}, "region": region}}
        ],
        # Code scanning reads only the second, and would otherwise hash the lines around.
        "partialFingerprints": {"council/v1": fingerprint, "primaryLocationLineHash": fingerprint},
        **more,
        "properties": {
            "id": point.finding.id,
            "tier": point.finding.tier,
            "mustFix": point.must_fix,
        },
    }


def _fix(fix: Fix) -> dict[str, Any]:
    """A region of lines alone ends before its last line's end."""
    replacement = {
        "deletedRegion": {"startLine": fix.line, "endLine": fix.line + len(fix.before) - 1},
        "insertedContent": {"text": "\n".join(fix.after)},
    }
    change = {"artifactLocation": {"uri": _uri(fix.file)}, "replacements": [replacement]}
    return {"artifactChanges": [change]}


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
