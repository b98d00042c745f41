"""With a stand-in for the hub and for llama-server. The last test needs the real one:

COUNCIL_TEST_GGUF=model.gguf COUNCIL_LLAMA_BIN=llama-server scripts/test -k gguf
"""

import hashlib
import os
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from council.activities.providers.gateway import Gateway
from council.clients.hosting.process import run_to_end
from council.schemas.errors import CouncilError
from council.worker.config.settings import Settings
from council.worker.programs.finding import temporal_binary
from tests.support.chatting import chat, chat_id
from tests.support.world import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cache is moved by XDG")
REAL = {name: os.environ.get(name) for name in ("COUNCIL_TEST_GGUF", "COUNCIL_LLAMA_BIN")}
MODEL = b"GGUF" + bytes(range(256)) * 800
REMOTE = "gguf:owner/repo/ada.gguf"

# It passes each connection on to the scripted provider, and notes what it was asked to load.
FAKE_SERVER = """#!{python} -S
import os, socket, sys, threading
flag = lambda name: sys.argv[sys.argv.index(name) + 1]
if b"damaged" in open(flag("--model"), "rb").read():
    sys.exit("error loading model: unknown architecture")
assert os.environ["LLAMA_API_KEY"] and "OPENAI_API_KEY" not in os.environ
print(flag("--alias"), file=open({loads!r}, "a"), flush=True)
def copy(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)
listener = socket.create_server((flag("--host"), int(flag("--port"))))
while True:
    client = listener.accept()[0]
    if client.recv(11, socket.MSG_PEEK) == b"GET /health":
        client.recv(65536)
        client.sendall(b"HTTP/1.1 200 OK\\r\\nconnection: close\\r\\n\\r\\n")
        client.close()
        continue
    ends = client, socket.create_connection(("127.0.0.1", {port}))
    for pair in (ends, ends[::-1]):
        threading.Thread(target=copy, args=pair).start()
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, start = self.server, int(self.headers.get("range", "bytes=0-")[6:-1])
        hub.seen.append((self.command, self.path, start, self.headers.get("authorization")))
        if self.path == "/owner/repo/resolve/main/ada.gguf":
            etag = f'"{hashlib.sha256(MODEL).hexdigest()}"'
            linked = {"x-linked-size": hub.size, "x-linked-etag": etag}
            self.answer(302, b"", location=hub.elsewhere, **linked)
        elif self.path == "/blob":
            self.answer(206 if start else 200, hub.body[start:])
        else:
            self.answer(404, b"")

    do_HEAD = do_GET

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: self.server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(world):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.seen, server.body, server.size, server.cut = [], MODEL, len(MODEL), None
        server.elsewhere = f"http://localhost:{server.server_port}/blob"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        world.set(HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def llama(world, hub):
    """Returns the models loaded so far."""
    temporal = run_to_end(temporal_binary(Settings.load(), print))  # before the cache is moved
    world.set(COUNCIL_TEMPORAL_BIN=temporal)
    loads, program = world.path / "loads", world.path / "llama-server"
    port = world.server.url.rpartition(":")[2]
    program.write_text(FAKE_SERVER.format(python=sys.executable, loads=str(loads), port=port))
    program.chmod(0o755)
    loads.touch()
    world.set(COUNCIL_LLAMA_BIN=program, XDG_CACHE_HOME=world.path / "cache", OPENAI_API_KEY="k")
    return lambda: loads.read_text().splitlines()


def servers(world):
    """Of this test, with their keepers."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if "--model" in (words := process.info["cmdline"] or [])
        and any(str(world.path) in word for word in words)
    ]


def test_a_download_is_resumed_and_its_token_stays_with_the_hub(world, hub, llama):
    world.set(HF_TOKEN="hf_secret")
    hub.cut = 70_000
    assert "goes on where it stopped" in world.cli("models", "--download", REMOTE).err
    hub.cut = None
    result = world.cli("models", "--download", REMOTE, "--json")
    assert (world.path / result.json["files"][0]).read_bytes() == MODEL
    assert "Downloading ada.gguf" in result.err
    assert hub.seen[-2:] == [
        ("GET", "/owner/repo/resolve/main/ada.gguf", 70_000, "Bearer hf_secret"),
        ("GET", "/blob", 70_000, None),
    ]
    hub.seen.clear()
    assert (world.cli("models", "--download", REMOTE).code, hub.seen) == (0, [])


@pytest.mark.parametrize("body", [MODEL[:-1] + b"!", MODEL + b"!"], ids=["changed", "longer"])
def test_a_wrong_download_is_not_kept(world, hub, llama, body):
    hub.body = body
    assert "not the file" in world.cli("models", "--download", REMOTE).err
    assert [path.suffix for path in (world.path / "cache").rglob("ada.*")] == [".lock"]


def test_nothing_large_is_downloaded_without_consent_or_by_a_dry_run(world, hub, llama):
    hub.size, bench = 2_500_000_000, ["--models", f"{REMOTE},p/bob", "--chair", "p/chief"]
    assert (world.review("--dry-run", bench=bench).code, hub.seen) == (0, [])
    assert world.review("--dry-run", bench=["--council", "embedded"]).json["costHigh"] == 0
    error = world.review(bench=bench).json["error"]
    assert "about 2.5 GB (ada.gguf)" in error["message"]
    assert {method for method, *_ in hub.seen} == {"HEAD"}
    assert world.cli("list", "--json").json["runs"] == []
    world.set(COUNCIL_ALLOW_DOWNLOAD=1)
    assert "nobody has agreed" not in world.review(bench=bench).out
    assert world.calls() == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gguf:missing.gguf", "No such file"),
        ("gguf:plan.md", "not a GGUF file"),
        ("gguf:.", "not a GGUF file"),
        ("gguf:owner/../../x.gguf", "No such file"),
        ("gguf:owner/repo/nope.gguf", "answered 404"),
        ("gguf:owner/repo/big-00001-of-00002.gguf", "split model"),
        ("gguf:bad.gguf", "unknown architecture"),
    ],
)
def test_an_unusable_model_is_refused_before_any_spend(world, llama, name, words):
    (world.path / "bad.gguf").write_bytes(b"GGUF damaged")
    error = world.review(bench=["--models", f"{name},p/bob", "--chair", "p/chief"]).json["error"]
    assert (error["code"], words in error["message"]) == ("BAD_MODEL", True), error
    assert world.calls() == []


async def test_a_gateway_that_was_given_no_files_loads_none():
    gateway = Gateway({}, {"COUNCIL_DISCOVER": "0"})
    with pytest.raises(CouncilError, match="only on the embedded engine"):
        await gateway.route("mine", aliases={"mine": "gguf:/models/a.gguf"})


def test_a_killed_run_leaves_no_server_and_resumes_from_another_folder(world, llama, monkeypatch):
    (world.path / "my bob.gguf").write_bytes(MODEL)
    held, answer = threading.Event(), world.server.script

    def script(request):
        return replace(answer(request), hold=held if len(world.server.requests) > 2 else None)

    world.server.script = script
    bench = ["--models", f"{REMOTE},gguf:my bob.gguf", "--chair", "p/chief"]
    process = world.spawn("run", "plan.md", *bench)
    wait_for(lambda: len(world.calls()) == 3 or process.poll() is not None)
    assert len(servers(world)) == 2, world.finish(process).err  # one model, and its keeper
    process.kill()
    wait_for(lambda: not servers(world))
    held.set()
    monkeypatch.chdir(world.home)
    assert world.cli("resume", "last", "--detach").code == 0
    result = world.cli("watch", "last")
    assert result.code == 0, result.err
    assert set(world.paid().values()) == {1}
    assert set(llama()) == {"ada", "my bob"}
    wait_for(lambda: not servers(world))


def test_a_chat_that_switches_to_a_file_goes_on_from_any_folder(world, llama, monkeypatch):
    (world.path / "my ada.gguf").write_bytes(MODEL)
    thread = chat_id(chat(world, ["/model gguf:./my ada.gguf"], "--model", "p/bob"))
    monkeypatch.chdir(world.home)
    assert chat(world, ["One?"], thread).code == 0 and len(llama()) == 1
    assert chat(world, ["/council gguf:./my_ada.gguf,p/bob"], thread).code == 0


def test_two_files_are_never_seated_as_one(world, llama):
    for name in ("my ada.gguf", "my_ada.gguf"):
        (world.path / name).write_bytes(MODEL)
    result = world.cli(
        "fanout", "--prompt", "Why?", "--models", "gguf:my ada.gguf,gguf:my_ada.gguf"
    )
    assert result.code == 1 and "would share a seat's name" in result.err


def test_a_turn_whose_model_file_is_gone_can_be_aborted(world, llama):
    (file := world.path / "ada.gguf").write_bytes(MODEL)
    thread = chat_id(chat(world, ["/model gguf:./ada.gguf"], "--model", "p/bob"))
    file.unlink()
    assert "No such file" in chat(world, ["One?"], thread).err
    assert world.cli("abort", thread).code == 0
    assert chat(world, ["Two?"], thread, "--model", "p/bob").code == 0


def test_a_chat_switches_to_an_alias_of_a_file(world, llama, monkeypatch):
    (world.path / "ada.gguf").write_bytes(MODEL)
    world.add_config("[aliases]", 'mine = "gguf:./ada.gguf"', 'small = "embedded/phi-4-mini"')
    thread = chat_id(chat(world, ["/model small", "/model mine"], "--model", "p/bob"))
    monkeypatch.chdir(world.home)
    assert chat(world, ["One?"], thread).code == 0 and len(llama()) == 1


def test_a_chat_knows_an_embedded_model_by_its_short_name(world, llama):
    result = chat(world, ["/model embedded/phi-4-mini"], "--model", "p/bob")
    assert result.code == 0 and "phi-4-mini answers from here on" in result.err


def test_a_chat_that_switches_downloads_nothing_large_without_consent(world, hub, llama):
    hub.size = 2_500_000_000
    result = chat(world, [f"/model {REMOTE}", "One?"], "--model", "p/bob")
    assert result.code and {method for method, *_ in hub.seen} == {"HEAD"}, result.err


@pytest.mark.skipif(not all(REAL.values()), reason="no GGUF file and llama-server are named")
def test_a_real_model_is_served_and_answers(world):
    world.set(**REAL)
    (world.path / "smol.gguf").symlink_to(REAL["COUNCIL_TEST_GGUF"])
    flags = ["--models", "gguf:smol.gguf", "--max-output-tokens", 16, "--json"]
    (leg,) = world.cli("ask", "Name a colour.", *flags).json["legs"]
    assert leg["resolvedModel"] == "smol"
    assert leg["usage"]["tokens"]["output"]
    assert not servers(world)
