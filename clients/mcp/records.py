"""The tools that look things up. None calls a model, or teaches the store anything."""

from datetime import UTC, datetime, timedelta
from importlib.resources import files

from pydantic import Field

from council.clients.mcp.tool import Tool, ToolCall
from council.schemas import mcp as results
from council.schemas.spend import GroupBy


class StatsTool(Tool):
    """Show how each model has done over past reviews."""

    NAME = "council_stats"

    async def work(self, call: ToolCall) -> results.StatsRows:
        stats = await call.council.stats()
        rows = call.remarks.fit(stats.models, "model", "`council stats` shows them all.")
        return results.StatsRows(models=rows)


class SpendTool(Tool):
    """Show what runs have cost, in US dollars. With unknown calls, an amount is only a floor."""

    NAME = "council_spend"

    days: float | None = Field(default=None, gt=0, le=36500)
    """Only the last so many."""
    group_by: GroupBy = "model"
    model: str | None = None
    """Only models whose name holds this."""

    async def work(self, call: ToolCall) -> results.SpendRows:
        since = datetime.now(UTC) - timedelta(days=self.days) if self.days else None
        spent = await call.council.spend(since=since, group_by=self.group_by, model=self.model)
        groups = call.remarks.fit(spent.groups, "group", "The total counts them.")
        return results.SpendRows(total=spent.total, groups=groups)


class GuideTool(Tool):
    """Explain which council suits which job, and how to read a result."""

    NAME = "council_guide"

    async def work(self, call: ToolCall) -> results.Guide:
        return results.Guide(guide=guide())


def guide() -> str:
    return (files("council.clients.mcp") / "guide.md").read_text(encoding="utf-8")
