"""`--on-complete`: the user's own command, told about a run through its environment alone."""

import os
import subprocess
import sys
import threading

from council.clients.api.council import Council
from council.clients.cli.output import note
from council.clients.cli.summary import exit_code
from council.clients.hosting.process import run_to_end
from council.rules.text.printable import one_line
from council.schemas.runs import RunDocument
from council.worker.config.store_key import handed_on


def on_complete(command: str, document: RunDocument, exit_code: int) -> None:
    """Its failure is reported, and never changes the run's exit code."""
    usage = document.usage
    facts = {
        "COUNCIL_RUN_ID": document.run_id,
        "COUNCIL_PROTOCOL": document.protocol,
        "COUNCIL_STATUS": document.status,
        "COUNCIL_EXIT_CODE": str(exit_code),
        "COUNCIL_VERDICT": document.verdict or "",
        "COUNCIL_LOSSES": str(sum(loss.kind == "degrade" for loss in document.degrades)),
        "COUNCIL_COST": "" if usage.unknown_calls and not usage.amount else f"{usage.amount:.6f}",
        "COUNCIL_UNKNOWN_CALLS": str(usage.unknown_calls),
        "COUNCIL_OUT_DIR": document.out_dir or "",
        "COUNCIL_TAG": document.tag or "",
    }
    # Its output goes with our progress, so that it cannot spoil a result on stdout.
    done = subprocess.run(
        command, shell=True, env=os.environ | facts, stdin=subprocess.DEVNULL, stdout=sys.stderr
    )
    if done.returncode:
        note(f"--on-complete exited {done.returncode}: {one_line(command, 80)}", style="yellow")


def after_detached(command: str, run_id: str, store_key: bytes | None) -> None:
    """A follower waits for the run. The command is never stored, so no other client can run it."""
    follow = ["-m", "council.clients.cli.hooks", run_id, command]
    follower = subprocess.Popen(
        [sys.executable, "-P", *follow],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert follower.stdin
    with follower.stdin as pipe:  # and not in its environment, which the user's command inherits
        pipe.write(store_key or b"")
    threading.Thread(target=follower.wait, daemon=True).start()


async def _follow(run_id: str, store_key: bytes) -> tuple[RunDocument, int]:
    async with Council(handed_on(os.environ, store_key)) as council:
        ended = await (run := await council.attach(run_id)).result(resume=False)
        return ended, exit_code(run, ended.exit_code)


if __name__ == "__main__":
    on_complete(sys.argv[2], *run_to_end(_follow(sys.argv[1], sys.stdin.buffer.read())))
