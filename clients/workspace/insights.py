"""Reviewer reliability and spend."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta

from council.clients.api import offline
from council.clients.api.council import Council
from council.clients.workspace.rendering import Screen
from council.schemas.usage import Spend

_PERIODS = {"7": 7, "30": 30, "90": 90}
_REVIEWS = 1000


async def insights(council: Council, query: Mapping[str, str]) -> Screen:
    period = _PERIODS.get(query.get("days", ""), 30)
    today = datetime.now(UTC).date()
    days = [today - timedelta(days=back) for back in reversed(range(period))]
    since = datetime.combine(days[0], time(), UTC)
    report = await council.spend(since=since, group_by="day")
    stats = await asyncio.to_thread(offline.stats, council.session.store, _REVIEWS)
    spent = {group.key: group for group in report.groups}
    context = {
        "periods": _PERIODS.values(),
        "period": period,
        "total": report.total,
        "days": [(day, spent.get(day.isoformat(), Spend())) for day in days],
        "models": [(spend.model, spend) for spend in report.by_model],
        "reviewers": stats.models,
        "reviews": _REVIEWS,
    }
    return Screen("insights.html", "Insights", {}, context)
