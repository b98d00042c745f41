import asyncio

from playwright.async_api import expect

from council.schemas.verdict import DecisionEntry
from tests.support.panel import due, fenced, labels, review


async def long_review(tab, site, tail="/findings"):
    site.world.panel.always("ada", "review", review(*(f"Claim {n}." for n in range(12))))
    run = await site.review()
    await tab.goto(site.url(run, tail))
    await expect(tab.locator("#link")).to_have_text("Connected")
    return run, await tab.locator("#docket .id, .matrix a.id").all_inner_texts()


async def hold_requests(tab):
    """A network so slow that no detail or action gets through, until the event is set."""
    released = asyncio.Event()

    async def late(route):
        await released.wait()
        await route.continue_()

    await tab.route("**/{detail,do}/*", late)
    return released


async def decided(tab, run):
    await tab.evaluate("import(document.scripts[0].src + '/../triage.js').then(m => m.whenSaved())")
    return {id: (d.decision, d.note) for id, d in (await run.view()).state.decisions.items()}


async def test_typing_is_never_a_command_however_slow_the_server(tab, site):
    run, ids = await long_review(tab, site)
    released = await hold_requests(tab)
    await tab.keyboard.type("jamadd a default\nnfade\nd/add")
    await expect(tab.get_by_label("Filter")).to_have_value("add")
    released.set()
    assert await decided(tab, run) == {
        ids[0]: ("accepted", None),
        ids[1]: ("modified", "add a default"),
        ids[2]: ("denied", "fade"),
    }


async def test_words_that_miss_their_field_decide_nothing(tab, site):
    run, ids = await long_review(tab, site, "/votes#f1")
    # The keys' clock stands still, so that a busy machine puts no pause between them.
    await tab.evaluate("void Object.defineProperty(Event.prototype, 'timeStamp', {value: 1})")
    for words in ("/add a default", "we had a bad idea"):  # this tab has no filter
        await tab.keyboard.type(words + "\t")
    assert await decided(tab, run) == {}
    await tab.locator(".matrix a.id").first.click()
    await tab.keyboard.type("a")
    assert await decided(tab, run) == {ids[0]: ("accepted", None)}


async def test_a_decision_is_undone_or_taken_back(tab, site):
    run, ids = await long_review(tab, site)
    await run.triage([DecisionEntry(id=ids[0], decision="deferred", note="Later.")])
    await expect(tab.locator("#triaged")).to_contain_text("1 of 16")
    await tab.keyboard.type("jadu")
    assert await decided(tab, run) == {ids[0]: ("accepted", "Later.")}
    await expect(tab.locator("#docket .chosen .id")).to_have_text(ids[1])
    await tab.keyboard.type("u")
    assert await decided(tab, run) == {ids[0]: ("deferred", "Later.")}
    await tab.get_by_role("button", name="Take back").click()
    assert await decided(tab, run) == {}
    await expect(tab.locator("#triaged")).to_contain_text("0 of 16")
    await expect(tab.get_by_label("Note")).to_have_value("Later.")


async def test_undo_restores_each_duplicate_and_the_names_that_blind_mode_hides(tab, site):
    run, ids = await long_review(tab, site)
    await run.triage(
        [DecisionEntry(id=ids[1], decision="denied", duplicate_of=ids[0], note="p/ada misread.")]
    )
    before = await decided(tab, run)
    await tab.keyboard.type("b")
    await expect(tab.locator("#decisions")).to_contain_text("Model")
    await tab.reload()
    await tab.locator("#docket > a", has_text=ids[0]).first.click()
    await tab.keyboard.type("a")
    assert len(await decided(tab, run)) == 2
    await tab.keyboard.type("u")
    assert await decided(tab, run) == before == {ids[1]: ("denied", "p/ada misread.")}


async def test_a_note_is_shown_edited_and_saved_by_itself(tab, site):
    run, ids = await long_review(tab, site)
    note = tab.get_by_label("Note")
    await tab.keyboard.type("jnNot ours.\ndk")
    await expect(note).to_have_value("Not ours.")
    assert await decided(tab, run) == {ids[0]: ("denied", "Not ours.")}
    await tab.reload()
    await expect(note).to_have_value("Not ours.")
    await note.fill("")
    await tab.get_by_role("button", name="Accept").click()
    assert await decided(tab, run) == {ids[0]: ("accepted", None)}

    await tab.keyboard.type("knBy Friday.\n")
    assert await decided(tab, run) == {ids[0]: ("accepted", "By Friday.")}
    await note.fill("By Monday.")
    await tab.locator("#docket > a").nth(5).click()
    await expect(note).to_have_value("")
    await note.fill("Not sure yet.")
    await tab.reload()
    await expect(note).to_have_value("Not sure yet.")
    assert await decided(tab, run) == {ids[0]: ("accepted", "By Monday.")}


async def test_leaving_the_tab_waits_for_the_decisions_on_their_way(tab, site):
    run, ids = await long_review(tab, site)
    released = await hold_requests(tab)
    await tab.keyboard.type("jaaa3")
    released.set()
    await tab.wait_for_url("**/votes")
    assert set(await decided(tab, run)) == set(ids[:3])


async def test_a_failed_save_keeps_its_note_and_leaves_the_next_one_alone(tab, site):
    _, ids = await long_review(tab, site)
    released = await hold_requests(tab)
    await tab.keyboard.type("jmfirst\nmsec")
    await site.stop()
    released.set()
    await expect(tab.get_by_role("alert")).to_contain_text(f"Not saved. {ids[0]}")
    await tab.keyboard.type("ond")
    await expect(tab.get_by_label("Note")).to_have_value("second")
    await tab.locator("#docket > a").first.click()
    await expect(tab.get_by_label("Note")).to_have_value("first")


async def test_votes_keep_the_readers_place(tab, site):
    _, ids = await long_review(tab, site, "/votes")
    rows, name = tab.locator(".matrix tbody tr"), tab.locator("#detail .tags .id")
    for opener in ("a.vote", ".claim", "a.id"):
        await rows.nth(12).locator(opener).first.click()
        await tab.keyboard.press("j")
        await expect(name).to_have_text(ids[13])
    await rows.nth(12).locator("a.vote").first.click()
    await tab.keyboard.press("k")
    await expect(name).to_have_text(ids[11])


async def test_a_decision_in_the_material_passes_duplicates_and_shows_on_pins(tab, site):
    def votes(request):
        cast = [{"id": id, "verdict": "agree", "reason": "Yes."} for id in due(request)]
        for vote in cast:
            if vote["id"] in ("B1", "C1"):
                vote["duplicateOf"] = "A1"
        return fenced({"ranking": labels(request), "adjudications": cast})

    site.world.panel.always("*", "judge", votes)
    run = await site.review()
    await tab.goto(site.url(run, "/material"))
    await tab.keyboard.type("ja")
    assert set(await decided(tab, run)) == {"A1", "B1", "C1"}
    await expect(tab.locator(".pin", has_text="accepted")).to_have_count(3)
    await expect(tab.locator(".pin.chosen")).to_contain_text("Point 2")


async def test_an_approval_note_outlives_a_change_of_tab_but_not_of_run(tab, site):
    run, other = [await site.review(require_approval=True) for _ in range(2)]
    await tab.goto(site.url(run))
    await tab.get_by_label("Your note").fill("Name an owner.")
    await tab.get_by_role("link", name="Votes").click()
    await tab.wait_for_url("**/votes")
    await expect(tab.get_by_label("Your note")).to_have_value("Name an owner.")
    await tab.goto(site.url(other))
    await expect(tab.get_by_label("Your note")).to_have_value("")
