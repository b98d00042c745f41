import re
import signal
import threading

import pytest

from council.clients.evaluation.suite import open_suite
from council.clients.scripted.server import Answer
from council.rules.places.diffs import numbered_lines
from council.schemas.errors import CouncilError
from council.schemas.evaluation import EvaluationReport
from tests.support.panel import PLAN, ballot, fenced, finding, refusal, ruling, usual
from tests.support.world import wait_for

EVAL = ["eval", "suite", "--models", "p/ada,p/bob", "--chair", "p/chief"]
THREE = [*EVAL[:3], "p/ada,p/bob,p/cyd", *EVAL[4:]]
HEAD = 'title = "Caches"\nlabelled_by = "human"\n'
BRIEFS = """
[[briefs]]
file = "one.md"
defects = [
  { what = "Stale.", anchors = ["never expire"] },
  { what = "Silent.", anchors = ["Nobody is paged"] },
]
[[briefs]]
file = "two.md"
defects = []
"""


def write_suite(path, manifest=HEAD + BRIEFS):
    (folder := path / "suite").mkdir()
    (folder / "one.md").write_text(PLAN)
    (folder / "two.md").write_text("# A sound plan\n\nAll is well.\n")
    (folder / "suite.toml").write_text(manifest)
    return str(folder)


def says(*quotes):
    def reply(request):
        found = [finding(quote, quote=quote) for quote in quotes if quote in request.prompt]
        return fenced({"overall": "Read.", "findings": found})

    return reply


def rows(result):
    report = EvaluationReport.model_validate(result.json)
    return {s.seat or s.scope: (s.briefs, s.found, s.false_alarms) for s in report.scores}


@pytest.fixture
def bench(world):
    write_suite(world.path)
    world.panel.always("ada", "review", says("never expire", "written before"))
    world.panel.always("bob", "review", says("Nobody is paged"))
    world.panel.always("cyd", "review", says())

    def vote(claim):
        return "dispute" if "written" in claim else "agree"

    world.panel.always("*", "judge", lambda request: ballot(request, vote))
    return world


def test_the_shipped_suite_is_anchored_and_gives_nothing_away():
    with open_suite("builtin") as suite:
        briefs = [item.brief for item in suite.items]
    counts = [len(brief.defects) for brief in briefs]
    assert (suite.manifest.labelled_by, len(counts), set(counts)) == ("model", 20, {0, 1, 2, 3})
    for entry, brief in zip(suite.manifest.briefs, briefs, strict=True):
        name, text = brief.file.name, brief.file.text
        assert re.fullmatch(r"\d\d-[a-z-]+\.(diff|md)", name)
        assert not re.search(r"(?i)\b(bug|defect|planted|clean|fixme|unsafe|wrong)", name + text)
        assert all(text.count(a) == 1 for defect in entry.defects for a in defect.anchors), name
        if name.endswith(".diff"):
            added = {(x.file, x.number) for x in numbered_lines(name, text) if x.side == "+"}
            assert all((p.file, p.first) in added for d in brief.defects for p in d.places), name


@pytest.mark.parametrize(
    ("briefs", "words"),
    [
        ("[[briefs", "not TOML"),
        ("briefs = []", "at least 1"),
        ('briefs = [{ file = "one.md", defect = [] }]', "defects: Field required"),
        ('briefs = [{ file = "gone.md", defects = [] }]', "gone.md"),
        ('briefs = [{ file = "../mine.md", defects = [] }]', "outside its folder"),
        (BRIEFS.replace("two.md", "./one.md"), "twice"),
        (BRIEFS.replace("never expire", "always expire"), "0 times"),
    ],
)
def test_a_bad_suite_is_refused(tmp_path, briefs, words):
    (tmp_path / "mine.md").write_text("Private.")
    folder = write_suite(tmp_path, HEAD + briefs)
    with pytest.raises(CouncilError, match=words), open_suite(folder):
        pass


def test_it_scores_seats_pool_and_survivors_and_pays_once_a_trial(bench):
    first = bench.cli(*THREE, "--json")
    assert (first.code, first.json["status"]) == (0, "complete")
    assert rows(first) == {
        "p/ada": (2, 1, 1),
        "p/bob": (2, 1, 0),
        "p/cyd": (2, 0, 0),
        "pooled": (2, 2, 1),
        "survived": (2, 2, 0),
        "confirmed": (2, 2, 0),
    }
    assert not any("Stale." in call.prompt for call in bench.calls())
    calls = len(bench.calls())
    assert "67% (2/3)" in bench.cli(*THREE).out
    assert len(bench.calls()) == calls == first.json["usage"]["calls"]
    assert (bench.cli(*THREE, "--trial", "2").code, len(bench.calls())) == (0, 2 * calls)


def test_a_dry_run_prices_the_whole_suite(world):
    world.provide(input_price=3, output_price=15)
    plan = world.cli("eval", "builtin", *EVAL[2:], "--dry-run", "--json").json
    assert (plan["briefs"], plan["total"]["minCalls"], world.calls()) == (20, 100, [])
    assert 100 * 500 * 15e-6 < plan["total"]["costLow"] < plan["total"]["costHigh"]


def test_a_lost_seat_is_shown_first_and_never_passes_a_clean_brief(bench):
    def dies_on_the_clean_one(request):
        return refusal(400, "No.") if "All is well" in request.prompt else says()(request)

    bench.panel.always("cyd", "review", dies_on_the_clean_one)
    shown = bench.cli(*THREE)
    assert (shown.code, shown.out[:16]) == (2, "Degraded: two.md")
    passed = [score["cleanPassed"] for score in bench.cli(*THREE, "--json").json["scores"]]
    assert passed == [1, 1, 0, 0, 0, 0]
    bench.panel.always("cyd", "review", says())
    mended = bench.cli(*THREE, "--retry", "--json")
    assert (mended.code, rows(mended)["survived"]) == (0, (2, 2, 0))
    assert len(bench.calls("ada", "review")) == 2
    assert mended.json["scores"][0]["usage"]["calls"] == 2


def test_failed_runs_score_nothing(bench):
    bench.panel.always("bob", "review", refusal(400, "No."))
    result = bench.cli(*EVAL, "--json")
    assert (result.code, set(rows(result).values())) == (1, {(0, 0, 0)})
    assert {brief["error"]["code"] for brief in result.json["briefs"]} == {"COUNCIL_QUORUM"}


def test_the_ceiling_bounds_all_runs_and_can_be_raised(world):
    write_suite(world.path)
    world.provide(input_price=0, output_price=1000)
    world.panel.usual = lambda request: Answer(usual(request), output_tokens=100)
    capped = [*EVAL, "--max-output-tokens", "100", "--json", "--max-cost"]
    tight = world.cli(*capped, "0.8")  # a run costs 0.5
    assert [brief["status"] for brief in tight.json["briefs"]] == ["complete", "not-run"]
    assert (tight.code, tight.json["usage"]["amount"]) == (2, 0.5)
    assert (world.cli(*capped, "0.8").code, len(world.calls())) == (2, 5)
    raised = world.cli(*capped, "1.3")
    assert (raised.code, raised.json["usage"]["amount"], len(world.calls())) == (0, 1, 10)


def test_an_interrupted_evaluation_goes_on(bench):
    bench.panel.once("chief", "chair", *[Answer(ruling(), hold=threading.Event())] * 2)
    process = bench.spawn(*EVAL)
    wait_for(lambda: len(bench.calls("chief")) == 2)
    process.send_signal(signal.SIGINT)
    stopped = bench.finish(process)
    assert stopped.code == 130 and "The same command goes on" in stopped.err
    assert bench.cli(*EVAL, "--max-cost", "5", "--json").json["error"]["code"] == "COST_EXCEEDED"
    before = len(bench.calls())
    assert rows(bench.cli(*EVAL, "--json"))["pooled"] == (2, 2, 1)
    assert [call.model for call in bench.calls()[before:]] == ["chief", "chief"]
