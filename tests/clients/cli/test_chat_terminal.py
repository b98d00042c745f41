"""A chat in a real terminal."""

import os
import pty
import re
import threading
from contextlib import contextmanager

from council.clients.scripted.server import Answer
from tests.support.chatting import chat, chat_id, echo
from tests.support.holding import held
from tests.support.world import wait_for


class Window:
    def __init__(self, process, terminal):
        self.process, self.terminal, self.shown = process, terminal, bytearray()

    def sees(self, pattern):
        def read():
            try:
                self.shown.extend(os.read(self.terminal, 1 << 16))
            except OSError:
                return None
            return re.search(pattern.encode(), self.shown, re.DOTALL)

        del self.shown[: wait_for(read).end()]

    def types(self, keys):
        self.sees(r"\x1b\[\?2004h")  # the editor is ready for a paste
        os.write(self.terminal, keys.encode())


@contextmanager
def opened(world, *args):
    world.set(TERM="xterm", COLUMNS=100, LINES=30, PROMPT_TOOLKIT_NO_CPR=1)
    ours, theirs = pty.openpty()
    process = world.spawn("chat", *args, **dict.fromkeys(("stdin", "stdout", "stderr"), theirs))
    os.close(theirs)
    os.set_blocking(ours, False)
    yield Window(process, ours)
    os.close(ours)


def test_typing_pasting_recalling_and_ctrl_c(world):
    gate = threading.Event()
    world.panel.usual = echo
    world.panel.once("ada", "answer", Answer("A List<T> \x1b[2J and more. " * 30, hold=gate))
    with opened(world, "--model", "p/ada") as window:
        window.types("half a thought\x03")
        window.types("One?\r")
        window.sees("List<T>")
        assert b"\x1b[2J" not in window.shown
        window.process.send_signal(2)
        window.types("\x1b[200~first\nsecond?\x1b[201~\r")
        window.types("\x1b[A\r")
        window.types("\x04")
        assert window.process.wait(30) == 0
    gate.set()
    sent = [message["content"] for message in world.calls()[-1].body["messages"]]
    assert sent[0].endswith("\nOne?") and "No reply" in sent[1]
    assert sent[2:] == ["first\nsecond?", "Re: second?", "first\nsecond?"]


def test_ctrl_c_in_a_window_that_is_catching_up_leaves_the_council_running(world):
    thread = chat_id(chat(world, ["One?"], "--model", "p/ada"))
    reviewing = held(world, "bob", "review")
    with opened(world, thread) as first:
        first.types("/council p/ada,p/bob\r")
        wait_for(lambda: world.calls("bob"))
        with opened(world, thread) as second:
            second.sees("Finishing council")
            second.process.send_signal(2)
            assert second.process.wait(30) == 130
        reviewing.set()
        first.types("\x04")
        assert first.process.wait(30) == 0
    assert "Add an expiry" in world.cli("read", thread, "chat.json").out
    assert len(world.calls("bob", "review")) == 1
