"""Resume, Retry and Request changes, and what the page says while a run cannot go on."""

import asyncio
import shutil

from playwright.async_api import expect

from tests.support.panel import refusal, usual
from tests.support.world import BENCH, wait_for

KEY = "sk-test-0123456789abcdef"


async def paused_run(site, *flags):
    site.hold("bob", "review")
    host = site.world.spawn("run", "plan.md", *BENCH, *flags)
    await asyncio.to_thread(wait_for, lambda: site.world.calls("bob"))
    host.terminate()
    await asyncio.to_thread(site.world.finish, host)
    return await site.council.attach("last")


def printed_list(world):
    return world.finish(world.spawn("list")).out


async def ended(site, name):
    return await (await site.council.attach(name.rpartition("/")[2])).result(resume=False)


async def test_resume_goes_by_todays_config_and_keys(site):
    world, config = site.world, site.world.home / "config.toml"
    world.provide(key_env="P_KEY")
    world.set(P_KEY=KEY)  # in another shell than the workspace's
    run = await paused_run(site)
    config.write_text("")
    assert "`council provider add`" in (await site.post(run, "resume")).text
    world.provide(key_env="P_KEY")
    assert "`council key PROVIDER`" in (await site.post(run, "resume")).text
    (keys := world.home / ".env").write_text(f"P_KEY={KEY}-stored\n")
    try:
        assert (await site.post(run, "resume")).status_code == 200
        assert (await ended(site, run.id)).verdict
    finally:
        keys.unlink()
    assert world.calls("chief")[0].headers["authorization"] == f"Bearer {KEY}-stored"


async def test_resume_can_raise_the_ceiling(tab, site):
    run = await paused_run(site, "--max-cost", 2)
    await tab.goto(site.url(run))
    await tab.get_by_label("A higher ceiling").fill("1")
    await tab.get_by_role("button", name="Resume").click()
    await expect(tab.get_by_role("alert")).to_contain_text("can only be raised")
    await tab.get_by_label("A higher ceiling").fill("$5")
    await tab.get_by_role("button", name="Resume").click()
    await expect(tab.locator("#spent")).to_contain_text("of $5.00")
    assert (await ended(site, run.id)).options.max_cost == 5


async def test_retry_pressed_twice_pays_once_and_lands_beside_the_original(tab, site, monkeypatch):
    world = site.world
    world.panel.once("cyd", "review", refusal(402, "Out of credit"))
    run = await site.review()
    await tab.goto(site.url(run))
    (elsewhere := world.path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    site.hold("cyd", "review")
    presses = await asyncio.gather(site.post(run, "retry"), site.post(run, "retry"))
    (going,) = {press.json()["go"] for press in presses}
    site.released.set()
    retry = await ended(site, going)
    assert (retry.status, retry.out_dir) == (
        "complete",
        str(world.path / f"council-{retry.run_id}"),
    )
    await expect(tab.locator("#masthead")).to_contain_text(f"retried by {retry.run_id}")
    assert len(world.calls("cyd", "review")) == 2

    calls = len(world.calls())
    late = await ended(site, (await site.post(run, "retry")).json()["go"])
    assert (late.status, len(world.calls())) == ("complete", calls)
    (listed,) = await site.council.runs(status="degraded")
    assert listed.retried_by == [retry.run_id, late.run_id]
    await tab.goto(site.root)
    await expect(tab.locator("#runs tr", has_text="retried")).to_have_id(f"run-{run.id}")
    assert "degraded (1 loss, retried)" in await asyncio.to_thread(printed_list, world)


async def test_blind_mode_follows_the_reader_to_a_retry_and_back(tab, site):
    site.world.panel.once("cyd", "review", refusal(402, "Out of credit"))
    await tab.goto(site.url(run := await site.review(), "?blind=on"))
    await tab.get_by_text("Retry…").click()
    await tab.get_by_role("button", name="Start the retry").click()
    await expect(tab.locator("#masthead")).to_contain_text(f"retry of {run.id}")
    assert tab.url.endswith("?blind=on")
    await ended(site, tab.url.removesuffix("?blind=on"))
    await tab.locator("#masthead").get_by_role("link", name=run.id).click()
    await expect(tab).to_have_url(site.url(run, "?blind=on"))


async def test_a_draft_without_a_result_is_offered_a_retry_and_no_approval(tab, site):
    site.world.panel.once("chief", "chair", refusal(402, "Out of credit"))
    run = await site.review(require_approval=True)
    await tab.goto(site.url(run))
    await expect(tab.get_by_text("The chair gave no result to approve.")).to_be_visible()
    await expect(tab.get_by_role("button", name="Approve")).to_have_count(0)
    await tab.get_by_role("button", name="Retry", exact=True).click()
    await expect(tab.get_by_text("This result waits for your answer.")).to_be_visible()
    await expect(tab.locator("#masthead")).to_contain_text(f"retry of {run.id}")
    assert len(site.world.calls()) == 8


async def test_requested_changes_ask_a_slow_chair_once_and_never_show_a_pause(tab, site):
    run = await site.review(require_approval=True)
    site.hold("chief", "chair")
    await tab.goto(site.url(run))
    await tab.evaluate("""() => {
        window.states = new Set();
        const note = () => states.add(document.querySelector("#masthead .state").textContent);
        new MutationObserver(note).observe(document.body, {subtree: true, characterData: true});
    }""")
    await tab.get_by_label("Your note").fill("Name an owner.")
    async with tab.expect_response("**/do/approve") as answered:
        await tab.get_by_role("button", name="Request changes").click()
    assert (await answered.value).ok
    await expect(tab.locator("#under-way .doing.is-busy")).to_have_text("writing")
    site.released.set()
    await expect(tab.get_by_text("Draft 2 waits for your answer.")).to_be_visible()
    assert await tab.evaluate("[...states].sort()") == ["running", "waiting for approval"]
    assert len(site.world.calls("chief")) == 2


async def test_every_view_tells_of_an_outage_until_it_is_over(tab, site):
    panel = site.world.panel
    panel.always("*", "judge", refusal(503, "We are down.", {"retry-after": "1"}))
    run = await site.begin()
    await expect(tab.locator("#runs")).to_contain_text("held up")
    await expect(tab.locator("#runs")).to_contain_text("We are down.")

    def listed():
        return "running (held up)" in (out := printed_list(site.world)) and out

    assert "We are down." in await asyncio.to_thread(wait_for, listed)
    await tab.goto(site.url(run, "/material"))
    await expect(tab.locator(".notice", has_text="Held up")).to_contain_text("We are down.")
    panel.always("*", "judge", usual)
    await expect(tab.locator("#masthead .state")).to_have_text("complete")
    await expect(tab.locator(".notice")).to_have_count(0)


async def test_triage_after_the_folder_has_moved_says_that_its_files_are_stale(tab, site):
    run = await site.review()
    moved = shutil.move(run.folder, site.world.path / "archive")
    await tab.goto(site.url(run, "/files#f1"))
    await expect(tab.locator(".lede")).to_contain_text("is not at")
    await tab.keyboard.press("a")
    notice = tab.locator(".notice", has_text="Folder")
    await expect(notice).to_contain_text(f"council rebuild {run.id} --out-dir")
    assert not run.folder.exists()
    shutil.move(moved, run.folder)
    await tab.keyboard.press("d")
    await expect(notice).to_have_count(0)
    assert '"denied"' in (run.folder / "verdict.json").read_text()
