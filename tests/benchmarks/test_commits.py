from benchmarks.commits.__main__ import main
from benchmarks.commits.grounding import grounding
from benchmarks.commits.history import commits
from benchmarks.commits.secret_notes import secret_notes
from tests.support.material import commit, git, noise


def test_lines_are_counted_by_kind_and_a_wrong_copy_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init")
    commit({"src/db.py": "start()\nold()\n"})
    commit({"uv.lock": "x\n"})
    commit({"src/db.py": "start()\nrun(sql)\n\nnew()\nrun(sql)\n"})
    found = grounding(tmp_path, 10)
    assert (found.lines, found.misnumbered) == ({"added": 3, "removed": 1, "repeated": 2}, [])
    assert [found.share("file and line", kind) for kind in found.lines] == [1, 1, 1]
    assert (found.share("none", "repeated"), found.share("none", "removed")) == (0.5, 1)


def test_notes_and_refusals_are_counted_among_commits_that_have_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init")
    commit({"root": "x\n"})
    commit({"a.env": f"DB_PASSWORD={noise(16)}\n"})
    commit({"b.env": f"GH=ghp_{noise(36)}\n"})
    commit({"uv.lock": "x\n"})
    commit({"c.py": "x = 1\n"})
    _, _, token, password = commits(tmp_path, 10)
    found = secret_notes(tmp_path, 10)
    assert (found.read, list(found.noted), list(found.refused)) == (3, [password], [token])
    assert found.share == 2 / 3
    assert secret_notes(tmp_path, 1, skip=2).share == 1
    assert [main([".", "--commits", count]) for count in ("1", "10")] == [0, 1]
