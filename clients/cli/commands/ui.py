from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from council.clients.cli.output import Json, emit, note, say

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.schemas.workspace import WorkspaceAddress


def command(
    run: Annotated[str | None, Parameter(help="A run to open, in place of the list.")] = None,
    /,
    *,
    port: int | None = None,
    no_open: bool = False,
    json: Json = False,
) -> None:
    """Open the web workspace, and serve it until Ctrl-C. Runs go on without it.

    Example: council ui

    Parameters
    ----------
    port
        On 127.0.0.1. By default the one that it last had, or else a free one.
    no_open
        Only print the link, and start no browser.
    """
    from council.clients.cli.council import with_council
    from council.clients.hosting.process import Interrupted
    from council.clients.workspace.server import serve

    def ready(address: "WorkspaceAddress") -> None:
        if json:
            return emit(address, compact=True)
        note(
            "The workspace is already running:"
            if address.already_running
            else "The workspace is at this link, which is its password. Ctrl-C closes it."
        )
        say(address.url)
        return None if no_open else _browse(address.url, wait=address.already_running)

    async def work(council: "Council") -> None:
        run_id = (await council.attach(run)).id if run else None
        await serve(council, ready, port=port, run_id=run_id)

    try:
        with_council(work)
    except Interrupted as stop:
        message = "The workspace is closed. Runs go on without it."
        raise Interrupted(stop.signal_number, message, "`council ui` opens it again.") from None


def _browse(url: str, *, wait: bool) -> None:
    """Only for a person at a desktop: elsewhere a text browser would take over the terminal."""
    import os
    import sys
    import threading
    import webbrowser

    desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)
    if desktop and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=not wait).start()
