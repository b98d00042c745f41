"""The list of runs."""

from collections.abc import Mapping
from typing import Any, get_args
from urllib.parse import urlencode

from council.clients.api.council import Council
from council.clients.workspace.rendering import Screen, render
from council.rules.text.printable import one_line
from council.schemas.runs import RunStatus

_STEP = 50
_MOST = 1000
_STATUSES = get_args(RunStatus)


async def run_list(council: Council, root: str, query: Mapping[str, str]) -> Screen:
    given = {key: one_line(query.get(key, ""), 200) for key in ("search", "status", "tag")}
    filters: dict[str, Any] = {key: value for key, value in given.items() if value}
    limits = {str(limit): limit for limit in range(_STEP, _MOST + 1, _STEP)}
    limit = limits.get(query.get("limit", ""), _STEP)
    asked = {"tag_part" if key == "tag" else key: value for key, value in filters.items()}
    runs = await council.runs(limit + 1, **asked)
    body = render(
        "run_rows.html",
        root=root,
        runs=runs[:limit],
        filtered=bool(filters),
        is_cut=len(runs) > limit,
        more=urlencode(filters | {"limit": limit + _STEP}) if limit < _MOST else None,
    )
    return Screen("runs.html", "Runs", {"body": body}, {"given": given, "statuses": _STATUSES})
