"""Shows a chat's turns: as Markdown that grows in a terminal, and as plain text in a pipe."""

import sys
from collections.abc import AsyncIterator, Callable

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Markdown, TableElement
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from council.clients.cli.output import console, note, say
from council.projections.chat.turns import troubles
from council.rules.text.printable import one_line, printable
from council.schemas.chat import ChatTurn

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def drawn(turn: ChatTurn) -> Group:
    rows: list[RenderableType] = []
    for reply in turn.replies:
        rows.append(
            Text(f"\n{one_line(reply.model)}{', folding' * (turn.kind == 'fold')}", "bold cyan")
        )
        rows += [Text(f"  {one_line(read)}", "dim") for read in reply.reads]
        if reply.text:
            # A fold is to be pasted, so it stays as it was written.
            rows.append(
                Text(printable(reply.text)) if turn.kind == "fold" else _markdown(reply.text)
            )
    return Group(*rows, *(Text(one_line(line), "yellow") for line in troubles(turn)))


async def show_growing(turns: AsyncIterator[ChatTurn], status: Callable[[], str]) -> ChatTurn:
    screen, spinner = console(sys.stdout), Spinner("dots", style="dim")
    seen = None
    with Live(console=screen, transient=True, auto_refresh=False) as live:
        async for turn in turns:
            turn = seen = _with_text_of(seen, turn) if turn.error else turn
            # Only its end, since what scrolls off the top could not be wiped again.
            lines = screen.render_lines(drawn(turn), pad=False)[-max(screen.height - 3, 1) :]
            spinner.update(text=Text(f"{status()} · Ctrl-C stops", "dim", no_wrap=True))
            live.update(Group(SegmentLines(lines, new_lines=True), spinner), refresh=True)
    screen.print(drawn(turn), soft_wrap=False)
    return turn


async def show_plainly(turns: AsyncIterator[ChatTurn], *, with_replies: bool) -> ChatTurn:
    """Only the replies go to standard output."""
    told: dict[int, int] = {}
    async for turn in turns:
        for at, reply in enumerate(turn.replies):
            for read in reply.reads[told.get(at, 0) :]:
                note(f"  {one_line(read)}")
            told[at] = len(reply.reads)
    for reply in turn.replies if with_replies else ():
        if reply.text:
            say(f"## {reply.model}\n\n" * (len(turn.replies) > 1) + reply.text + "\n")
    for line in troubles(turn):
        note(one_line(line))
    return turn


def _with_text_of(seen: ChatTurn | None, turn: ChatTurn) -> ChatTurn:
    """A person who stops a reply has often read enough, and still wants to see that."""
    had = {reply.model: reply.text for reply in seen.replies} if seen else {}
    replies = [r.model_copy(update={"text": r.text or had.get(r.model)}) for r in turn.replies]
    return turn.model_copy(update={"replies": replies})


class _WholeCells(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


def _markdown(text: str) -> Markdown:
    shown = Markdown("", hyperlinks=False)
    shown.elements = shown.elements | {"table_open": _WholeCells}  # type: ignore[misc]
    shown.parsed = _PARSER.parse(printable(text))  # its own parser would drop `List<T>` as HTML
    return shown
