"""A chat in a real terminal."""

import os
import pty
import re
import threading

from council.clients.scripted.server import Answer
from tests.support.chatting import echo
from tests.support.world import wait_for


def test_typing_pasting_recalling_and_ctrl_c(world):
    gate, shown = threading.Event(), bytearray()
    world.panel.usual = echo
    world.panel.once("ada", "answer", Answer("A List<T> \x1b[2J and more. " * 30, hold=gate))
    world.set(TERM="xterm", COLUMNS=100, LINES=30, PROMPT_TOOLKIT_NO_CPR=1)
    ours, theirs = pty.openpty()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = world.spawn("chat", "--model", "p/ada", **terminal)
    os.close(theirs)
    os.set_blocking(ours, False)

    def sees(pattern):
        def read():
            try:
                shown.extend(os.read(ours, 1 << 16))
            except OSError:
                return None
            return re.search(pattern.encode(), shown, re.DOTALL)

        del shown[: wait_for(read).end()]

    def types(keys):
        sees(r"\x1b\[\?2004h")  # the editor is ready for a paste
        os.write(ours, keys.encode())

    types("half a thought\x03")
    types("One?\r")
    sees("List<T>")
    assert b"\x1b[2J" not in shown
    process.send_signal(2)
    types("\x1b[200~first\nsecond?\x1b[201~\r")
    types("\x1b[A\r")
    types("\x04")
    assert process.wait(30) == 0
    gate.set()
    os.close(ours)
    sent = [message["content"] for message in world.calls()[-1].body["messages"]]
    assert sent[0].endswith("\nOne?") and "No reply" in sent[1]
    assert sent[2:] == ["first\nsecond?", "Re: second?", "first\nsecond?"]
