import re
import threading
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from council import GitChange
from council.clients.orders import Review
from council.clients.scripted.server import Answer
from council.clients.workspace.material import sheets
from council.projections.reports.filters import code_spans
from council.rules.places.grounding import Grounder
from council.schemas.requests import File, Material
from tests.support.panel import ballot, fenced, finding
from tests.support.repository import CALLER, read_row, shop

BENCH = {"models": ["p/ada", "p/bob", "p/cyd"], "chair": "p/chief"}


def patch(path, rows, blobs="1111111..2222222"):
    old, new = (sum(row[0] in signs for row in rows) for signs in (" -", " +"))
    header = f"diff --git a/{path} b/{path}\nindex {blobs} 100644\n--- a/{path}\n+++ b/{path}\n"
    return f"{header}@@ -1,{old} +1,{new} @@ def main():\n" + "".join(f"{row}\n" for row in rows)


async def debated_change(site):
    """24 files on three sheets. One finding is on removed code, and one is debated."""

    def rows(n):
        return [" import os", f"-check({n})", *(f"+value_{n}_{m} = {m}" for m in range(150))]

    diff = "".join(patch(f"src/mod{n}.py", rows(n)) for n in range(24))
    (site.world.path / "change.diff").write_text(diff)
    late = finding("`value_20_99` is never read.", quote="value_20_99 = 99", severity="blocker")
    gone = finding("The call of ``check`` is gone.", quote="check(3)", location="src/mod3.py")
    panel = site.world.panel
    for model, found in {"ada": [late], "bob": [gone], "cyd": []}.items():
        panel.always(model, "review", fenced({"overall": "Mind `os`.", "findings": found}))
    panel.always(
        "cyd", "judge", lambda r: ballot(r, lambda c: "dispute" if "read" in c else "agree")
    )

    def ruling(request):
        named = re.findall(r"\b([A-Z]\d+) \[blocker", request.prompt)[:1]
        said = {"synthesis": "Read it.", "questions": ["Who calls `main`?"], "mustFix": named}
        return fenced(said | {"verdict": "Fix these first"})

    panel.always("chief", "chair", ruling)
    run = await site.council.start(Review(files="change.diff", debate=True, **BENCH))
    await run.result()
    return run


async def test_a_diff_has_a_file_list_and_a_finding_links_to_its_line(tab, site):
    run = await debated_change(site)
    await tab.goto(site.url(run, "/material"))
    files = tab.get_by_role("navigation", name="Files").get_by_role("link")
    await expect(files).to_contain_text([f"src/mod{n}.py" for n in range(24)])
    await files.nth(13).click()
    await expect(tab.get_by_role("heading", name="src/mod13.py")).to_be_in_viewport()

    for size in ({"width": 1200, "height": 700}, {"width": 390, "height": 800}):
        await tab.set_viewport_size(size)
        for place, line in {
            "mod20.py:101": "+value_20_99",
            "mod3.py:2, removed": "-check(3)",
        }.items():
            await tab.goto(site.url(run, "/findings"))
            await tab.locator("#docket > a", has_text=place).click()
            await tab.locator("#detail").get_by_role("link", name=place).click()
            quoted = tab.locator(".line.quoted:has(+ .pin.chosen)")
            await expect(quoted).to_contain_text(line)
            await quoted.click(trial=True)  # nothing covers it
            await expect(quoted).to_be_in_viewport()
    await tab.goto(site.url(run, "/material?sheet=3"))
    await tab.get_by_role("switch").click()
    await expect(tab.get_by_role("switch")).to_be_checked()
    await expect(tab.get_by_role("heading", name="src/mod23.py")).to_be_visible()


async def test_a_debate_and_what_must_be_fixed_can_be_read_on_a_phone(tab, site):
    run = await debated_change(site)
    await tab.set_viewport_size({"width": 390, "height": 800})
    await tab.goto(site.root)
    await expect(tab.locator("#runs tbody")).to_contain_text("Fix these first", use_inner_text=True)
    for tail in ("", "/findings", "/material", "/votes"):
        await tab.goto(site.url(run, tail))
        assert "`" not in await tab.locator("main").inner_text()
        assert await tab.evaluate("document.body.scrollWidth") == 390
    await expect(tab.get_by_text("† changed in debate")).to_be_visible()
    await expect(tab.locator(".matrix .claim code").first).to_be_visible()
    await tab.get_by_role("link", name="agree, was dispute").click()
    await expect(tab.locator("#detail .debate dd")).to_contain_text(
        ["I checked.", "It holds.", "Convinced."]
    )
    await expect(tab.locator("#detail .tags")).to_contain_text("must fix")


async def test_a_file_is_saved_under_its_name_and_the_report_can_be_seen(tab, site):
    run = await site.review()
    await tab.goto(site.url(run, "/files"))
    for name in ("report.html", "report.md", "verdict.json", "events.jsonl"):
        async with tab.expect_download() as saving:
            await tab.locator(".files li", has_text=name).get_by_text("Save").click()
        saved = await saving.value
        assert saved.suggested_filename == name
        assert (await saved.path()).read_text() == await run.read(name)
    await tab.get_by_role("link", name="report.html").click()
    await expect(tab.locator(".headline")).to_have_css("font-weight", "750")
    policy = (await site.http.get(tab.url)).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; style-src 'sha256-") and "script" not in policy
    assert (await site.http.get(f"{tab.url}?blind=on")).status_code == 400


async def test_the_list_is_searched_by_parts_of_words_and_tags(tab, site):
    await site.review(tag="Über-nightly")
    decision = await site.demo("decide")
    rows = tab.locator("#runs tbody tr")
    for label, words, found in [
        ("Search runs", "über", "plan.md"),
        ("Search runs", "decide", decision.id),
        ("Search runs", "cache plan über", "plan.md"),
        ("Tag", "NIGHT", "plan.md"),
    ]:
        await tab.goto(site.root)
        await tab.get_by_label(label).fill(words)
        await expect(rows).to_have_text([re.compile(found)])


def test_in_a_series_of_commits_a_finding_stands_in_its_own():
    first = patch("a.py", ["+one = 1"], "0000000..1111111")
    second = patch("a.py", ["-one = 1", "+two = 2"], "1111111..2222222")
    text = f"From 1\nSubject: Add\n\n{first}From 2\nSubject: Change\n\n{second}"
    material = Material(files=[File(name="mails.patch", text=text)])
    quotes = ["two = 2", "one = 1", "Subject: Change"]
    findings = [SimpleNamespace(quote=q, grounding=Grounder(material).ground(q)) for q in quotes]
    (sheet,), unplaced = sheets(material, [SimpleNamespace(finding=each) for each in findings])
    pinned = {e.finding.quote: row.line.text for row in sheet.rows for e in row.entries}
    assert ([pinned[q] for q in quotes], unplaced) == (["+two = 2", "+one = 1", quotes[2]], [])
    assert [row.line.text for row in sheet.rows] == text.splitlines()


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Use `a` or ``b`c``.", ["Use ", "a", " or ", "b`c", "."]),
        ("`a` and a stray `", ["", "a", " and a stray `"]),
        ("Cut in `long_na…", ["Cut in ", "long_na", "…"]),
    ],
)
def test_code_in_a_claim_is_told_from_its_text(text, parts):
    assert code_spans(text) == parts


async def test_what_a_seat_reads_shows_live_and_blind_and_so_does_cited_code(tab, site):
    shop(tree := site.world.path / "tree")
    gate, panel = threading.Event(), site.world.panel
    found = finding("It breaks.", location="shop/basket.py:5", quote="'EUR'", evidence=[CALLER])
    calls = [("search", {"pattern": "<b>ada</b>"}), read_row(7)]
    panel.once(
        "ada", "review", Answer("", calls=calls), Answer(fenced({"findings": [found]}), hold=gate)
    )
    run = await site.council.start(Review(files=GitChange(repo=tree), repo=True, **BENCH))
    await tab.goto(site.url(run, "/seats?blind=on"))
    row = tab.get_by_role("row").filter(has_text="2 tool calls")
    await expect(row).to_contain_text("read long.txt:7-7")
    await row.get_by_role("link").click()
    await expect(tab.locator(".reads")).to_contain_text("search <b>[model]</b>")
    gate.set()
    await run.result()
    await tab.goto(site.url(run, "/findings"))
    await tab.get_by_text("It breaks.").first.click()
    await expect(tab.locator(".cited")).to_contain_text("5:     return sum(price_of(")
    await expect(tab.locator(".cited")).to_contain_text("Checked: shop/basket.py:5")
