"""Writing a review's fixes."""

import shutil

import pytest

from tests.support.branch import Branch, decide, findings, module
from tests.support.panel import fenced, finding
from tests.support.world import BENCH

A, B = module("a", line10="a_10 = BUG  # é"), module("b", line5="b_5 = BUG")


@pytest.fixture
def reviewed(world):
    branch = Branch(world)
    branch.commit({"a.py": A, "lib/b.py": B})
    return branch, branch.review()


def ids(result):
    return [found["id"] for found in findings(result).values()]


def test_it_writes_what_was_accepted_once_and_commits_nothing(world, reviewed, monkeypatch):
    branch, result = reviewed
    assert "-a_10 = BUG  # é\n+a_10 = mended  # é" in result.file("report.md")
    assert "<ins>+b_5 = mended</ins>" in result.file("report.html")
    assert "Its fix, which applies" in world.calls("ada", "judge")[0].prompt
    assert "No finding is accepted" in world.cli("apply", "last").err
    decide(world, result, "a_10", "accepted")
    monkeypatch.chdir(world.path / "lib")
    dry = world.cli("apply", "last", "--dry-run")
    assert "+a_10 = mended" in dry.out and "2 sound" in dry.out and not branch.git("status", "-s")
    for made in ("Made 1 change.", "Made 0 changes."):
        assert made in world.cli("apply", "last", findings(result)["a_10"]["id"]).out
        assert (world.path / "a.py").read_text() == A.replace("BUG", "mended")
    assert branch.git("status", "-s") == "M a.py" and findings(result)["a_10"]["applied"]


def test_one_changed_line_refuses_them_all_and_a_moved_one_does_not(world, reviewed):
    _, result = reviewed
    (world.path / "lib/b.py").write_text(B.replace("BUG", "BUG + 1"))
    refused = world.cli("apply", "last", *ids(result))
    assert (refused.code, (world.path / "a.py").read_text()) == (1, A)
    assert "b.py:5 has changed" in refused.err
    (world.path / "lib/b.py").write_text("# Moved.\n" + B)
    assert world.cli("apply", "last", *ids(result)).code == 0
    assert (world.path / "lib/b.py").read_text() == "# Moved.\n" + B.replace("BUG", "mended")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-be", "cp1252"])
def test_a_file_keeps_its_encoding_line_ends_and_mode(world, encoding):
    def saved(text):
        return ("\ufeff" * ("16" in encoding) + text).replace("\n", "\r\n").encode(encoding)

    branch = Branch(world)
    branch.commit({"a.py": saved(A)})
    (world.path / "a.py").chmod(0o750)
    result = branch.review("--encoding", "cp1252")
    assert world.cli("apply", "last", *ids(result)).code == 0
    assert (world.path / "a.py").read_bytes() == saved(A.replace("BUG", "mended"))
    assert (world.path / "a.py").stat().st_mode & 0o777 == 0o750


def test_it_stays_inside_the_reviewed_tree(world, reviewed, tmp_path_factory):
    _, result = reviewed
    outside = tmp_path_factory.mktemp("outside") / "lib"
    shutil.move(world.path / "lib", outside)
    (world.path / "lib").symlink_to(outside)
    name = findings(result)["b_5"]["id"]
    assert "not in the reviewed tree" in world.cli("apply", "last", name).err
    for path in (f"../{outside.parent.name}/lib/b.py", str(outside / "b.py"), ".git/b.py"):
        (world.path / ".git/b.py").write_text(B)
        lines = "".join(f"+{line}\n" for line in B.splitlines())
        (world.path / "x.diff").write_text(f"--- {path}\n+++ {path}\n@@ -0,0 +1,40 @@\n{lines}")
        saved = world.cli("run", "x.diff", *BENCH, "--json")
        assert "Nothing was written" in world.cli("apply", "last", *ids(saved)).err
    assert (outside / "b.py").read_text() == B == (world.path / ".git/b.py").read_text()
    assert world.cli("apply", result.json["runId"], name, "--in", outside.parent).code == 0
    assert "mended" in (outside / "b.py").read_text()


def test_fixes_that_clash_or_do_not_apply_are_refused_by_name(world):
    Branch(world)
    said = [
        finding("One.", quote="never expire", fix="expire hourly"),
        finding("Two.", quote="Entries never", fix="Keys never"),
        finding("Three.", quote="No such words", fix="x"),
        finding("Four.", quote="Nobody is paged", fix={"old": "x"}),
    ]
    world.panel.once("ada", "review", fenced({"findings": said}))
    result = world.review()
    one, two, three, four = (findings(result)[f["claim"]]["id"] for f in said)
    assert "change the same lines" in world.cli("apply", "last", one, two).err
    assert "its quote was not found" in world.cli("apply", "last", one, three).err
    assert "it has no fix" in world.cli("apply", "last", four).err
    assert world.cli("apply", "last", one).code == 0
    assert "Entries expire hourly." in (world.path / "plan.md").read_text()
