"""`council eval` on briefs that are a repository and a change."""

import re
import signal
import threading

import pytest

from council.clients.evaluation.suite import open_suite
from council.clients.scripted.server import Answer
from council.rules.places.diffs import numbered_lines
from council.schemas.errors import CouncilError
from tests.support.panel import fenced, finding, refusal, ruling
from tests.support.repository import CALLER, FILES, PRICES, git, shop, write
from tests.support.schemas import conforming
from tests.support.world import wait_for

EVAL = ["eval", "suite", "--models", "p/ada,p/bob", "--chair", "p/chief"]
HEAD = 'title = "Shop"\nlabelled_by = "model"\n[[briefs]]\n'
DEFECT = """
[[briefs.defects]]
what = "Stale caller."
anchors = ["def price_of(item):"]
elsewhere."shop/basket.py" = ["'EUR'"]
"""
TREES = 'trees = "currency"' + DEFECT
GIT = 'git = "shop"\nbase = "main"\nhead = "broken"' + DEFECT


def write_suite(path, briefs):
    files = {
        "suite.toml": HEAD + briefs,
        "plan.md": "All is well.\n",
        "currency/before/shop/prices.py": PRICES,
        "currency/after/shop/prices.py": PRICES.replace("item, currency", "item"),
        "currency/unchanged/shop/basket.py": FILES["shop/basket.py"],
    }
    write(path / "suite", files)
    return str(path / "suite")


def reader(request):
    """Cites the caller if it can search for it, and otherwise blames a sound line."""
    if request.tools and not request.results:
        return Answer("", calls=[("search", {"pattern": "price_of"})])
    evidence = [CALLER] if "shop/basket.py:5" in "".join(request.results) else []
    found = finding("Callers break.", quote="if item is None:", evidence=evidence)
    return fenced({"overall": "Read.", "findings": [found]})


def rows(report):
    scores = report["scores"][:3]
    return [(s["briefs"], s["found"], s["falseAlarms"], s["usage"]["calls"]) for s in scores]


@pytest.fixture
def bench(world):
    write_suite(world.path, TREES)
    guess = finding("Callers may break.", quote="def price_of(item):")
    world.panel.always("ada", "review", reader)
    world.panel.always("bob", "review", fenced({"overall": "Read.", "findings": [guess]}))
    return world


def test_each_shipped_defect_has_a_changed_line_and_an_end_outside_the_diff():
    with open_suite("builtin-repo") as suite:
        briefs = [item.brief for item in suite.items]
    assert sorted(len(brief.defects) for brief in briefs) == [0] * 2 + [1] * 10
    for brief in briefs:
        assert not re.search(r"(?i)\b(bug|defect|planted|fixme|unsafe|wrong)", brief.file.text)
        lines = list(numbered_lines(brief.file.name, brief.file.text))
        added = {(line.file, line.number) for line in lines if line.side == "+"}
        for defect in brief.defects:
            assert added & {(p.file, p.first) for p in defect.places if not p.removed}
            assert {p.file for p in defect.places} - {line.file for line in lines}


@pytest.mark.parametrize(
    ("briefs", "words"),
    [
        ('file = "plan.md"\n' + TREES, "one of"),
        ('file = "plan.md"' + DEFECT, "go with"),
        (GIT.replace('base = "main"', ""), "go together"),
        (GIT, "not the top folder"),
        (GIT.replace('"shop"', '".."'), "outside the folder of --clones"),
        (TREES.replace("currency", ".."), "outside its folder"),
        (TREES.replace("currency", "gone"), "before is missing"),
        (TREES.replace("basket", "cart"), "no file shop/cart.py"),
        (TREES.replace("EUR", "USD"), "brief currency: .* shop/basket.py 0 times"),
        (f"{TREES}[[briefs]]\n{TREES}", "twice"),
    ],
)
def test_a_bad_change_is_refused(tmp_path, briefs, words):
    folder = write_suite(tmp_path, briefs)
    with pytest.raises(CouncilError, match=words), open_suite(folder, clones=str(tmp_path)):
        pass


def test_a_comparison_shares_its_runs_with_the_two_evaluations(bench):
    shop(bench.path, **{"mine.txt": "Private.\n"})
    config = bench.home / "config.toml"
    config.write_text("repo = true\n" + config.read_text())
    write_suite(bench.path, TREES + '[[briefs]]\nfile = "plan.md"\ndefects = []')
    plain = bench.cli(*EVAL, "--json")
    assert (plain.code, len(plain.json["briefs"]), "repo" in plain.json) == (0, 2, False)
    assert not any(call.tools or "basket" in call.prompt for call in bench.calls())

    plan = conforming(bench.cli(*EVAL, "--compare-repo", "--dry-run", "--json").json)
    assert (plan["withoutRepo"]["begun"], plan["withRepo"]["begun"]) == (1, 0)
    before = len(bench.calls())
    both = conforming(bench.cli(*EVAL, "--compare-repo", "--json").json)
    assert rows(both["withoutRepo"]) == [(1, 0, 1, 1), (1, 1, 0, 1), (1, 1, 1, 2)]
    assert rows(both["withRepo"]) == [(1, 1, 0, 2), (1, 1, 0, 1), (1, 1, 0, 3)]
    assert bench.cli("eval", "--repo", *EVAL[1:], "--json").json == both["withRepo"]
    shown = bench.cli(*EVAL, "--compare-repo").out
    assert re.search(r"p/ada +1/1 +no +0% .*\n +yes +100% ", shown)
    assert len(bench.calls()) - before == both["withRepo"]["usage"]["calls"]
    assert not any("Stale caller" in call.prompt for call in bench.calls())


def test_a_brief_that_one_side_lost_counts_on_neither_until_it_is_retried(bench):
    bench.panel.always("ada", "review", lambda r: refusal(401, "No.") if r.results else reader(r))
    lost = bench.cli(*EVAL, "--compare-repo", "--json")
    assert (lost.code, rows(lost.json["withoutRepo"])[1][0]) == (1, 0)
    bench.panel.always("ada", "review", reader)
    mended = bench.cli(*EVAL, "--compare-repo", "--retry", "--json")
    assert (mended.code, rows(mended.json["withRepo"])[0][:2]) == (0, (1, 1))


def test_an_interrupted_comparison_goes_on(bench):
    bench.panel.once("chief", "chair", *[Answer(ruling(), hold=threading.Event())] * 2)
    process = bench.spawn(*EVAL, "--compare-repo")
    wait_for(lambda: len(bench.calls("chief")) == 2, 90)
    process.send_signal(signal.SIGINT)
    assert bench.finish(process).code == 130
    before = len(bench.calls())
    assert bench.cli(*EVAL, "--compare-repo").code == 0
    assert [call.model for call in bench.calls()[before:]] == ["chief", "chief"]


def test_a_git_repository_is_read_at_its_head_and_only_if_the_user_names_its_folder(bench):
    (clone := bench.path / "clones" / "shop").mkdir(parents=True)
    shop(clone)
    git(clone, "checkout", "-qb", "broken")
    git(clone, "commit", "-qam", "Drop the currency")
    (clone / "shop" / "basket.py").unlink()
    write_suite(bench.path, GIT)
    refused = bench.cli(*EVAL, "--repo", "--json").json["error"]
    assert (refused["code"], "--clones" in refused["hint"], bench.calls()) == ("BAD_ARGS", True, [])
    result = bench.cli(*EVAL, "--repo", "--clones", "clones", "--json")
    assert (result.code, rows(result.json)[0]) == (0, (1, 1, 0, 2))
    prompt = bench.calls()[0].prompt
    assert "Drop the currency" in prompt and "to broken" not in prompt
