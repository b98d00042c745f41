"""An agent opens a chat for its user, and waits for the fold."""

import asyncio

import httpx

from council import Council
from council.clients.workspace.server import serve
from tests.clients.mcp.test_server import agent_of
from tests.support.chatting import echo
from tests.support.panel import refusal
from tests.support.vendors import configure


async def test_the_agent_gets_a_link_that_is_no_password_and_then_the_fold(world):
    world.panel.usual = echo
    async with agent_of(world) as agent, Council() as council:
        assert (await agent("chat", model="p/ada"))["link"] is None
        ready = asyncio.get_running_loop().create_future()
        serving = asyncio.create_task(serve(council, ready.set_result))
        launch = (await ready).url
        opened = await agent("chat", model="p/ada", text="We are moving the cache.")
        async with httpx.AsyncClient(trust_env=False, follow_redirects=True) as browser:
            assert (await browser.get(opened["link"])).status_code == 401
            await browser.get(launch)
            assert "p/ada" in (await browser.get(opened["link"])).text
        serving.cancel()
        assert (await agent("fold", run=opened["runId"], seconds=0))["fold"] is None
        waiting = asyncio.create_task(agent("fold", run=opened["runId"]))
        chat = await council.chat(opened["runId"])
        await chat.ask("Where to?")
        await chat.reply(await chat.fold())
        assert "Re: Write a summary" in (await waiting)["fold"]
        assert (await agent("fold", run=chat.id, after=2, seconds=0))["fold"] is None
        assert (await agent("status", run=chat.id))["status"] == "complete"
        world.panel.usual = lambda _: refusal(400, "No.")
        await chat.reply(await chat.fold())
        assert "fold again" in str(await agent("fold", run=chat.id, after=2, seconds=0))
    assert "moving the cache" in world.calls()[0].prompt


async def test_a_fold_tells_what_its_chat_has_lost_or_still_awaits(world):
    world.panel.usual = echo
    world.panel.once("ada", "answer", refusal(403, "No."))
    async with agent_of(world) as agent, Council() as council:
        chat = await council.chat((await agent("chat", model="p/ada"))["runId"])
        await chat.ask("Where to?")
        await chat.note("Convening.", council="c")
        await chat.reply(await chat.fold())
        folded = await agent("fold", run=chat.id, seconds=0)
        assert "Awaits the verdict of: c" in str(await agent("list"))
    assert [loss["kind"] for loss in folded["losses"]] == ["degrade"]
    assert "No verdict of council c" in str(folded["notices"])


async def test_a_fold_tells_of_a_turn_that_was_refused_before_it_began(world):
    world.panel.usual = echo
    prices = '[prices]\n"p/bob" = { input = 0, output = 1000 }'
    configure(f'max_cost = 0.5\n[providers.p]\nurl = "{world.server.url}/v1"\n{prices}')
    async with agent_of(world) as agent, Council() as council:
        chat = await council.chat((await agent("chat", model="p/ada"))["runId"])
        await chat.ask("Where to?")
        await chat.reply(await chat.send("And you?", models=["p/bob"]))
        await chat.reply(await chat.fold())
        folded = await agent("fold", run=chat.id, seconds=0)
    assert ["needs a ceiling" in str(loss) for loss in folded["losses"]] == [True]
