from benchmarks.grounding import grounding
from tests.support.material import commit, git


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
