"""Commands that run in a fork of the warm process, and must not be able to tell."""

import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import council
from council.clients.cli.warm.line import address
from tests.support.holding import held
from tests.support.world import BENCH, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="There is none elsewhere.")

SERVER = "council.clients.cli.warm.server"
# It says so if it has had to load the commands itself. A busy machine can hold the warm process
# up for longer than a command waits for it, so this one waits longer unless it is told not to.
LAUNCH = """
import os, sys
def hook(kind, what):
    if kind == "import" and what[0] == "cyclopts":
        print("COLD", file=sys.stderr)
sys.addaudithook(hook)
from council.clients.cli.warm import asking
if "IMPATIENT" not in os.environ:
    asking._PATIENCE_SECONDS = 60
from council.clients.cli.launch import main
main()
"""


def start(*words, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*options.pop("under", ()), sys.executable, "-P", "-c", LAUNCH, *words]
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes | options)


def run(*words, **options):
    out, err = (process := start(*words, **options)).communicate(timeout=120)
    return process.returncode, out, err


def is_warm(**options):
    return "COLD" not in run("list", **options)[2]


def sockets(world):
    return [path for path in (world.home / "engine/warm").glob("*") if path.is_socket()]


def _warm_processes(is_like):
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if SERVER in process.cmdline() and is_like(process):
                yield process


def warm_up(world):
    world.cli("engine", "start")
    assert not is_warm()
    wait_for(lambda: sockets(world))
    wait_for(is_warm)


@pytest.fixture
def warm(lone_world):
    warm_up(lone_world)
    return lone_world


def test_each_command_has_its_own_keys_folder_files_and_exit_code(warm):
    warm.provide(key_env="P_KEY")
    for name in ("one", "two"):
        (folder := warm.path / name).mkdir()
        env = os.environ | {"P_KEY": f"key-of-{name}-0123456789", "TZ": "Asia/Tokyo"}
        reader, writer = os.pipe()
        os.write(writer, f"Is {name} enough?".encode())
        os.close(writer)
        words = "ask", "Well?", "--context", f"/dev/fd/{reader}", "--model", "p/ada", "--json"
        code, out, err = run(*words, "--out-dir", "here", env=env, cwd=folder, pass_fds=[reader])
        os.close(reader)
        assert (code, "COLD" in err) == (0, False), out
        assert Path(json.loads(out)["outDir"]).is_relative_to(folder)
        assert warm.calls()[-1].headers["authorization"] == f"Bearer {env['P_KEY']}"
        assert f"Is {name} enough?" in warm.calls()[-1].prompt
    assert run("list", env=env) == (0, run("list", env=env | {"COUNCIL_WARM": "0"})[1], "")
    assert run("list", env=env)[1] != run("list")[1]
    code, out, err = run("ask", "Well?", "--model", "p/ada", "--json")
    assert (code, json.loads(out)["error"]["code"], "COLD" in err) == (1, "MISSING_KEY", False)

    assert not is_warm(umask=0o077)
    relative = os.environ | {"PYTHONPATH": "plugins"}
    assert not is_warm(env=relative)
    assert not any(_warm_processes(lambda each: each.environ().get("PYTHONPATH") == "plugins"))
    with Path("/dev/full").open("w") as full:
        assert "No space left" in run("list", "--json", stdout=full)[2]
    assert not is_warm(under=["unshare", "-r"])
    warm.cli("engine", "stop")
    wait_for(lambda: not sockets(warm))
    assert not is_warm()


def test_signals_reach_the_command_and_a_kill_leaves_nothing_running(warm):
    for how, code in [(signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        before = len(warm.calls())
        held(warm, "ada", "answer")
        process = start("ask", "Well?", "--model", "p/ada")
        wait_for(lambda before=before: len(warm.calls()) > before)
        process.send_signal(how)
        err = process.communicate(timeout=60)[1]  # which ends only when the fork has
        assert (process.returncode, "COLD" in err) == (code, False)
        assert warm.cli("status", "--json").json["status"] == "paused"


def test_one_that_does_not_answer_is_passed_over(warm):
    ours = list(_warm_processes(lambda each: Path(each.cwd()) == warm.home / "engine"))
    for process in ours:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
    try:
        code, out, err = run("list", env=os.environ | {"IMPATIENT": "1"})
    finally:
        for process in ours:
            with suppress(psutil.NoSuchProcess):
                process.resume()
    assert (code, "no runs yet" in out, "COLD" in err) == (0, True, True)
    assert is_warm()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_group_ends_the_hook_too(warm, how):
    hook = "touch begun; exec sleep 100"
    process = start("ask", "Well?", "--model", "p/ada", "--on-complete", hook)
    wait_for((warm.path / "begun").exists)
    os.killpg(process.pid, how)
    assert "COLD" not in process.communicate(timeout=30)[1]  # the hook holds the pipe


_SHELL = """
import subprocess, sys, time
launch = [sys.executable, "-P", "-c", sys.argv[1]]
while b"COLD" in subprocess.run([*launch, "list"], capture_output=True).stderr:
    time.sleep(0.5)
subprocess.run(["sh", "-c", 'trap : INT; "$@"; echo "ended $?"', "sh", *launch, *sys.argv[2:]])
"""


def test_in_a_terminal_it_has_that_terminal_and_a_signal_to_its_group_counts_once(lone_world):
    (world := lone_world).cli("engine", "start")
    held(world, "cyd", "review")
    ours, theirs = pty.openpty()
    script = f"import signal; signal.signal(2, lambda *_: None)\n{_SHELL}"
    words = ["setsid", "-c", sys.executable, "-c", script, LAUNCH, "run", "plan.md", *BENCH]
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs) as shell:
        os.close(theirs)
        os.set_blocking(ours, False)
        screen = bytearray()

        def shown(words):
            with suppress(OSError):
                screen.extend(os.read(ours, 2**16))
            return words in screen

        try:
            wait_for(lambda: shown(b"cyd") and world.calls("cyd") and world.receipts() == 2, 90)
            group = [p for p in psutil.pids() if _group_of(p) == shell.pid]
            assert any(SERVER in psutil.Process(p).cmdline() for p in group), screen
            os.killpg(shell.pid, signal.SIGINT)
            wait_for(lambda: shown(b"Ctrl-C"))  # it lingers for the call in flight
            time.sleep(0.5)
            assert not shown(b"cut off, and")
            os.write(ours, b"\x03")
            wait_for(lambda: shown(b"ended 130"))
            assert b"council resume" in screen and b"COLD" not in screen
        finally:
            shell.kill()
            os.close(ours)
    wait_for(lambda: not sockets(world))


def _group_of(pid):
    with suppress(OSError):
        return os.getpgid(pid)


def test_changed_code_is_never_served(lone_world):
    copy = lone_world.path / "code" / "council"
    shutil.copytree(council.__path__[0], copy, ignore=shutil.ignore_patterns("examples"))
    lone_world.set(PYTHONPATH=copy.parent)
    warm_up(lone_world)
    command = copy / "clients/cli/commands/list.py"
    command.write_text(command.read_text().replace("no runs yet", "no changed runs yet"))
    assert "no changed runs" in run("list")[1]


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can be another user.")
def test_another_user_is_hung_up_on_even_past_the_folders_permissions(warm):
    (path,) = sockets(warm)
    assert path.parent.stat().st_mode & 0o077 == 0
    path.parent.chmod(0o777)
    path.chmod(0o777)
    with address(path.parent, path.name) as where, socket.socket(socket.AF_UNIX) as line:
        os.seteuid(65534)
        try:
            line.connect(where)
        finally:
            os.seteuid(0)
        line.settimeout(30)
        assert line.recv(1) == b""


_WATCHED = """
import json, os, threading
read, get = set(), type(os.environ).__getitem__
type(os.environ).__getitem__ = lambda env, name: read.add(name) or get(env, name)
from council.clients.cli.warm.circumstances import starting_environment
from council.clients.cli.warm.loading import load
load()
unmatched = read - starting_environment(dict.fromkeys(read, "")).keys()
print(json.dumps([len(os.listdir("/proc/self/task")), sorted(unmatched)]))
"""


@pytest.mark.slow
def test_loading_starts_no_thread_and_reads_no_commands_settings():
    done = subprocess.run([sys.executable, "-c", _WATCHED], capture_output=True, check=True, env={})
    threads, read = json.loads(done.stdout)
    librarys_own = ("ANDROID_", "PATH", "PILLOW_", "PSUTIL_DEBUG", "TEMPORARILY_", "_PYTHON_")
    assert (threads, [name for name in read if not name.startswith(librarys_own)]) == (1, [])
