"""Reads a chat's messages: from an editor line in a terminal, and line by line from a pipe."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress

from council.inputs.decoding import decode_text


class _Cleared(Exception):
    """Ctrl-C at the prompt, which only drops what was typed."""


async def piped() -> AsyncGenerator[str, None]:
    first = await asyncio.to_thread(sys.stdin.buffer.readline)
    if b"\0" in first or first.startswith((b"\xff\xfe", b"\xfe\xff")):  # as PowerShell writes
        for line in decode_text(first + sys.stdin.buffer.read(), "stdin").splitlines():
            yield line
        return
    while first:
        if first.strip():
            yield decode_text(first, "stdin")
        first = await asyncio.to_thread(sys.stdin.buffer.readline)


async def typed(earlier: Iterable[str], commands: Iterable[str]) -> AsyncGenerator[str, None]:
    """Its history is the chat's own, so nothing that the scan refused is kept in a file."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import InMemoryHistory
    from prompt_toolkit.key_binding import KeyBindings

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    keys.add("enter")(lambda event: event.current_buffer.validate_and_handle())
    editor = PromptSession[str](
        [("bold", "> ")],
        multiline=True,
        history=InMemoryHistory(list(earlier)),
        completer=WordCompleter(list(commands), sentence=True),
        complete_while_typing=False,
        reserve_space_for_menu=0,
        key_bindings=keys,
        interrupt_exception=_Cleared,
    )
    with suppress(EOFError):
        while True:
            with suppress(_Cleared):
                yield await editor.prompt_async(handle_sigint=False)
