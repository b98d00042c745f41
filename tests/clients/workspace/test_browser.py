import asyncio

from playwright.async_api import expect

from council.clients.workspace import seats
from council.schemas.verdict import DecisionEntry
from tests.support.panel import due, fenced, finding, labels, refusal, review

HOSTILE = (
    '"><script>window.hit=1</script><img src=x onerror="window.hit=1"></main></style>'
    "[go](javascript:window.hit=1) ![](x.png) {{7*7}}\n\ndata: {}\n\n<form id=body>"
)


async def test_a_live_page_keeps_what_the_reader_has_open(tab, site, monkeypatch):
    monkeypatch.setattr(seats, "STALL_SECONDS", 0.5)
    site.world.panel.always("cyd", "review", refusal(402, "Out of credit"))
    site.hold("bob", "judge")
    await expect(tab.get_by_text("No runs yet.")).to_be_visible()
    run = await site.begin()
    await tab.get_by_role("link", name="plan.md").click()
    await expect(tab.locator(".doing", has_text="stalled")).to_be_visible()
    await tab.set_viewport_size({"width": 1100, "height": 380})
    await tab.get_by_role("link", name="Findings").click()
    await tab.locator("details.notice summary").click()
    await tab.locator("#row-f2").click()
    await expect(tab.locator("#detail")).to_contain_text("Raised by Model")
    await tab.get_by_label("Filter").fill("poi")

    await site.stop()
    await expect(tab.locator("#link")).to_contain_text("reconnecting")
    site.released.set()
    await run.result()
    await site.start()

    await expect(tab.locator("#masthead")).to_contain_text("Fix these first")
    await expect(tab.locator("#detail")).to_contain_text("I checked.")
    await expect(tab.locator("#detail")).to_contain_text("Raised by p/")
    await tab.keyboard.type("nt 2")
    await expect(tab.get_by_label("Filter")).to_have_value("point 2")
    await expect(tab.locator("#docket > a:visible")).to_have_count(2)
    await expect(tab.locator("#row-f2")).to_contain_class("chosen")
    await expect(tab.locator("details.notice")).to_have_attribute("open", "")


async def test_triage_by_keyboard_and_a_votes_reason(tab, site):
    site.world.panel.always("ada", "review", review(*(f"Claim {n}." for n in range(12))))
    run = await site.review()
    await tab.goto(site.url(run, "/findings"))
    ids = await tab.locator("#docket .id").all_inner_texts()
    await tab.keyboard.type("jadjfm")  # faster than any finding can load
    await expect(tab.get_by_label("Note")).to_be_focused()
    await tab.keyboard.type("half a")
    await run.triage([DecisionEntry(id=ids[-1], decision="denied")])
    await expect(tab.locator("#triaged")).to_contain_text("4 of 16")
    await tab.keyboard.type(" thought\n")
    await expect(tab.locator("#triaged")).to_contain_text("5 of 16")
    decided = (await run.view()).state.decisions
    told = [decided[id].decision if id in decided else None for id in ids[:5]]
    assert told == ["accepted", "denied", None, "deferred", "modified"]
    assert decided[ids[4]].note == "half a thought"

    await tab.set_viewport_size({"width": 1100, "height": 500})
    await tab.keyboard.press("3")
    await tab.locator(".matrix a.vote").last.click()
    await expect(tab.locator("#detail li.chosen")).to_contain_text("I checked.")
    scrolled = await tab.evaluate("scrollY")
    await run.triage([DecisionEntry(id=id, decision="deferred", note="Later.") for id in ids])
    await expect(tab.locator("#detail")).to_contain_text("Later.")
    await expect(tab.locator("#detail li.chosen")).to_be_visible()
    await expect(tab.locator(".matrix .decision")).to_have_text(["deferred"] * len(ids))
    # The marks make rows taller, and the browser scrolls on to keep the top one in place.
    assert await tab.evaluate("scrollY") >= scrolled > 0

    await site.stop()
    await tab.keyboard.press("a")
    await expect(tab.get_by_role("alert")).to_contain_text("Not saved.")


async def test_hostile_text_stays_text_and_nothing_overflows_a_phone(tab, site):
    def votes(request):
        cast = [{"id": id, "verdict": "dispute", "reason": HOSTILE} for id in due(request)]
        return fenced({"ranking": labels(request), "adjudications": cast}, HOSTILE)

    panel, words = site.world.panel, {"rationale": HOSTILE, "location": HOSTILE, "quote": HOSTILE}
    (site.world.path / "plan.md").write_text(HOSTILE + "w" * 400)
    found = {"overall": HOSTILE, "findings": [finding(HOSTILE, **words)]}
    panel.always("*", "review", fenced(found, HOSTILE))
    panel.always("cyd", "review", refusal(401, HOSTILE))
    panel.always("*", "judge", votes)
    ruling = {"synthesis": HOSTILE, "questions": [HOSTILE], "verdict": "Ship it"}
    panel.always("chief", "chair", fenced(ruling))
    run = await site.review(tag=HOSTILE)
    await tab.set_viewport_size({"width": 390, "height": 800})
    tails = ["#f1", "/findings?blind=on#f1", "/votes#f1v1", "/material#f2", "/seats", "/timeline"]
    for url in [site.root, *(site.url(run, tail) for tail in tails)]:
        await tab.goto(url)
        await expect(tab.locator("#link")).to_have_text("Connected")
        if url.endswith("/seats"):
            await tab.get_by_role("link", name="p/ada").first.click()
        await expect(tab.locator("#detail" if "#" in tab.url else "main")).to_contain_text(
            "<script>"
        )
        assert await tab.locator(".shell :is(script, img, [href^=javascript])").count() == 0
        assert await tab.evaluate("[window.hit, document.body.scrollWidth]") == [None, 390], url


async def test_changes_are_requested_and_the_next_draft_approved(tab, site):
    run = await site.review(require_approval=True)
    await tab.get_by_label("Search runs").fill("nothing")
    await expect(tab.get_by_text("No run matches.")).to_be_visible()
    await tab.goto(site.url(run))
    await tab.get_by_role("button", name="Request changes").click()
    await expect(tab.get_by_role("alert")).to_contain_text("Say what should change.")
    await tab.keyboard.type("Name an owner.")
    await tab.get_by_role("button", name="Request changes").click()
    await expect(tab.get_by_text("Draft 2 waits for your answer.")).to_be_visible()
    await expect(tab.get_by_label("Your note")).to_have_value("")
    assert "Name an owner." in site.world.calls("chief")[-1].prompt
    await tab.get_by_role("button", name="Approve").click()
    await expect(tab.locator("#masthead .state")).to_have_text("complete")
    assert [row.answer for row in (await run.status()).approvals] == ["request-changes", "approve"]


async def test_abort_asks_first(tab, site):
    site.hold("bob", "review")
    run = await site.begin()
    await site.until(run, lambda _: site.world.calls("bob"))
    await tab.goto(site.url(run))
    await tab.get_by_text("Abort…").click()
    time = await tab.locator(".meters dd").first.inner_text()
    await expect(tab.locator(".meters dd").first).not_to_have_text(time)
    assert not (await run.view()).state.end
    await tab.get_by_role("button", name="Abort the run").click()
    await expect(tab.locator("#masthead .state")).to_have_text("aborted")
    assert (await asyncio.wait_for(run.result(), 30)).status == "aborted"
