import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from council.projections.reports.markdown import escape
from council.projections.reports.prose import to_html, to_markdown
from council.projections.reports.review import render_html, render_markdown
from council.projections.reports.timeline import timeline
from council.rules.text.printable import one_line
from council.schemas.verdict import Verdict
from tests.support.tallies import call, counted, finding, leg, ruled, vote

both = pytest.mark.parametrize("render", [render_markdown, render_html])
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SHIP = {"model": "d", "verdict": "Ship it", "synthesis": "Looks fine."}
LOSS = {"kind": "degrade", "channel": "dead-leg", "what": "c died", "why": "a 500", "effect": "e"}
HOSTILE = (
    "</title></style><script>document.title='owned'</script><img src=x onerror=alert(1)>\"'"
    " onclick=x [link](evil:a) ![pic](pic.png) <evil:b> | cell | `` \x1b[2J\u202e\n\n"
    f"# Heading\n\n```\n---\n[ref]: evil:c\n{'W' * 300}"
)


def blocker_run(**facts):
    grounding = {"found": True, "file": "plan.md", "line": 4, "endLine": 6}
    findings = [
        finding("A1", "a", "blocker", claim="It locks.", quote="LOCK t", grounding=grounding),
        finding("B1", "b", claim="Locks too.", quote="made up", grounding={"found": False}),
    ]
    votes = [vote("A1", "c", reason="I saw it."), vote("B1", "c", duplicateOf="A1")]
    return ruled(counted(findings, votes), **facts)


def hostile_run(text):
    """The text in every place that a model, a provider or a file can fill."""
    seats = [f"{text}{n}" for n in range(12)]
    told = dict.fromkeys(
        ["claim", "location", "rationale", "quote", "originalClaim", "debateArgument"], text
    )
    place = {"found": True, "file": text, "line": 1}
    findings = [finding(text, seats[0], text, grounding=place, **told)]
    findings.append(finding("B1", severity=text, **told))
    votes = [vote(text, seat, reason=text) for seat in seats]
    votes += [vote("B1", seats[1], text, duplicateOf=text, reason=text, previousVerdict=text)]
    meta = {"runId": text, "runType": text, "date": text}
    count = counted(findings, votes, seats, meta, weights={seats[1]: 2})
    return ruled(
        count,
        [{"id": text, "decision": "accepted", "note": text}],
        title=text,
        status="failed",
        error={"code": "INTERNAL", "message": text, "hint": text},
        chair=SHIP | {"model": text, "synthesis": text, "mustFix": [text], "questions": [text]},
        degrades=[dict.fromkeys([*LOSS, "remedy"], text) | {"kind": "degrade"}],
        overalls={seats[0]: text},
        labelMap={text: seats[0]},
        legs=[leg(text, (0, 1, text), stage=text)],
    )


@both
def test_findings_show_their_source_reasons_and_every_raiser(render):
    report = render(blocker_run())
    for part in (
        "plan.md, lines 4–6",
        "quote not found",
        "I saw it.",
        "aised by a, b",
        "Locks too",
    ):
        assert part in report


@both
def test_the_flag_and_the_losses_come_before_the_synthesis(render):
    report = render(blocker_run(chair=SHIP, degrades=[LOSS], scripted=True))
    parts = ["are scripted", "over 1 Confirmed blocker: A1", "c died", "a 500", "Looks fine."]
    places = [report.index(part) for part in parts]
    assert places == sorted(places)
    denied = blocker_run(chair=SHIP, decisions=[{"id": "A1", "decision": "denied"}])
    assert "The chair said" not in render(denied)
    assert "are scripted" not in render(denied)


@both
@pytest.mark.parametrize(
    ("status", "words"),
    [("running", "has not ended"), ("failed", "run failed"), ("aborted", "stopped before")],
)
def test_an_unfinished_run_says_so(render, status, words):
    report = render(ruled(counted(runStats=[call("a")]), status=status))
    assert "1 of 3" in report
    assert words in report and "No verdict" in report and "None is on record" in report


def test_only_a_whole_run_is_green():
    whole = ruled(counted(runStats=[call("a")]), chair=SHIP)
    assert 'class="panel verdict good"' in render_html(whole)
    # As in a file that holds no record of its loss.
    short = whole.model_dump() | {"run": None, "runStats": [call("a"), call("b", status="error")]}
    page = render_html(Verdict.model_validate(short))
    assert "verdict good" not in page and "Only 1 of 2 seats" in page and "(degraded)" in page


@both
def test_a_task_has_its_own_words(render):
    count = counted([finding("A1")], meta={"intent": "task"})
    report = render(ruled(count, chair={"model": "d", "verdict": "Split"}))
    assert "Answer summary" in report and "concurrence, not verification" in report
    assert "Verdict summary" not in report and "Ship it" not in report


@both
def test_an_unknown_cost_is_never_zero(render):
    report = render(ruled(counted(runStats=[call("a", cost=None)])))
    assert "unknown" in report and "$0" not in report
    assert "at least $0.5000" in render(ruled(counted(runStats=[call("a"), call("b", cost=None)])))


def test_a_bare_verdict_keeps_its_matrix_cred_and_calls():
    count = counted(
        [finding("A1")],
        [vote("A1", "a"), vote("A1", "b", "dispute")],
        rankings=[{"judge": "a", "order": ["a", "b"]}, {"judge": "b", "order": ["b", "a"]}],
        runStats=[call("a", durationMs=2500, findingsUnverified=True)],
    )
    lines = render_markdown(ruled(count, [{"id": "A1", "decision": "deferred"}])).splitlines()
    assert r"| A1 | major | a | ✓\* | ✗ |  | Contested | deferred |" in lines
    assert "| a | 2.00 | 1.50 | 1 | 0 |" in lines
    assert "| a | seat | complete | – | 2.5s | $0.5000 |" in lines
    assert "- Marks: unverified, thin" in lines
    assert any("but not their words" in line for line in lines)


def test_the_timeline_places_each_attempt():
    legs = [
        leg("a", (0, 10, "rate-limit"), (20, 50, "answered")),
        leg("b", (25, None, "running"), status="running"),
    ]
    a, b = timeline(legs).stages["Reviews"]
    assert [(bar.kind, bar.left, bar.width) for bar in a.bars + b.bars] == [
        ("fault", 0, 20),
        ("answered", 40, 60),
        ("running", 50, 50),
    ]
    assert (a.notes, b.duration_ms) == ("1 failed attempt: rate-limit", None)


def test_a_stage_has_one_title_in_every_report():
    legs = [leg("a", (0, 1, "answered"), stage=stage) for stage in ("peer-review", "chair.2")]
    assert list(timeline(legs).stages) == ["Peer review", "Chair, round 2"]


def shape(markdown):
    tokens = GITHUB.parse(markdown)
    spans = {span.type for token in tokens for span in token.children or ()}
    return [token.type for token in tokens if token.type.startswith(("head", "td", "tr"))], spans


def test_hostile_text_adds_nothing_to_the_markdown():
    report = render_markdown(hostile_run(HOSTILE))
    assert shape(report) == shape(render_markdown(hostile_run("harmless")))
    assert "<script" not in GITHUB.render(report) and "\x1b" not in report


PIECES = [
    *"\\`*_[]()<>|~#&!-+=:.$ \n1a",
    "```",
    "&#10;",
    "&lt;",
    "<b>",
    "](x)",
    "\n\n",
    "    ",
    "1. ",
]
MARKUP = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@given(MARKUP.filter(str.strip))
@example("1. a")
@example("a #")
def test_escaped_text_reads_back_the_same(text):
    for frame in ("{}", "- {}", "## {}", "| {} |\n|---|"):
        (inline,) = [t for t in GITHUB.parse(frame.format(escape(text))) if t.type == "inline"]
        assert [(span.type, span.content) for span in inline.children] == [("text", one_line(text))]


@given(MARKUP)
@example("a&#10;# b")
@example("`a`&lt;b>")
def test_prose_stays_inside_its_quote(text):
    tokens = GITHUB.parse(f"{to_markdown(text)}\n\n# Next")
    assert [token.content for token in tokens if token.level == 1][-1] == "Next"
    kinds = [t.type for token in tokens for t in (token, *(token.children or ()))]
    assert kinds.count("heading_open") == 1
    assert not {"html_block", "html_inline", "link_open", "image", "table_open"} & set(kinds)


def test_prose_keeps_its_formatting_and_all_its_words():
    text = "Some **bold** and `code`.\n\n3. one\n4. two"
    assert to_html(text) in GITHUB.render(to_markdown(text))
    assert "<strong>bold</strong>" in to_html(text)
    assert "deep" in to_html(">" * 200 + " deep")


def test_importing_the_reports_loads_no_template_engine():
    code = "import sys, council.projections.reports.review; sys.exit('jinja2' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_hostile_text_stays_text_in_a_narrow_browser(page, tmp_path):
    report = tmp_path / "report.html"
    report.write_text(render_html(hostile_run(HOSTILE)), "utf-8")
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    await page.set_viewport_size({"width": 380, "height": 800})
    await page.goto(report.as_uri())

    assert await page.locator("script, img, [onclick], a:not([href^='#f'], nav a)").count() == 0
    assert await page.locator("h1").count() == 1
    assert "<script>document.title='owned'</script>" in await page.inner_text("#synthesis")

    # A vote in the matrix opens its reason, though both sit in closed folds.
    reason = page.locator(".duplicate .votes .text")
    assert not await reason.is_visible()
    await page.locator(".matrix .vote.other").click()
    await reason.wait_for(state="visible", timeout=5000)

    await page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    for width in (380, 700):
        await page.set_viewport_size({"width": width, "height": 800})
        assert await page.evaluate("document.documentElement.scrollWidth") == width
    assert (requests, complaints) == ([report.as_uri()], [])
