"""From a seat's replacement to whole lines, and from those to a file's text."""

import pytest

from council.rules.change.editing import Text
from council.rules.review.fixes import checked_fix, diff_of
from council.schemas.tally import Grounding

CODE = ["def f(x):", "    if x:", "        return 1", "    return 2", "", "y = 1; y = 1"]


def fix_of(quote, fix, first, last=None, file="a.py", **place):
    at = Grounding(found=True, file=file, line=first, end_line=last or first, **place)
    return checked_fix(quote, fix, at, dict(enumerate(CODE, 1)), True)


@pytest.mark.parametrize(
    ("quote", "fix"),
    [
        ("if x:\n        return 1", "if not x:\n        return 3"),
        ("if x:\n    return 1", "if not x:\n    return 3"),
        ("+    if x:\n+        return 1", "+    if not x:\n+        return 3"),
        ("+    if x:\n+        return 1", "if not x:\n        return 3"),
        ("if x:\n        return 1", "```python\n    if not x:\n        return 3\n```"),
        (
            "if x:\n        return 1",
            "-    if x:\n-        return 1\n+    if not x:\n+        return 3",
        ),
        ("x:\n        return 1", "not x:\n        return 3"),
    ],
)
def test_however_it_is_spelt_a_fix_keeps_the_files_indentation(quote, fix):
    assert fix_of(quote, fix, 2, 3).after == ["    if not x:", "        return 3"]


@pytest.mark.parametrize(
    ("fix", "problem"),
    [
        (fix_of("return 2", "return 2", 4), "changes nothing"),
        (fix_of("return 2", "x", 4, side="old"), "does not hold"),
        (fix_of("return 2", "x", 6, 9), "does not hold"),
        (fix_of("def f(x): ... return 2", "x", 1, 4), "not one whole passage"),
        (fix_of("return 2", "if y:\n    raise E\nreturn 2", 4), "not indented"),
        (fix_of("return 2", "if y:\n    raise E", 4), "not indented"),
        (fix_of("return 2", "y()\n\treturn 2", 4), "not indented"),
        (fix_of("y = 1", "y = 2", 6), "not one whole passage"),
        (fix_of("return 2", "return [redacted token]", 4), "a marker"),
        (fix_of("return 2", "x", 4, file="a.ipynb"), "not plain text"),
        (checked_fix("z", "x", Grounding(found=False), {}, True), "not found"),
    ],
)
def test_a_fix_that_cannot_apply_says_why(fix, problem):
    assert problem in fix.problem and not fix.after


def test_a_fix_reads_as_a_hunk():
    assert diff_of(fix_of("return 2", "return 0", 4)).split("\n") == [
        "@@ -1,6 +1,6 @@",
        *(f" {line}" for line in CODE[:3]),
        *("-    return 2", "+    return 0", " ", f" {CODE[5]}"),
    ]


def applied(text, fix):
    found = Text(text)
    return (spot := found.find(fix)) and found.edited([(spot, fix)])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("last", [0, 1])
def test_only_the_fixed_lines_change_and_a_second_time_nothing(end, last):
    fix = fix_of("return 2", "return 2\n    # more", 4)
    text = "\ufeff" + end.join(["moved", "down", *CODE]) + end * last
    once = applied(text, fix)
    assert once == text.replace("return 2", f"return 2{end}    # more")
    assert applied(once, fix) == once


def test_a_line_that_has_changed_is_not_taken_for_its_twin():
    fix = fix_of("return 2", "return 0", 4)
    text = "\n".join([*CODE, "def g():", "    return 2"])
    assert applied(text.replace("return 2", "return 5", 1), fix) is None
    assert applied(text.replace("return 1", "return 9"), fix).count("return 0") == 1


@pytest.mark.parametrize("moved", [[], ["moved"]])
@pytest.mark.parametrize("twin", [CODE, [*CODE[:4], "other()", "end()"], ["z", *CODE[3:]]])
def test_a_twin_with_the_same_neighbours_is_never_edited(twin, moved):
    fix = fix_of("return 2", "return 0", 4)
    for mine in ("return 5", "return 0"):
        text = "\n".join([*moved, *CODE, *twin]).replace("return 2", mine, 1)
        assert applied(text, fix) in (None, text)


def test_a_deletion_is_not_done_while_its_line_has_only_changed():
    fix = fix_of("if x:\n        return 1", "if x:", 2, 3)
    assert applied("\n".join(CODE).replace("return 1", "return 7"), fix) is None


def test_a_long_run_of_carriage_returns_is_left_as_it_is():
    text = "\r\r\n".join([*CODE, "\r" * 200_000 + "end"])
    assert applied(text, fix_of("return 2", "return 0", 4)) == text.replace("return 2", "return 0")
