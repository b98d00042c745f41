"""What is new in a change since an earlier state of it."""

from difflib import unified_diff

import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.rules.change.delta import delta_of
from council.rules.change.hunks import hunks_of
from council.rules.change.pieces import files_of, pieces_of
from council.schemas.requests import File, Material

BASE = [f"line {n}" for n in range(1, 101)]


def patch(old, new, path="a.py", was=None, context=10):
    rows = list(unified_diff(old, new, f"a/{was or path}", f"b/{path}", n=context, lineterm=""))
    renamed = [f"rename from {was}", f"rename to {path}"] if was else []
    return "\n".join([f"diff --git a/{was or path} b/{path}", *renamed, *rows, ""])


def pieces(*patches):
    return pieces_of(Material(files=[File(name="changes", text="".join(patches))]))


def delta(then, now):
    return delta_of(pieces(then), pieces(now), "news")


def edits(found):
    rows = (row for piece in found.pieces for hunk in hunks_of(piece) for row in hunk.rows)
    return [row for row in rows if row[0] != " "]


def edited(lines, **changes):
    return [new for line in lines for new in changes.get(line.replace(" ", ""), [line])]


MINE = {"line20": ["mine"], "line70": ["line 70", "added"]}


@pytest.mark.parametrize(
    "theirs",
    [
        {"line1": ["a", "b", "line 1"]},
        {"line19": ["just above"], "line72": ["just below"]},
        {"line19": ["above"], "line21": ["and below"]},
        {"line45": []},
    ],
)
@pytest.mark.parametrize("context", [3, 10])
def test_a_rebase_is_no_change(theirs, context):
    base = edited(BASE, **theirs)
    then = patch(BASE, edited(BASE, **MINE), context=context)
    assert delta(then, patch(base, edited(base, **MINE), context=context)).changed == []


def test_after_a_rebase_only_the_push_shows_and_on_todays_lines():
    base = edited(BASE, line1=["theirs", "line 1"], line72=["theirs too"])
    now = edited(base, **MINE | {"line70": ["line 70", "added again"]})
    found = delta(patch(BASE, edited(BASE, **MINE)), patch(base, now))
    assert (edits(found), found.undone) == (["-added", "+added again"], {})
    (hunk,) = hunks_of(found.pieces[0])
    assert now[hunk.new_start - 1 :][: len(hunk.new)] == hunk.new


def test_an_edit_that_moves_is_a_change():
    then, now = (
        patch(BASE, edited(BASE, **{at: [f"line {at[4:]}", "check()"]}))
        for at in ("line20", "line21")
    )
    assert delta(then, now).changed == ["a.py"]
    far = patch(BASE, edited(BASE, line80=["line 80", "check()"]))
    assert edits(delta(then, far)) == ["+check()"]


def test_what_is_taken_back_is_told_near_or_far():
    then = patch(BASE, edited(BASE, **MINE, line24=["near"]))
    found = delta(then, patch(BASE, edited(BASE, line20=["mine"])))
    assert edits(found) == ["-near", "+line 24"] and "+added" in found.undone["a.py"]
    gone = delta(then, patch([], ["x"], "b.py"))
    assert gone.changed == ["b.py", "a.py"]


def test_an_edit_that_the_base_has_taken_is_no_change():
    base = edited(BASE, line24=["near"])
    then = patch(BASE, edited(BASE, line20=["mine"], line24=["near"]))
    assert delta(then, patch(base, edited(base, line20=["mine"]))).changed == []


def test_a_file_is_followed_through_a_rename():
    mine = edited(BASE, **MINE)
    moved = delta(patch(BASE, mine), patch(BASE, mine, "b.py", was="a.py"))
    assert (moved.paths, edits(moved)) == ({"a.py": "b.py"}, [])
    assert "rename to b.py" in moved.pieces[0].text
    new = delta(patch([], BASE), patch([], mine, "lib/c.py"))
    assert (new.paths, edits(new)) == ({"a.py": "lib/c.py"}, ["-line 20", "+mine", "+added"])


def test_a_change_of_mode_is_one():
    then = patch(BASE, edited(BASE, **MINE))
    now = then.replace("\n", "\nold mode 100644\nnew mode 100755\n", 1)
    assert "new mode 100755" in delta(then, now).pieces[0].text


changes = st.dictionaries(
    st.sampled_from([f"line{n}" for n in range(1, 101)]),
    st.lists(st.sampled_from(["x", "y", "", "z z"]), max_size=3),
    min_size=1,
    max_size=8,
)


@given(changes, changes)
def test_on_one_base_a_difference_is_never_missed_and_its_lines_are_todays(first, second):
    then, now = edited(BASE, **first), edited(BASE, **first | second)
    found = delta(patch(BASE, then), patch(BASE, now))
    assert bool(found.changed) == (then != now)
    for hunk in (hunk for piece in found.pieces for hunk in hunks_of(piece)):
        assert now[hunk.new_start - 1 :][: len(hunk.new)] == hunk.new


def test_a_diff_comes_apart_and_together_whole():
    text = (
        "From 1234567 Mon Sep 17 00:00:00 2001\nSubject: One\n\n"
        + patch(["-- x"], ["++ y"], "with space.sql")
        + "diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n"
        + "diff --git a/old b/new\nrename from old\nrename to new\n"
        + patch(BASE, BASE[1:], "last.py").partition("\n")[2].join(["diff -u x y\n", ""])
    )
    found = pieces(text)
    assert [piece.path for piece in found] == ["with space.sql", "run.sh", "new", "last.py"]
    assert files_of(found) == [File(name="changes", text=text)]
    document = File(name="notes.md", text=f"# Notes\n\n```\n{patch(['a'], ['b'])}```\n")
    assert [piece.path for piece in pieces_of(Material(files=[document]))] == ["notes.md"]


def test_one_of_two_like_edits_cannot_be_taken_back_unseen():
    guarded = {"line20": ["line 20", "check()"]}
    then = patch(BASE, edited(BASE, **guarded, line80=["line 80", "check()"]))
    assert "+check()" in delta(then, patch(BASE, edited(BASE, **guarded))).undone["a.py"]


def test_the_same_deletion_in_another_function_is_a_change():
    shared = ["try:", "    open()", "    check()", "    go()"]
    base = edited(BASE, line20=shared, line80=shared)
    then, now = (patch(base, base[:at] + base[at + 1 :]) for at in (21, 84))
    found = delta(then, now)
    assert edits(found) == ["-    check()"] and "-    check()" in found.undone["a.py"]


def test_a_conflict_that_keeps_our_side_shows_what_it_discards():
    base = edited(BASE, line20=["theirs"])
    found = delta(patch(BASE, edited(BASE, **MINE)), patch(base, edited(BASE, **MINE)))
    assert (edits(found), found.undone) == (["-theirs", "+mine"], {})


@pytest.mark.parametrize("text", ["{diff}{plan}", "{plan}{diff}", "{diff}{plan}{diff}"])
def test_prose_beside_a_patch_is_compared_too(text):
    def material(word):
        said = text.format(diff=patch(["a"], ["b"]), plan=f"We shall {word}.\n" * 9)
        return pieces_of(Material(files=[File(name="stdin", text=said)]))

    assert "+We shall stay." in edits(delta_of(material("go"), material("stay"), "news"))


def test_one_edit_is_found_among_thousands_in_a_file():
    hunks = (f"@@ -{n}0,3 +{n}0,3 @@\n \n-old {n}\n+new {n}\n }}\n" for n in range(1, 3000))
    then = "--- a/a.py\n+++ b/a.py\n" + "".join(hunks)
    found = delta(then, then.replace("+new 1500\n", "+newer\n"))
    assert (edits(found), found.undone) == (["-new 1500", "+newer"], {})


def test_one_edit_is_found_among_thousands_that_are_alike():
    rows = [" {", "-x: 1", "+x: 2", " },"] * 4000
    then = "\n".join(["--- a/a.py", "+++ b/a.py", "@@ -1,12000 +1,12000 @@", *rows, ""])
    found = delta(then, then.replace("+x: 2", "+x: 3", 1))
    assert (edits(found), found.undone) == (["-x: 2", "+x: 3"], {})
