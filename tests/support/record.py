"""Records runs of every protocol for the replay test: python -m tests.support.record NAME

A name that ends in `-encrypted` is recorded under a key that is no secret.
"""

import asyncio
import gzip
import json
import socket
import sqlite3
import sys
import tempfile
import threading
from contextlib import chdir, closing
from pathlib import Path

from council import (
    Council,
    Decide,
    DecisionEntry,
    Fanout,
    File,
    GitChange,
    NewChat,
    Options,
    Review,
    StressTest,
)
from council.clients.hosting.deployments import deployment_of
from council.clients.scripted.server import Answer, ScriptedServer
from council.worker.engine.embedded import EmbeddedEngine
from tests.support.branch import bug_hunters, module
from tests.support.panel import PLAN, Panel, ballot, fenced, refusal, synthesis, usual
from tests.support.repository import reading, shop
from tests.support.world import MODELS, environment

RECORDINGS = Path(__file__).parents[1] / "recordings"
FILE = File(name="plan.md", text=PLAN)
BENCH = {"models": ["p/ada", "p/bob", "p/cyd"], "chair": "p/chief", "write_folder": False}
TWO = BENCH | {"models": ["p/ada", "p/bob"]}


def key_of(folder):
    return {"COUNCIL_STORE_KEY": "A" * 43} if folder.name.endswith("-encrypted") else {}


def hang(request):
    return Answer(usual(request), hold=threading.Event())


async def hold_runs(api, panel, server, tree):
    """Between them they take every branch of a workflow that schedules something."""

    async def until_called(model):
        while not any(request.model == model for request in server.requests):
            await asyncio.sleep(0.05)

    panel.once("ada", "review", "Prose alone.")
    panel.once("bob", "review", refusal(403, "no"))
    panel.once("ada", "judge", lambda request: ballot(request, lambda _: "dispute"))
    options = Options(fallbacks={"p/bob": "p/spare"}, require_approval=True, max_cost=5)
    run = await api.start(
        Review(files=FILE, debate=True, options=options, run_id="review", **BENCH)
    )
    for answer in ("request-changes", "approve"):
        await run.result()
        await run.approve(answer, "Be brief.", "lead")
    await run.result()
    await run.triage([DecisionEntry(id="A1", decision="accepted")], by="lead")

    panel.once("cyd", "judge", hang)
    options = Options(quorum=2, grace_seconds=2)
    await (
        await api.start(Review(files=FILE, intent="task", options=options, run_id="task", **BENCH))
    ).result()

    await (
        await api.start(StressTest(source=FILE, advice=FILE, force=True, run_id="stress", **BENCH))
    ).result()

    panel.always("chief", "synthesis", lambda request: synthesis(request, 0, 1, factual=True))
    ruling = {"id": "D1", "ruling": "Yes.", "sources": ["S1"], "confidence": "High"}
    panel.once("chief", "moderator", fenced({"rulings": [ruling], "recommendation": "Do it."}))
    panel.once("ada", "audit", fenced({"faults": [{"kind": "omitted", "detail": "A voice."}]}))
    evidence = File(name="notes.md", text="The cache expiry is an hour.")
    deep = {"deep": True, "research": True, "evidence": evidence, "remember": True}
    await (
        await api.start(Decide(question="Set a cache expiry?", run_id="deep", **deep, **TWO))
    ).result()

    panel.always("chief", "synthesis", lambda r: synthesis(r, 1, 1, factual=True, decisive=True))
    gated = Options(require_approval=True)
    await (
        await api.start(Decide(question="Shard it?", options=gated, run_id="waiting", **TWO))
    ).result()

    panel.once("bob", "answer", refusal(403, "no"))
    for name, seats in {"wide": 9, "narrow": 8}.items():
        bench = {"models": ["p/bob"] * seats, "options": Options(fallbacks={"p/bob": "p/spare"})}
        order = Fanout(prompt="Name it.", run_id=name, write_folder=False, **bench)
        await (await api.start(order)).result()

    shop(tree)
    panel.once("ada", "review", *[reading(9)] * 3)
    panel.once("bob", "review", reading(), refusal(400, "The maximum context length is passed."))
    read = {"files": GitChange(repo=tree), "repo": True, "options": Options(max_turns=3)}
    await (await api.start(Review(run_id="reading", **read, **TWO))).result()

    panel.usual, texts = bug_hunters, {"a.py": module("a", line3="a_3 = BUG"), "b.py": module("b")}
    rounds = {"split": texts, "round": texts | {"a.py": module("a")}}
    for name, now in (rounds | {"unchanged": rounds["round"]}).items():
        files = [File(name=path, text=text) for path, text in now.items()]
        later = {
            "since": "last",
            "branch": "topic",
            "split": True,
            "part_size": 2,
            "fail_on": "fix",
        }
        await (await api.start(Review(files=files, run_id=name, **later, **TWO))).result()
    panel.usual = usual

    chat = await api.chat(NewChat(models=["p/ada"], run_id="chat"))
    await chat.ask("Name it.")
    await chat.ask("Be brief.", ["p/ada", "p/bob"])

    panel.once("dee", "answer", hang)
    run = await api.start(
        Fanout(prompt="Name it.", models=["p/ada", "p/dee"], run_id="aborted", write_folder=False)
    )
    await until_called("dee")
    await run.abort()

    panel.once("eve", "chair", hang)
    await api.start(Review(files=FILE, run_id="in-flight", **BENCH | {"chair": "p/eve"}))
    await until_called("eve")


async def record(folder, home):
    panel = Panel()
    with ScriptedServer(panel, models=MODELS) as server:
        (home / "config.toml").write_text(f'[providers.p]\nurl = "{server.url}/v1"\n')
        async with Council(environment(home, server.url) | key_of(folder)) as api:
            await hold_runs(api, panel, server, home / "tree")
            client, histories = await deployment_of(api.session).client(), {}
            for run in await api.runs():
                history = await client.get_workflow_handle(run.run_id).fetch_history()
                histories[run.run_id] = history.to_json_dict()
        EmbeddedEngine(api.session.settings).stop(force=True)
    with closing(sqlite3.connect(home / "store.db")) as store:
        store.execute("VACUUM INTO ?", [str(home / "copy.db")])
    folder.mkdir(parents=True)
    text = json.dumps(histories, default=str)
    (folder / "histories.json.gz").write_bytes(gzip.compress(_anonymous(text).encode(), mtime=0))
    (folder / "store.db.gz").write_bytes(gzip.compress((home / "copy.db").read_bytes(), mtime=0))


def _anonymous(text):
    """Temporal stamps each event with its worker's host name, and a traceback names its files."""
    for folder in (sys.prefix, sys.base_prefix, RECORDINGS.parents[1]):
        text = text.replace(f"{folder}/", "")
    return text.replace(f"@{socket.gethostname()}", "@host")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        asyncio.run(record(RECORDINGS / sys.argv[1], Path(scratch)))
