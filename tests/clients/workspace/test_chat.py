"""A chat and a new council, in a browser."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from council import Council, NewChat
from council.clients.api import chat_councils
from council.clients.scripted.server import Answer
from tests.support.chatting import echo
from tests.support.material import noise, pdf
from tests.support.panel import fenced, refusal
from tests.support.pictures import colours, picture
from tests.support.repository import git, shop, write

KEY = "ghp" + "_" + noise(36)


async def say(tab, text):
    await expect(tab.get_by_role("button", name="Send")).to_be_enabled()
    await (box := tab.get_by_label("Message", exact=True)).click()  # waits for a drawn page
    await box.fill(text)
    await tab.keyboard.press("Enter")


async def test_a_chat_streams_stops_changes_its_model_and_folds(world, site, tab):
    world.panel.usual = echo
    world.panel.once("ada", "answer", Answer("<img src=x> **is** text. " * 30, hold=site.released))
    chat = await site.council.chat(NewChat(models=["p/ada"]))
    await tab.goto(f"{site.root}runs/{chat.id}")
    await say(tab, "One?")
    await expect(tab.locator("#live .writing")).to_contain_text("<img src=x>")
    await tab.get_by_role("button", name="Stop").click()
    await expect(tab.locator("#recent")).to_contain_text("Stopped.")
    await say(tab, f"Is {KEY} good?")
    await expect(tab.locator("#toast")).to_contain_text("Redact secrets")
    await expect(tab.locator("#message")).to_have_value(f"Is {KEY} good?")
    await tab.get_by_label("Model").fill("p/bob")
    await say(tab, "Two?")
    await expect(tab.locator("#recent .theirs")).to_have_text("p/bob Re: Two?", use_inner_text=True)
    await tab.locator("#message").fill("Half a thought")
    await tab.get_by_role("button", name="Fold").click()
    await expect(tab.locator("#recent .fold")).to_contain_text("Re: Write a summary")
    await expect(tab.locator("#message")).to_have_value("Half a thought")
    assert [call.model for call in world.calls()] == ["ada", "bob", "bob"]


async def test_a_finding_opens_a_chat_with_the_chair(world, site, tab):
    world.panel.usual = lambda call: echo(call, or_usual=True)
    await tab.goto(site.url(await site.review(), "/findings"))
    await tab.locator("#docket a").first.click()
    claim = await tab.locator("#detail .claim").inner_text()
    await tab.get_by_role("button", name="Ask about this").click()
    await say(tab, "Why?")
    await expect(tab.locator("#recent")).to_contain_text("Re: Why?")
    assert claim in world.calls("chief")[-1].body["messages"][-1]["content"]


async def test_a_page_takes_no_press_before_its_script_has_come(world, site, tab):
    async def slowly(route):
        await asyncio.sleep(0.5)
        await route.continue_()

    world.panel.usual = echo
    chat = await site.council.chat(NewChat(models=["p/ada"]))
    await tab.route("**/static/*.js", slowly)
    await tab.goto(f"{site.root}chats/{chat.id}", wait_until="commit")
    await tab.locator("#message").fill("Soon?")
    await tab.get_by_role("button", name="Send").click()
    await expect(tab.locator("#recent")).to_contain_text("Re: Soon?")


async def test_a_seats_reply_is_watched_blind_as_it_is_written(world, site, tab):
    said = fenced({"overall": "Fine.", "findings": []}, "I am p/ada, and I think aloud. " * 40)
    world.panel.once("ada", "review", Answer(said, hold=site.released))
    run = await site.begin()
    await tab.goto(site.url(run, "/seats"))
    await site.until(run, lambda state: sum(bool(x.outcome) for x in state.legs.values()) == 2)
    await expect(tab.locator("#body").get_by_text("writing")).to_have_count(1)
    await tab.locator("#body").get_by_text("writing").click()
    await expect(tab.locator("#detail .writing")).to_contain_text("I am")
    assert "ada" not in await tab.locator("#detail").inner_text()
    site.released.set()
    await run.result()
    assert world.sql("SELECT * FROM leases") == []


async def test_the_box_for_reading_the_repository_starts_as_the_team_has_it(world, site, tab):
    shop(world.path)
    await tab.get_by_role("link", name="New council").click()
    await expect(box := tab.get_by_label("Let the models read")).not_to_be_checked()
    write(world.path, {".council.toml": "repo = true\n"})
    git(world.path, "add", ".council.toml")
    git(world.path, "commit", "-m", "Read the repository")
    await tab.reload()
    await expect(box).to_be_checked()


async def test_a_council_is_estimated_and_started(world, site, tab):
    world.provide(input_price=3, output_price=15)
    shop(world.path)
    write(world.path, {"fresh.py": "fresh = 1\n"})
    git(world.path, "add", "fresh.py")
    await tab.get_by_role("link", name="New council").click()
    files = {
        "a.pdf": pdf("Words of a PDF"),
        "b.png": picture(),
        "c.txt": "Déjà vu".encode("utf-16"),
    }
    given = [{"name": n, "mimeType": "x/y", "buffer": data} for n, data in files.items()]
    await tab.get_by_label("Files").set_input_files(given)
    await tab.get_by_label("Text", exact=True).fill("Pasted words.")
    await tab.get_by_label("Git change").select_option("staged")
    for name in ("p/ada", "p/bob"):
        await tab.get_by_label(f"{name} $3 in, $15 out").check()
    await tab.get_by_label("Chair", exact=True).fill("p/chief")
    await tab.get_by_role("button", name="Estimate").click()
    await expect(tab.locator("#shown")).to_contain_text("in 5 calls")
    assert not world.calls()
    await tab.get_by_role("button", name="Start").click()
    await expect(tab.locator("#verdict")).to_contain_text("Fix these first")
    first = world.calls()[0]
    wanted = "Words of a PDF", "Déjà vu", "Pasted words.", "+fresh = 1"
    assert all(text in first.prompt for text in wanted) and colours(first) == ["red"]


async def convene(site, **form):
    form = {"kind": "review", "seat": "p/ada,p/bob", "chair": "p/chief", "text": "A plan."} | form
    return await site.http.post(f"{site.root}new/start", data=form, headers={"origin": site.origin})


@pytest.mark.parametrize("kind", ["task", "stress-test", "decide", "fanout", "chat"])
async def test_each_kind_starts_once_however_often_it_is_pressed(world, site, kind):
    form = {"kind": kind, "prompt": "Do it?", "run": (name := world.name()), "seat": "p/ada"}
    form |= {"seat": "p/ada,p/bob"} if kind == "task" else {}
    for _ in range(2):
        assert (await convene(site, **form)).json()["go"].endswith(name)
    result = await (await site.council.attach(name)).result(resume=False)
    assert (result.status, result.usage.calls) == ("complete", len(world.calls()))


async def test_nothing_outside_its_folder_is_read_and_the_guards_hold(world, site):
    for form, words in [
        ({"change": "uncommitted"}, "top of a git repository"),
        ({"repo": "/"}, "top of a git repository"),
        ({"seat": "gguf:/a.gguf,p/bob"}, "model's file"),
        ({"text": KEY}, "Redact secrets"),
        ({"ceiling": "lots"}, "ceiling"),
    ]:
        assert words in (await convene(site, **form)).text
    assert (await site.http.post(f"{site.root}new/start", data={})).status_code == 403
    assert not (world.calls() or await site.council.runs())


async def test_a_chats_folder_elsewhere_is_not_read_anew(world, site, tmp_path_factory):
    write(elsewhere := tmp_path_factory.mktemp("elsewhere"), {"a.txt": "A.\n"})
    chat = await site.council.chat(NewChat(models=["p/ada"], repo=elsewhere))
    url, headers = f"{site.root}chats/{chat.id}/refresh", {"origin": site.origin}
    assert "not within the workspace" in (await site.http.post(url, headers=headers)).text


async def test_the_page_forgets_a_turn_that_the_store_has_lost(world, site):
    world.panel.usual = echo
    chat = await site.council.chat(NewChat(models=["p/ada"]))
    await chat.ask("Apples?")
    assert "Re: Apples?" in (await site.http.get(f"{site.root}chats/{chat.id}")).text
    world.sql("DELETE FROM events WHERE seq >= (SELECT seq FROM events WHERE id = 'chat:1')")
    await chat.ask("Cherries?")
    page = (await site.http.get(f"{site.root}chats/{chat.id}")).text
    assert ("Re: Apples?" in page, "Re: Cherries?" in page) == (False, True)


async def test_the_page_says_that_a_councils_verdict_is_missing(world, site, tab):
    run_id = (await site.review()).id
    chat = await site.council.chat(NewChat(models=["p/ada"]))
    await chat.note("Convening.", council=run_id)
    await tab.goto(f"{site.root}runs/{chat.id}")
    await expect(tab.locator(".fault-line")).to_contain_text(f"No verdict of council {run_id}")
    await tab.goto(site.root)
    await expect(tab.get_by_text("awaits a verdict")).to_have_count(1)


async def test_the_model_of_a_turn_that_never_began_is_hidden_too(world, site):
    chat = await site.council.chat(NewChat(models=["p/ada"]))
    await chat.ask("One?")
    await chat.switch("p/spare")
    world.server.models = ["ada"]
    async with Council() as later:  # which has not seen the old list
        assert (await (await later.chat(chat.id)).ask("Two?")).error
    assert "p/spare" in await site.text(chat, "/overview?blind=off")
    assert "p/spare" not in await site.text(chat, "/overview?blind=on")


@pytest.mark.parametrize("way", ["about", "verdict", "no verdict"])
async def test_the_models_in_another_runs_losses_are_hidden_too(world, site, way):
    world.panel.always("bob", "review", refusal(403, "No."))
    if way == "about":
        chat = await site.council.chat((await site.review()).id)
    else:
        chat = await site.council.chat(NewChat(models=["p/ada"]))
        await chat.ask("One?")
        run = await chat_councils.convene(site.council, chat, ["p/ada", "p/bob", "p/cyd"])
        end = await run.result()
        if way == "verdict":
            verdict = chat_councils.verdict_of(await run.view(), await run.verdict(), end)
            await chat_councils.tell_verdict(chat, end, verdict)
        else:
            await chat_councils.tell_no_verdict(
                chat, run.id, "p/bob is not in the model list of p."
            )

    async def pages(blind):
        tabs = ["/overview", "/seats", "/timeline"]
        return "".join([await site.text(chat, f"{tab}?blind={blind}") for tab in tabs])

    assert "p/bob" in await pages("off")
    assert re.findall(r".{0,60}\bbob\b.{0,20}", await pages("on")) == []
