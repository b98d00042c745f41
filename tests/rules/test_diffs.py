"""Diffs as git and diff really write them."""

import subprocess
from pathlib import Path

import pytest

from council.inputs.material import GitChange, gather
from council.rules.places.diffs import numbered_lines
from council.rules.places.grounding import Grounder
from council.rules.places.place import show_place
from tests.support.material import commit, git, write

ODD = 'a/cl\u00e9 "1".py'
LONG = "".join(f"line_{n}\n" for n in range(1, 21))
BEFORE = {
    "b/db.py": "one\n\nold_call()\n-- note\nlast",
    ODD: "odd\n",
    "src/gone.py": "was_here()\n",
    "src/was.py": LONG,
}
AFTER = {
    "b/db.py": "zero\none\n\nnew_call()\n++ more\nlast",
    ODD: "odd\nodder()\n",
    "src/new file.py": "brand_new()\n",
    "lib/now.py": LONG + "renamed_too()\n",
}
PLACES = {
    "new_call()": "b/db.py:4",
    "++ more": "b/db.py:5",
    "old_call()": "b/db.py:3, removed",
    "-- note": "b/db.py:4, removed",
    "odder()": f"{ODD}:2",
    "was_here()": "src/gone.py:1, removed",
    "brand_new()": "src/new file.py:1",
    "renamed_too()": "lib/now.py:21",
}


@pytest.fixture(autouse=True)
def repo(tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")
    git("init", "-b", "main")


def grounder_of(diff):
    Path("../saved.diff").write_text(diff, "utf-8")
    return Grounder(gather("../saved.diff").material)


def places(diff, quotes):
    grounder = grounder_of(diff)
    return {quote: show_place(grounder.ground(quote)) for quote in quotes}


@pytest.mark.parametrize(
    "command",
    [
        "diff HEAD",
        "diff HEAD -U0",
        "diff HEAD --no-renames",
        "diff HEAD --stat -p --full-index",
        "-c diff.noprefix=true diff HEAD",
        "-c diff.mnemonicPrefix=true diff HEAD",
        "-c diff.mnemonicPrefix=true diff --cached",
        "-c diff.suppressBlankEmpty=true diff HEAD",
        "-c core.quotePath=false diff HEAD",
        "diff HEAD --src-prefix=before/ --dst-prefix=after/",
        "diff HEAD --src-prefix=x/old/ --dst-prefix=y/new/",
        "diff HEAD --src-prefix=old: --dst-prefix=new:",
        "-c color.ui=always diff HEAD",
        "-c color.ui=always diff HEAD --color-moved=zebra --ws-error-highlight=all",
        "-c color.ui=always -c diff.noprefix=true log -1 -p --graph --stat",
        "show",
        "format-patch -1 --stdout",
    ],
)
def test_a_saved_diff_gives_the_same_places_however_git_wrote_it(command):
    commit(BEFORE)
    git("rm", "src/gone.py", "src/was.py")
    write(AFTER)
    git("add", "-A")
    if "diff" not in command.split():
        git("commit", "-m", "Change\n\n--- not a header\nrename to nothing")
    assert places(git(*command.split()), PLACES) == PLACES


@pytest.mark.parametrize("folders", [("old", "new"), ("app-1.0", "app-1.1"), ("../orig", ".")])
def test_plain_diff_of_two_folders(folders):
    for folder, files in zip(folders, (BEFORE, AFTER), strict=True):
        write(files, Path(folder))
    done = subprocess.run(
        ["diff", "-ruN", "-x", ".git", *folders], capture_output=True, check=False
    )
    assert places(done.stdout.decode(), PLACES) == PLACES


@pytest.mark.parametrize(
    "command", ["log -p -3", "log -p -3 --reverse", "format-patch -3 --stdout"]
)
def test_a_line_is_followed_through_the_later_commits_of_a_series(command):
    commit({"a.py": LONG})
    first = LONG.replace("line_12\n", "line_12\nkept()\ndropped()\nagain()\n")
    commit({"a.py": first})
    commit({"a.py": "top\n" * 5 + first.replace("dropped()\n", "")})
    commit({"a.py": "top\n" * 3 + first.replace("dropped()\n", "") + "again()\n"})
    grounder, final = grounder_of(git(*command.split())), Path("a.py").read_text().split("\n")
    kept = grounder.ground("kept()", "a.py:13")
    assert (kept.line, kept.final_line) == (13, final.index("kept()") + 1)
    assert grounder.ground("dropped()").final_line == 0
    newest = grounder.ground("again()")
    assert (newest.line, newest.final_line) == (len(final) - 1, None)


@pytest.mark.parametrize("added", [0, 3])
@pytest.mark.parametrize("command", ["log -p -3", "format-patch -3 --stdout"])
def test_a_line_is_followed_through_a_rename(command, added):
    commit({"a.py": LONG})
    commit({"a.py": (first := LONG.replace("line_12\n", "line_12\nkept()\n"))})
    git("mv", "a.py", "b.py")
    commit({"b.py": "top\n" * added + first})
    commit({"a.py": "another()\n"})
    grounder = grounder_of(git(*command.split()))
    kept = grounder.ground("kept()", "a.py:13")
    assert (kept.final_file, kept.final_line or kept.line) == ("b.py", 13 + added)
    assert grounder.ground("another()").final_file is None


@pytest.mark.parametrize("command", ["show --cc", "show -c", "-c diff.noprefix=true show --cc"])
def test_a_merge_has_a_column_for_each_parent(command):
    commit({"a/m.py": "top\nbase()\nend\n"})
    git("switch", "-c", "topic")
    commit({"a/m.py": "extra\ntop\ntheirs()\nend\n"})
    git("switch", "main")
    commit({"a/m.py": "top\nours()\nend\n"})
    git("merge", "topic", check=False)
    commit({"a/m.py": "extra\ntop\nmerged()\n-x\nend\n"})
    expected = {
        "merged()": "a/m.py:3",
        "top\nmerged()\n-x\nend": "a/m.py:2-5",
        "++merged()": "a/m.py:3",
        "ours()": "a/m.py:2, removed",
        "theirs()": "a/m.py:3, removed",
    }
    assert places(git(*command.split()), expected) == expected


def test_a_branchs_messages_and_headings_help_and_never_mislead():
    body = "".join(f"        step({n})\n" for n in range(8))
    before = f"class Db:\n    def read(self):\n{body}        audit()\n    def write(self):\n{body}"
    commit({"db.py": before})
    git("switch", "-c", "topic")
    write({"db.py": before.replace("audit()", "run(sql)") + "        run(sql)\n"})
    git("commit", "-am", "Tidy\n\naudit()\nrun(sql)\nNobody reads\nthe audit log.")
    grounder = Grounder(gather(GitChange(base="main")).material)
    for quote, location, place in [
        ("audit()", "", "db.py:11, removed"),
        ("run(sql)", "line 7", "db.py:11"),
        ("run(sql)", "Db.write", "db.py:21"),
        ("Nobody reads the audit log.", "", "(context) commit messages:8-9"),
        ("run(sql)", "the commit message", "db.py:11"),
    ]:
        assert show_place(grounder.ground(quote, location)) == place


def test_a_hunk_that_claims_too_many_lines_leaves_the_next_file_alone():
    text = "--- a/x\n+++ b/x\n@@ -1,9 +1,9 @@\n+one\n--- a/y\n+++ b/y\n@@ -4 +4 @@\n-two\n+three"
    changed = [(x.file, x.number, x.side) for x in numbered_lines("d", text) if x.side]
    assert changed == [("x", 1, "+"), ("y", 4, "-"), ("y", 4, "+")]
