"""What GitHub is told, within its limits and when it refuses."""

import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from council.clients.github import page
from council.clients.github.job import ActionJob, PullRequest
from council.clients.github.outcome import GateOutcome
from council.clients.github.publish import publish
from council.clients.github.runner import Runner
from council.schemas.errors import CouncilError
from council.schemas.runs import RunDocument
from council.schemas.usage import Spend
from tests.support.github import BOT, TOKEN, commands
from tests.support.tallies import counted, finding, ruled

HEAD = "a" * 40
MARKER = "<!-- durable-council Council -->"
PIECES = [
    *("@zz", "@zz/team", "zz#1", "GH-1zz", "![zz](zz.png)", "[zz](zz)", "<img src=zz>", "www.zz"),
    *("\n", "\r", "\u2028", "\x85", " ", "`", "```", "~~~", "\\", "-->", "/zz", "x" * 99),
    *("::zz::", "##[zz]", "#", "%0A", ","),
]
loud = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


def job_at(url):
    pull = PullRequest(number=7, base={"sha": "b" * 40}, head={"sha": HEAD})
    return ActionJob(pull, "o/r", f"{url}/api", url, "99", TOKEN)


def outcome_of(
    count=1, text="Wrong.", file="a.py", verdict="Ship it", status="complete", at=(), **more
):
    places = [{"found": True, "file": file, "line": n + 1} | dict(at) for n in range(count)]
    found = [finding(f"A{n + 1}", claim=text, grounding=p) for n, p in enumerate(places)]
    loss = {"kind": "info", "channel": "c", "what": text, "why": text, "effect": text}
    chair = {"model": "m", "verdict": verdict, "synthesis": text}
    run = RunDocument.model_construct(
        run_id="r1",
        status=status,
        verdict=verdict,
        degrades=[],
        out_dir=None,
        bench=["a", "b"],
        chair="m",
        usage=Spend(),
    )
    report = ruled(counted(found), chair=chair, degrades=[loss])
    return GateOutcome(**{"fail_on": "rethink", "files": {file}} | more, run=run, report=report)


@pytest.fixture
def post(github):
    github.head = HEAD

    def post(outcome=None, name="Council", env=None):
        log = io.StringIO()
        document = publish(
            job_at(github.url), Runner(env or {}, log), outcome or outcome_of(), name
        )
        return document, log.getvalue()

    return post


@pytest.mark.parametrize(
    ("verdict", "status", "fail_on", "conclusion", "passed", "code"),
    [
        ("Ship it", "complete", "fix", "success", True, 0),
        ("Ship it", "complete", "none", "success", True, 0),
        ("Ship it", "degraded", "rethink", "neutral", True, 2),
        ("Fix these first", "complete", "rethink", "success", True, 0),
        ("Fix these first", "degraded", "fix", "failure", False, 3),
        ("Fundamental rethink", "complete", "rethink", "failure", False, 3),
        ("Fundamental rethink", "complete", "none", "neutral", True, 0),
        (None, "degraded", "rethink", "neutral", False, 3),
        (None, "degraded", "none", "neutral", True, 2),
    ],
)
def test_the_gate(verdict, status, fail_on, conclusion, passed, code):
    outcome = outcome_of(verdict=verdict, status=status, fail_on=fail_on)
    assert (outcome.conclusion, outcome.passed, outcome.exit_code) == (conclusion, passed, code)
    assert ("degraded" in outcome.title) == (status == "degraded")


def test_many_long_findings_stay_within_every_limit(post, github, tmp_path):
    summary = tmp_path / "summary"
    document, _ = post(outcome_of(120, "🙂 " * 20_000), env={"GITHUB_STEP_SUMMARY": summary})
    assert document.undelivered == []
    assert [mark["start_line"] for mark in github.checks[0]["annotations"]] == [*range(1, 121)]
    assert summary.stat().st_size <= 2**20
    body = github.comments[0]["body"]
    left = int(re.search(r"(\d+) findings did not fit", body)[1])
    assert body.count("[line ") + left == 120
    writes = [at for request, at in github.requests if not request.startswith("GET")]
    assert writes == [0, 1, 2, 3]


def test_a_file_that_the_head_lacks_is_not_marked(post, github):
    post(outcome_of(files=frozenset()))
    assert github.checks[0]["annotations"] == [] and "Wrong." in github.comments[0]["body"]


@pytest.mark.parametrize(
    ("at", "marked", "words"),
    [
        ({"side": "old"}, [], "a.py:1, removed"),
        ({"finalLine": 0}, [], "on no line of the head"),
        ({"finalLine": 9}, [9], "#L9-L9"),
    ],
)
def test_only_a_line_of_the_head_is_marked(post, github, at, marked, words):
    post(outcome_of(at=at))
    assert [mark["start_line"] for mark in github.checks[0]["annotations"]] == marked
    assert words in github.comments[0]["body"]


@pytest.mark.parametrize("login", [BOT, "an-app[bot]"])
def test_only_our_own_comment_is_updated_on_whichever_page(post, github, login):
    github.login = login
    github.comment(f"{MARKER}\nMine.", "a-stranger")
    github.comment(f"{MARKER}\nMine.", "another-app[bot]")
    github.comment(f"{MARKER}\nMine.", None)
    github.comment(f"Another job quotes {MARKER}", login)
    for _ in range(205):
        github.comment("Chatter.", "a-stranger")
    before = [dict(comment) for comment in github.comments]
    post(outcome_of(text="First."))
    post(outcome_of(text="Elsewhere."), name="Security")
    post(outcome_of(text="Second."))
    *others, ours, named = github.comments
    assert others == before
    assert "Second." in ours["body"] and "Elsewhere." in named["body"]


def test_a_comment_that_was_taken_before_an_error_is_not_posted_twice(post, github):
    github.fail("POST issues/7/comments", 502, after=True)
    assert post()[0].undelivered == [] and len(github.comments) == 1


def test_an_older_commits_job_leaves_the_comment_alone(post, github):
    github.head = "c" * 40
    assert post()[0].exit_code == 0
    assert len(github.checks) == 1 and not github.comments


def test_a_next_page_elsewhere_is_not_followed(post, github):
    github.pages_at = f"{github.url}/elsewhere"
    for _ in range(101):
        github.comment("Chatter.", "a-stranger")
    assert "not at GITHUB_API_URL" in post()[0].undelivered[0]


@pytest.mark.parametrize(
    ("status", "message", "headers", "times", "least"),
    [
        (429, "", {"Retry-After": 7}, 1, 7),
        (403, "API rate limit exceeded", {"X-RateLimit-Remaining": 0}, 1, 89),
        (403, "You have exceeded a secondary rate limit", {}, 2, 180),
        (503, "", {}, 3, 7),
    ],
)
def test_it_waits_as_long_as_it_is_told(post, github, status, message, headers, times, least):
    headers = headers | {"X-RateLimit-Reset": int(github.now()) + 90}
    github.fail("POST check-runs", status, message, headers, times)
    assert post()[0].undelivered == []
    assert least <= github.requests[times][1] <= least + 2


def test_a_long_rate_limit_ends_all_requests_but_not_the_gate(post, github):
    github.fail("POST check-runs", 403, headers={"Retry-After": 3000})
    document, log = post(outcome_of(14))
    assert len(github.requests) == 1 and not github.slept
    assert (document.passed, document.exit_code, len(document.undelivered)) == (True, 2, 2)
    assert [name for name, *_ in commands(log)] == ["warning"] * 10
    assert "no room for 6 more annotations" in log


def test_each_part_is_tried_whatever_became_of_the_others(post, github, tmp_path):
    github.fail("POST check-runs", 500, f"No luck with {TOKEN}", times=9)
    github.fail("GET pulls/7", 200, "A proxy's page")
    document, log = post(env={"GITHUB_STEP_SUMMARY": tmp_path})
    assert [line.split(" could")[0] for line in document.undelivered] == [
        "The job summary",
        "The check",
        "The comment",
    ]
    assert TOKEN not in log


@given(loud, loud)
def test_others_text_is_only_ever_code(text, file):
    failed = GateOutcome("rethink", error=CouncilError("BAD_INPUT", text, text))
    for outcome in (outcome_of(2, text, file), failed):
        markdown = page.render(job_at("https://github.test"), outcome, 65_535)
        html = MarkdownIt("commonmark").render(markdown)
        ours = r'<a href="https://github.test/o/r/[^"]*">'
        assert "zz" not in re.sub(f"(?s)<code>.*?</code>|{ours}", "", html)
        assert html.endswith("</a></p>\n")
        assert not re.search(r"(?m)@z|^/", markdown)


@given(loud, loud)
def test_others_text_is_never_a_workflow_command(text, file):
    log = io.StringIO()
    runner = Runner({}, log)
    runner.log(text)
    runner.annotate("notice", text, file=file, line=1)
    [(name, properties, _)] = commands(log.getvalue())
    assert (name, list(properties)) == ("notice", ["file", "line"])
    assert "##[" not in log.getvalue()
