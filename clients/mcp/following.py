"""The tools that follow, read and steer a run."""

import asyncio
import time
from contextlib import suppress

from pydantic import Field

from council.clients.api.run import Run
from council.clients.mcp.reporting import progress_of, report, warn_of_draft
from council.clients.mcp.shaping import BODY_CHARACTERS, untrusted
from council.clients.mcp.tool import Offset, RunName, Tool, ToolCall
from council.rules.money.spend import format_spend
from council.rules.text.printable import one_line, plural
from council.schemas.errors import CouncilError
from council.schemas.mcp import DocumentPage, RunReport, RunRow, RunRows
from council.schemas.runs import RunStatus, RunSummary

_BEAT_SECONDS = 2


class StatusTool(Tool):
    """Say where a run stands and what it has lost, with its result once it has one."""

    NAME = "council_status"

    run: RunName

    async def work(self, call: ToolCall) -> RunReport:
        return await report(await call.council.attach(self.run), call.remarks)


class WaitTool(Tool):
    """Wait until a run ends, pauses or needs a person, and give its result. If the status is
    still `running`, call it again."""

    NAME = "council_wait"

    run: RunName
    seconds: float = Field(default=45, ge=0, le=600)
    """The longest to wait. Many clients give up on a call after 60."""

    async def work(self, call: ToolCall) -> RunReport:
        run = await call.council.attach(self.run)
        with suppress(TimeoutError):
            async with asyncio.timeout(self.seconds):
                await _follow(run, call)
        if run.folder and (await run.view()).state.is_at_rest:
            await run.result()  # so that the folder is whole, or a notice says why it is not
        return await report(run, call.remarks)


async def _follow(run: Run, call: ToolCall) -> None:
    told, told_at, count = "", 0.0, 0
    async for state in run.states(quietly=True):
        line = progress_of(state)
        if line != told or time.monotonic() - told_at > _BEAT_SECONDS:
            told, told_at, count = line, time.monotonic(), count + 1
            await call.progress(count, None, line)  # repairs and debates leave the total unknown
            if run.is_paused:
                return


class ResumeTool(Tool):
    """Go on with a paused run, in the background. It does not answer an approval gate."""

    NAME = "council_resume"
    EFFECT = "spends"

    run: RunName

    async def work(self, call: ToolCall) -> RunReport:
        run = await call.council.attach(self.run)
        await run.resume(detach=True)
        return await report(run, call.remarks)


class AbortTool(Tool):
    """End a run for good. What was paid for is kept."""

    NAME = "council_abort"
    EFFECT = "ends"

    run: RunName

    async def work(self, call: ToolCall) -> RunReport:
        run = await call.council.attach(self.run)
        await run.abort()
        return await report(run, call.remarks)


class ReadTool(Tool):
    """Read one of a run's documents, a page at a time."""

    NAME = "council_read"

    run: RunName
    name: str = "report.md"
    """One of the `documents` that council_status lists."""
    offset: Offset = 0
    limit: int = Field(default=BODY_CHARACTERS, ge=1, le=BODY_CHARACTERS)
    """In characters."""

    async def work(self, call: ToolCall) -> DocumentPage:
        run = await call.council.attach(self.run)
        state = (await run.view()).state  # first, so a page is never older than its status says
        text = await run.read(self.name)
        if self.offset > len(text):
            message = f"{self.name} has only {plural(len(text), 'character')}."
            raise CouncilError("BAD_ARGS", message, "Give a smaller offset.")
        end = min(self.offset + self.limit, len(text))
        if end < len(text):
            end = text.rfind("\n", self.offset + self.limit // 2, end) + 1 or end  # at a line's end
            rest = plural(len(text) - end, "more character")
            call.remarks.leave_off(f"{rest}. Call again with offset {end}.")
        call.remarks.lose(state.losses)
        warn_of_draft(state, call.remarks)
        return DocumentPage(
            run_id=run.id,
            status="paused" if run.is_paused else state.status,
            name=self.name,
            offset=self.offset,
            next_offset=end if end < len(text) else None,
            total_characters=len(text),
            content=untrusted(text[self.offset : end], self.name),
        )


class List(Tool):
    """List runs, newest first."""

    NAME = "council_list"

    limit: int = Field(default=20, ge=1, le=50)
    search: str | None = None
    """Only runs whose subject, headings, kind, verdict, tag or id hold each of these words."""
    status: RunStatus | None = None
    tag: str | None = None

    async def work(self, call: ToolCall) -> RunRows:
        found = await call.council.runs(
            self.limit + 1, search=self.search, status=self.status, tag=self.tag
        )
        if len(found) > self.limit:
            call.remarks.leave_off("Older runs. Raise the limit, or narrow the search.")
        rows = [_row(run) for run in found[: self.limit]]
        return RunRows(runs=call.remarks.fit(rows, "run", "Narrow the search."))


def _row(run: RunSummary) -> RunRow:
    facts = {"Subject": run.title, "Tag": run.tag, "Verdict": run.verdict}
    facts |= {"Held up": run.stuck.message if run.stuck else None}
    facts |= {"Awaits the verdict of": ", ".join(run.awaited)}
    facts |= {"Retried by": ", ".join(run.retried_by)}
    lines = [f"{name}: {one_line(value, 160)}" for name, value in facts.items() if value]
    return RunRow(
        **run.model_dump(
            include={"run_id", "protocol", "status", "losses", "created_at", "scripted"}
        ),
        cost=format_spend(run.usage),
        subject=untrusted("\n".join(lines), "run"),
    )
