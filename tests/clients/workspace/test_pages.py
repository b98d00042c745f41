import asyncio
import re
from datetime import UTC, datetime, timedelta
from html import unescape
from types import SimpleNamespace

from council.clients.orders import Fanout
from council.clients.scripted.server import Answer
from council.clients.workspace.following import Silences
from council.clients.workspace.material import sheets
from council.schemas.requests import File, Material
from council.schemas.tally import Grounding
from tests.support.panel import ballot, fenced, finding, refusal
from tests.support.world import BENCH, wait_for

TABS = ["", "/findings", "/votes", "/seats", "/material", "/timeline", "/files"]
NAMES = re.compile(r"\b(ada|bob|cyd|chief|spare|claude)\b", re.IGNORECASE)


def legs(html):
    return re.findall(r'data-item="(leg-\w+)"', html)


async def everything(site, run, query=""):
    pages = [await site.text(run, tab + query) for tab in TABS]
    details = [f"/detail/{anchor}" for anchor in re.findall(r'href="#(f\d+)"', pages[1])]
    for leg in legs(pages[3]):
        details += [f"/{kind}/{leg}{end}" for kind in ("detail", "text") for end in ("", "-packet")]
    return "\n".join(pages + [await site.text(run, each + query) for each in details])


async def test_a_live_run_sends_no_model_name_until_the_reader_asks(site):
    panel = site.world.panel
    (site.world.path / "plan.md").write_text("Ask p/bob, or Claude. See review-p-ada.md.\n")
    said = finding("x" * 392 + " p/chief knows", quote="Ask p/bob", location="by ADA")
    panel.always("ada", "review", fenced({"overall": "I am ada.", "findings": [said]}))
    panel.always("cyd", "review", refusal(401, "No access to cyd"))
    site.hold("chief", "chair")
    run = await site.begin(fallbacks={"p/cyd": "p/spare"})
    await site.until(run, lambda state: ("chair", "chair") in state.legs)

    blind = await everything(site, run)
    assert NAMES.findall(blind) == [] and "p/ch" not in blind
    assert "No access to [model]" in blind
    assert "Ask [model]" in blind and "Ask Model" not in blind  # which would tell who p/bob is
    refusals = [
        await site.http.get(site.url(run, "/file/run.json")),
        await site.http.get(site.url(run, "/file/nothing")),
    ]
    assert [(r.status_code, NAMES.findall(r.text)) for r in refusals] == [(400, [])] * 2
    shown = set(NAMES.findall(await everything(site, run, "?blind=off")))
    assert {"ada", "bob", "cyd", "chief", "spare"} <= shown

    site.released.set()
    await run.result()
    assert "p/ada" in await site.text(run)
    assert NAMES.findall(await everything(site, run, "?blind=on")) == []
    refused = await site.post(run, "retry?blind=on", chair="p/ada")
    assert "is also on the bench" in refused.text and "ada" not in refused.text


async def test_a_judges_packet_is_what_the_provider_received(site):
    run = await site.review()
    anchors = legs(await site.text(run, "/seats"))
    packets = [await site.text(run, f"/text/{anchor}-packet") for anchor in anchors]
    sent = [request.prompt for request in site.world.calls()]
    assert len(packets) == 7 and sorted(packets) == sorted(sent)
    assert await site.text(run, "/file/tally.json") == await run.read("tally.json")
    assert str((await site.http.get(f"{site.root}runs/last/votes")).url) == site.url(run, "/votes")


async def test_a_loss_leads_every_tab_and_a_retry_mends_it(site):
    site.world.panel.once("cyd", "review", refusal(402, "Out of credit"))
    run = await site.review(max_cost=2)
    for tab in TABS:
        head = (await site.text(run, tab)).partition('id="tabs"')[0]
        assert "Out of credit" in head and "degraded" in head and "of $2.0000" in head
    assert "not a positive amount" in (await site.post(run, "retry", ceiling="nan")).text
    going = (await site.post(run, "retry", ceiling="$3")).json()["go"]
    await site.stop()  # the run does not need it
    retried = await (await site.council.attach(going.rpartition("/")[2])).result(resume=False)
    assert (retried.status, retried.retry_of, retried.options.max_cost) == ("complete", run.id, 3)
    assert site.world.paid()["ada", "review"] == 1


async def test_a_paused_run_is_resumed_in_the_background(site):
    site.hold("bob", "review")
    host = site.world.spawn("run", "plan.md", *BENCH)
    await asyncio.to_thread(wait_for, lambda: site.world.calls("bob"))
    host.terminate()
    await asyncio.to_thread(site.world.finish, host)
    run = await site.council.attach("last")
    assert "do/resume" in await site.text(run)
    assert (await site.post(run, "resume")).status_code == 200
    await site.stop()
    assert (await (await site.council.attach(run.id)).result(resume=False)).verdict


async def test_reasons_load_on_demand_and_bad_requests_change_nothing(site):
    site.world.panel.always("*", "judge", lambda request: ballot(request, lambda _: "dispute"))
    run = await site.review()
    assert "I checked." not in "".join([await site.text(run, tab) for tab in TABS])
    assert (await site.text(run, "/detail/f2v1")).count("I checked.") == 2
    for tail in ("/nowhere", "/detail/f99", "/detail/leg-0", "/text/x", "/file/x"):
        assert (await site.http.get(site.url(run, tail))).status_code == 404
    for form, told in [
        ({"finding": "f1", "decision": "ok"}, "no decision"),
        ({"finding": "f99", "decision": "denied"}, "no such finding"),
        ({"finding": "f1", "decision": "denied", "note": "x" * 300_000}, "too much"),
    ]:
        assert told in (await site.post(run, "triage", **form)).text
    assert not (await run.view()).state.decisions


async def test_other_protocols_show_their_reports_and_keep_blind(site):
    stress = await site.demo("stress-test")
    assert "Genuine Disagreements" in await site.text(stress)
    tabs = [tab for tab in TABS if tab not in ("/findings", "/votes")]
    assert "atlas" in await site.text(stress, "/seats")
    assert "atlas" not in "".join([await site.text(stress, f"{tab}?blind=on") for tab in tabs])
    assert (await site.http.get(site.url(stress, "/votes"))).status_code == 404

    site.world.panel.always("*", "*", lambda r: f"Use **Postgres**, says p/{r.model}. </main><b>")
    models = [f"p/{model}" for model in ("ada", "bob", "cyd", "dee", "eve")]
    fanout = await site.council.start(Fanout(prompt="Which database?", models=models))
    await fanout.result()
    blind = await site.text(fanout, "?blind=on")
    assert blind.count("<strong>Postgres</strong>, says [model]. &lt;/main&gt;&lt;b&gt;") == 5
    assert re.findall(r"<h3>Model (\d)", blind) == list("12345") and not NAMES.search(blind)


async def test_the_list_is_searched_and_insights_add_up(site):
    panel = site.world.panel
    panel.always("*", "*", lambda request: Answer(panel.usual(request), cost=0.25))
    tagged, plain = await site.review(tag="cache 100%"), await site.review()

    async def listed(**query):
        page = await site.http.get(site.root, params=query)
        return re.findall(r'<tr id="run-(\w+)"', page.text)

    assert await listed(limit="many") == [plain.id, tagged.id]
    assert await listed(search="%") == await listed(tag="cache 100%") == [tagged.id]
    assert await listed(status="failed") == await listed(status="\x00") == []
    await site.post(plain, "triage", finding="f1", decision="denied")
    page = (await site.http.get(f"{site.root}insights?days=7")).text
    assert "$3.5000 in 14 calls" in page and page.count('class="slot"') == 7
    assert page.count("<span>100%</span>") == 3 and page.count("<span>0%</span>") == 4


async def test_an_answer_to_an_older_draft_is_refused(site):
    run = await site.review(require_approval=True)
    for form in (
        {"answer": "ok", "round": 1},
        {"answer": "approve"},
        {"answer": "approve", "round": 2},
    ):
        assert (await site.post(run, "approve", **form)).status_code == 400
    assert "Nobody has approved this yet" in await run.read("report.html")
    assert (await site.post(run, "approve", answer="discard", round=1)).status_code == 200
    for page in (await site.text(run), await run.read("report.html")):
        assert '"headline">Discarded' in page and "Draft 1, by" in page


async def test_a_page_that_was_shown_before_tells_of_a_text_that_has_gone_since(site):
    run, lost = await site.review(), "The store lacks part of this run"
    assert lost not in await site.text(run)
    site.world.sql("DELETE FROM texts WHERE CAST(body AS TEXT) LIKE '%Point 1 of ada%'")
    assert lost in await site.text(run)


async def test_a_run_whose_texts_are_gone_still_has_a_page(site):
    run = await site.review()
    site.world.sql("DELETE FROM text_uses")
    site.world.sql("DELETE FROM texts")
    assert "p/ada" in await site.text(run)
    assert "The store has no text" in unescape(await site.text(run, "/material"))


def test_findings_sit_at_their_lines_in_a_diff_and_on_later_sheets():
    def at(file, line):
        place = Grounding(found=True, file=file, line=line) if file else Grounding(found=False)
        return SimpleNamespace(finding=SimpleNamespace(grounding=place))

    diff = "--- a/x.py\n+++ b/x.py\n@@ -40,2 +40,2 @@\n keep\n-old\n+new\n"
    long = "\n".join(f"line {n}" for n in range(1, 2001))
    files = [File(name="change.diff", text=diff), File(name="long.txt", text=long)]
    made, unplaced = sheets(
        Material(files=files), [at("x.py", 41), at("long.txt", 1999), at("", 0)]
    )
    pinned = [(sheet.name, row.line.text) for sheet in made for row in sheet.rows if row.entries]
    assert pinned == [("change.diff", "+new"), ("long.txt, part 2", "line 1999")]
    assert len(unplaced) == 1


def test_silence_counts_from_the_start_and_then_from_the_last_text():
    start, silences = datetime(2026, 1, 1, tzinfo=UTC), Silences()
    attempts = [SimpleNamespace(id="a", end=None, start=SimpleNamespace(ts=start))]

    def measure(seconds, chars):
        leases = {"a": SimpleNamespace(chars=chars)}
        return silences.measure(attempts, leases, start + timedelta(seconds=seconds))["a"]

    assert [measure(20, 0), measure(21, 5), measure(40, 5), measure(41, 6)] == [20, 0, 19, 0]
