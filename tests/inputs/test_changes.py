import os
import shutil
from pathlib import Path

import pytest

from council.inputs.material import GitChange, gather
from council.inputs.sources import name_of_change, names_a_file
from council.rules.places.grounding import Grounder
from tests.support.material import commit, git, noise, place, refusal, texts, write


def diff(**options):
    return gather(GitChange(**options)).material.files[0].text


def method(name, lines):
    return f"\n    def {name}(self):\n" + "".join(f"        {name}_{n} = 0\n" for n in range(lines))


def test_each_kind_of_change_holds_what_it_should(repo):
    commit({"a": "one\n", ".gitignore": "*.log\n"})
    git("switch", "-c", "topic")
    commit({"committed": "x\n"})
    git("switch", "main")
    commit({"upstream": "x\n"})
    git("switch", "topic")
    write({"staged": "x\n"})
    git("add", "staged")
    write({"a": "two\n", "untracked": "x\n", "ignored.log": "x\n"})

    def changed(**options):
        return [x.split(" b/")[1] for x in diff(**options).split("\n") if x.startswith("diff ")]

    before = git("status", "--porcelain")
    assert changed() == ["a", "staged", "untracked"]
    assert changed(staged=True) == ["staged"]
    assert changed(base="main") == ["a", "committed", "staged", "untracked"]
    assert changed(base="main", staged=True) == ["committed", "staged"]
    assert changed(base="main", head="topic") == changed(base="main...topic") == ["committed"]
    assert changed(base="topic", head="main") == ["upstream"]
    assert git("status", "--porcelain") == before


def test_the_whole_function_is_shown_unless_it_is_huge(repo):
    code = "class A:\n" + method("first", 60) + method("second", 60) + method("third", 900)
    commit({"a.py": code})
    write({"a.py": code.replace("second_40 = 0", "second_40 = 1")})
    assert "def second" in diff()
    assert "second_59" in diff()
    assert "first_5 " not in diff()
    write({"a.py": code.replace("third_400 = 0", "third_400 = 1")})
    assert "third_390" in diff()
    assert diff().count("\n") < 40


@pytest.mark.parametrize(
    ("path", "name"),
    [("a/b.py", "a/b.py"), ('mon "été".py', 'mon "été".py'), (os.fsdecode(b"\xe9"), "\\xe9")],
)
def test_quotes_ground_to_the_new_line_from_any_folder(repo, monkeypatch, path, name):
    lines = [f"line {n} here" for n in range(1, 101)]
    commit({path: "\n".join(lines), "sub/x": "-- a/fake\n"})
    write(
        {
            path: "\n".join(["top", *lines[:79], "a fresh line", *lines[79:]]),
            "sub/x": "++ b/no\nend",
        }
    )
    monkeypatch.chdir("sub")
    assert place(GitChange(), "a fresh line") == (name, 81)
    assert place(GitChange(), "line 82 here") == (name, 84)
    assert place(GitChange(), "++ b/no\nend") == ("sub/x", 1)


def test_the_diff_applies_with_git(repo):
    commit({"gone": "bye\n", "old": "same\n" * 30, "run": "x\n", "edit": "a\nb"})
    git("mv", "old", "new")
    git("rm", "gone")
    write({"new": "same\n" * 30 + "more\n", "edit": "a\nc\n", "empty": ""})
    Path("run").chmod(0o755)
    Path("link").symlink_to("../elsewhere")
    write({"../patch": diff()})
    assert "rename from old" in diff()
    git("add", "-A")
    expected = git("write-tree")
    git("read-tree", "HEAD")
    git("apply", "--cached", "../patch")
    assert git("write-tree") == expected


def test_git_settings_change_nothing_and_no_driver_runs(repo, monkeypatch):
    commit({"d/a.txt": "one\n\ntwo\n", "b.txt": "x\n" * 9, ".gitattributes": "*.txt diff=mine\n"})
    git("mv", "b.txt", "c.txt")
    write({"d/a.txt": "one\n\nthree\n"})
    expected, driver = diff(), f"touch {repo.parent / 'ran'}"
    settings = (
        f"[diff]\nexternal={driver}\nnoprefix=true\ncontext=0\nrenames=false\nrelative=true\n"
        "orderFile=missing\nsuppressBlankEmpty=true\n[color]\nui=always\n"
        f'[diff "mine"]\ntextconv={driver}\ncommand={driver}\nbinary=true\n'
    )
    write({"../.gitconfig": settings})
    git("config", "include.path", str(repo.parent / ".gitconfig"))
    monkeypatch.setenv("HOME", str(repo.parent))
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", driver)
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    assert diff(repo=repo / "d") == expected
    assert not (repo.parent / "ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_gives_the_same_diff(repo, encoding):
    commit({"a": "le café\nold\n"})
    write({"a": "le café\nnew\n"})
    expected = diff()
    write({"a": "le café\r\nnew\r\n".encode(encoding)})
    assert diff() == expected
    write({"a": "le café\r\nold\r\n".encode(encoding)})
    assert "The text is the same" in diff()


def test_binary_files_lock_files_and_runs_are_listed_before_the_first_commit(repo):
    write({"a.png": b"\x89PNG\0\0\1", "web/package-lock.json": "{}"})
    write({"council-1/run.json": '{"runId": "1"}', "council-1/report.md": "r"})
    git("init", "nested")
    assert "no text to review in the uncommitted changes. Left out: a.png" in refusal(GitChange())
    write({"a.py": "x = 1\n"})
    (change, listing), notes = gather(GitChange()).material.files, gather(GitChange()).notes
    assert change.text.count("diff --git") == 1
    for name in ("a.png", "web/package-lock.json", "council-1/", "nested/"):
        assert name in listing.text
        assert any(name in note.what for note in notes)


def test_a_conflict_is_listed_when_staged_and_shown_otherwise(repo):
    commit({"a": "one\n"})
    git("switch", "-c", "topic")
    commit({"a": "two\n", "b": "x\n"})
    git("switch", "main")
    commit({"a": "three\n"})
    git("merge", "topic", check=False)
    assert "a (has an unresolved conflict)" in gather(GitChange(staged=True)).notes[0].what
    assert "+<<<<<<<" in diff()


def test_a_workflow_brings_its_env_without_literal_secrets(repo):
    token, path = "ghp" + "_" + noise(36), ".github/workflows/ci.yml"
    workflow = (
        f"on: push\nenv:\n  NODE: 20\n  DB_PASSWORD: plainword\n  OTHER: {token}\n"
        "  API_KEY: ${{ secrets.KEY }}\n  A_TOKEN: ${{ secrets.A || 'fallback' }}\n"
        "  URL: postgres://app:s3cr3tpw@db/app\n"
        "jobs:\n  build:\n    env: {MODE: fast}\n    steps:\n" + "      - run: make\n" * 300
    )
    commit({path: workflow})
    write({path: workflow + "      - run: echo $MODE\n"})
    found = texts(GitChange())
    context = found[f"(context) env of {path}"]
    for line in (
        "NODE: 20  # line 3",
        "API_KEY: ${{ secrets.KEY }}",
        "job build\nenv:\n  MODE: fast",
    ):
        assert line in context
    assert context.count("[withheld]") == 4
    for secret in (token, "plainword", "fallback", "s3cr3tpw"):
        assert secret not in "".join(found.values())
    write({path: "env: [unclosed\n"})
    assert "not valid YAML" in gather(GitChange()).notes[0].what


def test_errors_name_their_cause(repo, monkeypatch):
    commit({"a": "x\n"})
    os.utime("a", (1, 1))
    assert "no uncommitted changes" in refusal(GitChange())
    assert "git add" in refusal(GitChange(staged=True))
    assert "no changes since main" in refusal(GitChange("main"))
    assert "needs a base" in refusal(GitChange(head="main"))
    assert "no folder" in refusal(GitChange(repo=repo / "missing"))
    for base in ("nope", "--output=made", "-h", "^main", "", "a", "a\0b", "HEAD:a"):
        assert "is not a branch, tag or commit" in refusal(GitChange(base))
    assert sorted(path.name for path in repo.iterdir()) == [".git", "a"]
    git("switch", "--orphan", "island")
    commit({"b": "x\n"})
    assert "shares no history" in refusal(GitChange("main"))
    shutil.rmtree(".git")
    assert "not in a git repository" in refusal(GitChange())
    monkeypatch.setenv("PATH", str(repo))
    assert "Install git" in refusal(GitChange())


def test_a_submodule_appears_as_its_commit(repo):
    commit({"a": "x\n"})
    pinned = git("rev-parse", "HEAD").strip()
    git("update-index", "--add", "--cacheinfo", f"160000,{pinned},lib")
    assert f"+Subproject commit {pinned}" in diff(staged=True)


def test_a_file_taken_out_of_the_index_is_not_shown_as_deleted(repo):
    commit({"a": "one\n"})
    git("rm", "--cached", "a")
    write({"a": "two\n"})
    assert diff().endswith("+++ b/a\n@@ -1 +1 @@\n-one\n+two\n")


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize(("base", "head"), [(None, None), ("main", None), ("main", "topic")])
def test_the_name_of_a_change_is_not_taken_for_a_file(base, head, staged):
    assert not names_a_file(name_of_change(GitChange(base=base, head=head, staged=staged)))
    assert names_a_file("docs/staged changes.md")


def test_a_stray_carriage_return_adds_no_line(repo):
    commit({"a.py": "x = 1\n"})
    Path("b.py").write_bytes(b'c = "\r"\r\nlast()\r\n')
    assert Grounder(gather(GitChange()).material).ground("last()").line == 2
