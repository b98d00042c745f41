from benchmarks.secret_notes import commits, secret_notes
from tests.support.material import commit, git, noise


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
