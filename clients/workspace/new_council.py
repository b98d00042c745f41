"""The page that convenes a council. Of the disk it reads only the workspace's own repository."""

import asyncio
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from council.clients.api.council import Council
from council.clients.orders import Decide, Fanout, NewChat, Order, PluginOrder, Review, StressTest
from council.clients.orders.home import Home
from council.clients.workspace.choices import choices
from council.clients.workspace.forms import Posted
from council.clients.workspace.plugin_kinds import PLUGIN, plugin_kinds, settings_given
from council.clients.workspace.rendering import Screen, render
from council.inputs.git import top_of
from council.inputs.material import GitChange, Source
from council.inputs.team import read_settings
from council.rules.protocols import load
from council.schemas.errors import CouncilError
from council.schemas.requests import File, Options
from council.schemas.team import TEAM_FILE

KINDS = {
    "review": ("Review", "Seats review it and judge each other blind, and a chair rules."),
    "task": ("Task", "Each seat does the task, and a chair writes the best answer."),
    "stress-test": ("Stress test", "Five lenses test your recommendation against the material."),
    "decide": ("Decide", "Specialists answer your question, and a chair weighs them."),
    "fanout": ("Fan-out", "Each model answers, and nobody judges."),
    "chat": ("Chat", "Talk with one model."),
}
_ADD = "Paste text, add files, or pick a git change."


async def screen(council: Council, folder: Path) -> Screen:
    models, problems = await choices(council)
    is_repository = await asyncio.to_thread(top_of, folder) == folder
    plugins, unloaded = await asyncio.to_thread(plugin_kinds)
    context = {
        "kinds": KINDS | {plugin.kind: (plugin.name, plugin.does) for plugin in plugins},
        "plugins": plugins,
        "unloaded": unloaded,
        "models": models,
        "problems": problems,
        "folder": folder,
        "is_repository": is_repository,
        "team_reads": is_repository and await asyncio.to_thread(_team_reads, folder),
        "ceiling": council.session.settings.config().max_cost,
        "run_id": secrets.token_hex(5),  # so that a second press joins the first's run
    }
    return Screen("new.html", "New council", {}, context)


def _team_reads(folder: Path) -> bool:
    """The box outranks the team's file, so it starts as the file has it."""
    with suppress(CouncilError):  # the estimate says what is wrong with the file
        home = Home.of([], folder)
        return bool((read_settings(home.repository, home.base, TEAM_FILE) or {}).get("repo"))
    return False


async def estimate(council: Council, form: Posted, folder: Path) -> dict[str, str]:
    plan = await council.dry_run(await asyncio.to_thread(_order, form, folder))
    why = "" if plan.max_calls else load(plan.protocol).why_no_calls
    return {"show": render("estimate.html", plan=plan, why=why)}


async def start(council: Council, form: Posted, folder: Path) -> str:
    """Returns the path of its page."""
    order = await asyncio.to_thread(_order, form, folder)
    if not isinstance(order, NewChat):
        return f"/runs/{(await council.start(order, detach=True)).id}"
    chat = await council.chat(order)
    if (first := form.text("prompt")) and not any(chat.log.newest_first("ask")):
        await chat.send(first, detach=True)
    return f"/chats/{chat.id}"


def _order(form: Posted, folder: Path) -> Order:
    kind, prompt, change = form.text("kind"), form.text("prompt"), form.text("change")
    if (change or form.text("repo")) and top_of(folder) != folder:
        message = "The workspace was not started at the top of a git repository."
        raise CouncilError("BAD_ARGS", message, "Start `council ui` there, or drop the files in.")
    if change == "since" and not form.text("base"):
        raise CouncilError("BAD_ARGS", "The change has no base.", "Name a branch, such as main.")
    sources: list[Source] = [*form.uploads]
    if change:
        base = form.text("base") if change == "since" else None
        sources.append(GitChange(base, change == "staged", folder))
    sources += [File(name="text", text=text) for text in form.texts("text")]
    plugin = load(kind.removeprefix(PLUGIN)) if kind.startswith(PLUGIN) else None
    has_chair = plugin.has_chair if plugin else kind not in ("fanout", "chat")
    shared: dict[str, Any] = {
        "models": form.models("seat"),
        "chair": next(iter(form.models("chair")), None) if has_chair else None,
        "options": form.options(Options()),
        "repo": folder if form.text("repo") else False,
        "secrets": "redact" if form.text("redact") else "refuse",
        "run_id": form.text("run") or None,
    }
    if (plugin or kind in ("review", "task")) and not (sources or prompt):
        raise CouncilError("BAD_ARGS", "There is nothing to put before the council.", _ADD)
    if plugin:
        shared |= {"protocol": plugin.name, "settings": settings_given(form, plugin.name)}
        return PluginOrder(files=sources, prompt=prompt or None, **shared)
    if kind in ("review", "task"):
        shared |= {"intent": kind, "debate": bool(form.text("debate")) or None}
        return Review(files=sources, prompt=prompt or None, **shared)
    if kind == "chat":
        return NewChat(context=sources, **shared)
    if kind not in KINDS or not prompt:
        raise CouncilError("BAD_ARGS", "That council needs something to be asked.", "Write it.")
    if kind == "stress-test":
        if not sources:
            raise CouncilError("BAD_ARGS", "There is nothing to test that against.", _ADD)
        return StressTest(source=sources, advice=File(name="advice", text=prompt), **shared)
    if kind == "decide":
        return Decide(question=prompt, context=sources, **shared)
    return Fanout(prompt=prompt, context=sources, **shared)
