"""Fixes, coverage and the next round, in a browser."""

import asyncio

from playwright.async_api import expect

from council import GitChange, Review
from tests.support.branch import Branch, module


async def test_a_fix_is_accepted_and_written_and_the_next_round_finds_it_fixed(world, site, tab):
    Branch(world).commit({"a.py": module("a", line3="a_3 = BUG"), "b.py": module("b")})
    bench = {"models": ["p/ada", "p/bob"], "chair": "p/chief"}
    order = Review(files=GitChange("main"), split=True, part_size=2, fail_on="fix", **bench)
    await (run := await site.council.start(order)).result()
    await tab.goto(site.url(run))
    await expect(tab.locator("#coverage")).to_contain_text("Part 2: 1 file")
    await tab.goto(site.url(run, "/findings"))
    await tab.locator("#docket a").first.click()
    await expect(tab.locator("#detail ins")).to_have_text("+a_3 = mended")
    await tab.get_by_role("button", name="Accept").click()
    await tab.get_by_text("Apply…").click()
    await tab.get_by_role("button", name="Write the fixes").click()
    await expect(tab.locator("#docket")).to_contain_text("accepted (applied)")
    assert "a_3 = mended" in (world.path / "a.py").read_text()
    await tab.get_by_text("Next round…").click()
    await tab.get_by_role("button", name="Start the round").click()
    await expect(tab.locator("#verdict")).to_contain_text("Round 2: 1 fixed, 0 still open")
    await expect(tab.locator("#masthead")).to_contain_text("gate passed")


async def test_blind_mode_hides_the_earlier_rounds_bench_too(world, site):
    branch = Branch(world)
    branch.commit({"a.py": module("a", line3="a_3 = BUG"), "b.py": "b\n"})
    for models in (["p/dee", "p/eve"], ["p/ada", "p/bob"]):
        order = Review(files=GitChange("main"), since="last", models=models, chair="p/chief")
        await (run := await site.council.start(order)).result()
        branch.commit({"b.py": f"{len(world.calls())}\n"})
    tails = ("", "/findings", "/votes", "/material", "/detail/f1", "/seats")
    pages = await asyncio.gather(*(site.text(run, f"{tail}?blind=on") for tail in tails))
    assert not any(name in page for page in pages for name in ("p/dee", "p/eve", "p/ada"))
    assert "p/dee" in await site.text(run, "/detail/f1?blind=off")
    branch.git("switch", "-qc", "other")
    refused = await site.post(run, "round")
    assert (refused.status_code, "no longer on the branch" in refused.text) == (400, True)


async def test_a_finding_offers_no_chat_where_there_is_no_ruling_to_talk_about(world, site):
    Branch(world).commit({"a.py": module("a", line3="a_3 = BUG")})
    bench = {"models": ["p/ada", "p/bob"], "chair": "p/chief"}
    order, offered = Review(files=GitChange("main"), since="last", **bench), []
    for _ in ("a review", "a round with no change"):
        await (run := await site.council.start(order)).result()
        offered.append("Ask about this" in await site.text(run, "/detail/f1"))
    assert offered == [True, False]
