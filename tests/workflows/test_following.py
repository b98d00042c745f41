"""An earlier round's finding, followed to where its code stands now."""

import pytest

from tests.support.branch import Branch, checks, decide, findings, module, progress, raises
from tests.support.panel import fenced, finding


def test_a_finding_moves_to_another_file_with_its_decision_and_its_fix(world):
    branch = Branch(world, {"a.py": module("a"), "b.py": module("b")})
    branch.commit({"a.py": module("a", line10="a_10 = BUG", line30="a_30 = BUG")})
    decide(world, branch.review(), "a_10")
    moved = module("b") + "a_10 = BUG\nbetween = 1\na_30 = BUG\n"
    branch.commit({"a.py": module("a", line10=None, line30=None), "b.py": moved})
    world.panel.always("*", "review", fenced({"overall": "Read.", "findings": []}))
    second = branch.round()
    assert progress(second) == {"a_10": "dismissed", "a_30": "open"}
    assert world.cli("apply", "last", findings(second)["a_30"]["id"]).code == 0
    assert (world.path / "b.py").read_text() == moved.replace("a_30 = BUG", "a_30 = mended")


def test_a_finding_on_removed_code_stands_until_that_code_is_back(world):
    branch = Branch(world, {"a.py": module("a")})
    branch.commit({"a.py": module("a", line10=None, line20=None)})
    raises(world, *(finding(f"a_{n} is needed.", quote=f"a_{n} = compute({n},") for n in (10, 20)))
    decide(world, branch.review(), "a_20")
    branch.commit({"a.py": module("a", line10=None, line20=None, line35="other = 1")})
    second = branch.round()
    assert progress(second) == {"a_10": "open", "a_20": "dismissed"}
    assert findings(second)["a_10"]["grounding"]["side"] == "old"
    branch.commit({"a.py": module("a", line20=None, line35="other = 1")})
    assert progress(branch.round()) == {"a_10": "fixed", "a_20": "dismissed"}


def test_a_finding_outside_the_change_is_followed_once_its_file_joins_it(world):
    branch = Branch(world, {"a.py": module("a"), "b.py": module("b", 200)})
    branch.commit({"a.py": module("a", line3="a_3 = 1")})
    raises(world, finding("b_100 breaks.", location="b.py:100", quote="b_100 = compute(100,"))
    assert findings(branch.review("--repo"))["b_100"]["grounding"]["outside"]
    branch.commit({"b.py": module("b", 200, line1="far = 1")})
    assert progress(branch.round("--repo")) == {"b_100": "open"}
    branch.commit({"b.py": module("b", 200, line1="far = 1", line100="b_100 = 0")})
    assert progress(branch.round("--repo")) == {"b_100": "fixed"}


def test_a_denial_of_a_finding_on_a_line_that_one_push_removed_outlives_other_edits(world):
    branch = Branch(world, {"a.py": module("a")})
    branch.commit({"a.py": module("a", line10="check(user)", line30="k = 1")})
    branch.review()
    branch.commit({"a.py": module("a", line10="pass", line30="k = 1")})
    raises(world, finding("check is gone.", location="a.py:10", quote="check(user)"))
    decide(world, branch.round(), "check")
    world.panel.always("*", "recheck", lambda request: checks(request, "open"))
    branch.commit({"a.py": module("a", line10="pass", line30="k = 2")})
    third = branch.round("--fail-on", "fix")
    assert (progress(third), third.code) == ({"check": "dismissed"}, 0)


def test_a_finding_outside_the_change_is_looked_up_in_each_rounds_snapshot(world):
    branch = Branch(world, {"a.py": module("a"), "b.py": module("b", 200)})
    branch.commit({"a.py": module("a", line3="a_3 = 1")})
    quotes = {n: f"b_{n} = compute({n}, scale={n * 7})" for n in (100, 150)}
    said = {"location": "b.py", "fix": "b = 0"}
    raises(world, *(finding(f"b_{n} breaks.", quote=q, **said) for n, q in quotes.items()))
    branch.review("--repo")
    branch.on_main({"b.py": "first = 1\n" + module("b", 200, line150="mended = 1")})
    branch.git("rebase", "-q", "main")
    branch.git("mv", "b.py", "c.py")
    branch.commit({"a.py": module("a", line3="a_3 = 2")})
    second = branch.round("--repo")
    place = findings(second)["b_100"]["grounding"]
    assert (place["file"], place["line"]) == ("c.py", 101)
    assert progress(second) == {"b_100": "open", "b_150": "fixed"}
    assert world.cli("apply", "last", findings(second)["b_100"]["id"]).code == 0
    assert (world.path / "c.py").read_text().splitlines()[100] == "b = 0"


def test_a_finding_outside_the_change_is_found_after_its_file_moved_or_its_line_came_back(world):
    branch = Branch(world, {"a.py": module("a"), "b.py": module("b", 200)})
    branch.commit({"a.py": module("a", line3="a_3 = 1")})
    raises(world, finding("b_100 breaks.", location="b.py:100", quote="b_100 = compute(100,"))
    branch.review("--repo")
    world.panel.always("*", "recheck", lambda request: checks(request, "open"))

    def place_after(main, line):
        branch.on_main(main)
        branch.git("rebase", "-q", "main")
        branch.commit({"a.py": module("a", line3=line)})
        place = findings(branch.round("--repo"))["b_100"]["grounding"]
        return place["found"], place["file"]

    assert place_after({"b.py": module("b", 200, line100="x = 1")}, "a_3 = 2") == (False, "b.py")
    branch.git("checkout", "-q", "main")
    branch.git("mv", "b.py", "c.py")
    branch.git("commit", "-qm", "Move it")
    branch.git("checkout", "-q", "-")
    assert place_after({"c.py": module("b", 200)}, "a_3 = 3") == (True, "c.py")


@pytest.mark.parametrize(("line", "is_found"), [("pass", False), ("x = open(the_file)", True)])
def test_the_same_line_in_other_code_never_gets_the_fix_of_a_deleted_file(world, line, is_found):
    files = {f"{name}.py": module(name, line9=line) for name in "bc"}
    branch = Branch(world, {"a.py": module("a"), **files})
    branch.commit({"a.py": module("a", line3="a_3 = 1")})
    raises(world, finding("b_9 breaks.", location="b.py:9", quote=line, fix="b = 0"))
    assert findings(branch.review("--repo"))["b_9"]["fix"]["after"] == ["b = 0"]
    for step in ("checkout -q main", "rm -q b.py", "commit -qm Drop", "checkout -q -"):
        branch.git(*step.split())
    branch.git("rebase", "-q", "main")
    branch.commit({"a.py": module("a", line3="a_3 = 2")})
    now = findings(branch.round("--repo"))["b_9"]
    assert (now["grounding"]["found"], now.get("fix")) == (is_found, None)
