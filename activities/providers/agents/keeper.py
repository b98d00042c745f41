"""Run as a process, with a pipe's number, a folder and a command: runs it until that pipe closes.

The system closes the pipe however its owner dies, so a killed worker leaves no agent behind.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil


def _end_tree(leader: int) -> None:
    """Its group holds the orphans, and the walk finds those that have left the group."""
    descendants = psutil.Process().children(recursive=True)
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()


def main(lifeline: int, folder: str, command: list[str]) -> int:
    over, abandoned = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: over.set())
    try:
        agent = subprocess.Popen(command, process_group=0)
    except OSError as error:
        print(f"It could not be started: {error}", file=sys.stderr)
        return 127

    def await_owner() -> None:
        os.read(lifeline, 1)
        abandoned.set()
        over.set()

    def await_agent() -> None:
        agent.wait()
        over.set()

    for wait in (await_owner, await_agent):
        threading.Thread(target=wait, daemon=True).start()
    over.wait()
    _end_tree(agent.pid)
    code = agent.wait()
    if abandoned.is_set():
        shutil.rmtree(folder, ignore_errors=True)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
