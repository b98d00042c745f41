"""Changes, as rounds and parts take them apart, and fixes."""

import re
from collections import Counter
from difflib import unified_diff

from benchmarks.fuzz.target import Target
from council.inputs.decoding import with_gits_lines
from council.rules.change.delta import delta_of
from council.rules.change.editing import Text
from council.rules.change.hunks import hunks_of
from council.rules.change.outline import outline
from council.rules.change.pieces import files_of, pieces_of
from council.rules.change.splitting import split
from council.rules.places.grounding import Grounder
from council.rules.review.fixes import checked_fix, diff_of
from council.rules.text.printable import printable
from council.schemas.requests import File, Material

BASE = [f"line {n}" for n in range(1, 21)]
CODE = "def f(x):\n    if x:\n        return 1\n    return 2\n\ny = f(0)\n"


def patch(old, new, path="a.py", was="a.py"):
    renamed = [f"rename from {was}", f"rename to {path}"] * (was != path)
    rows = unified_diff(old, new, f"a/{was}", f"b/{path}", lineterm="")
    return "\n".join([f"diff --git a/{was} b/{path}", *renamed, *rows, ""])


CHANGES = [
    patch(BASE, [*BASE[:3], "mine", *BASE[4:15], "more", *BASE[15:]]),
    patch(BASE, [*BASE[:3], "yours", *BASE[4:]], "b.py") + patch([], ["new"], "t/n.py", "t/n.py"),
    "commit 1234567\n\n    Drop two\n\n" + patch(BASE, BASE[2:]),
]


def pieces(text):
    return pieces_of(Material(files=[File(name="a.diff", text=text)]))


def edits(pieces):
    hunks = (hunk for piece in pieces if piece.diff for hunk in hunks_of(piece))
    return Counter(row for hunk in hunks for row in hunk.rows if row[0] != " ")


def read_change(text):
    """Parts hold every edit once, and a delta's patches can be read as the next round's diff."""
    now = pieces(text)
    earlier = [*CHANGES[:2], text.replace("\n+", "\n+was ", 2), text.replace("\n-b", "\n-was")]
    for then in map(pieces, earlier):
        for delta in delta_of(then, now, "news.diff"), delta_of(now, then, "news.diff"):
            pieces_of(Material(files=files_of(delta.pieces)))
    outline(now, {}, 200)
    if not (now and all(piece.diff for piece in now)):
        return False
    assert edits(piece for part in split(now, 200) for piece in part) == edits(now)
    return edits(now)


def make_fix(text):
    """Form feeds part a quote, its fix and a file. Only its lines change, and only once."""
    if len(fields := text.split("\f")) != 3:
        return False
    quote, offered = (printable(field).strip() for field in fields[:2])  # as a reply is read
    saved = fields[2]
    grounder = Grounder(
        Material(files=[File(name="a.py", text=with_gits_lines(saved.removeprefix("\ufeff")))])
    )
    place = grounder.ground(quote, "a.py:2")
    lines = {number: line.content for number, line in grounder.lines_of("a.py").items()}
    if (fix := checked_fix(quote, offered, place, lines, False)).problem:
        return False
    diff_of(fix)
    if not (spot := Text(saved).find(fix)) or spot.is_done:
        return False
    edited = Text(saved).edited([(spot, fix)])
    rows = re.findall(r"[^\n]*\n|[^\n]+" if "\n" in saved else r"[^\r]*\r|[^\r]+", saved)
    assert spot.start == fix.line - 1
    assert edited.startswith("".join(rows[: spot.start]))
    assert edited.endswith("".join(rows[spot.start + len(fix.before) :]))
    if again := Text(edited).find(fix):
        assert Text(edited).edited([(again, fix)]) == edited
    return True


TARGETS = {
    "change": Target(
        read_change,
        CHANGES,
        [
            *'+- \n\\"/9',
            *("@@ -1 +1 @@\n", "@@ -0,0 +1,99999 @@\n", "@@ -1,99999 +1,99999 @@\n", "+a\n"),
            *(" a№\n-b№\n+c№\n", "@@ -№0,2 +№0,2 @@\n a№\n-b№\n+c№\n"),
            "--- a/d/№\n+++ b/d/№\n@@ -1 +1 @@\n-a\n+b\n",
            *("-a\n", " a\n", "+++ b/y\n", "--- /dev/null\n", "diff --git a/y b/y\n", "a/"),
        ],
    ),
    "fix": Target(
        make_fix,
        [
            f"return 2\freturn 0\f{CODE}",
            f"if x:\n    return 1\f```python\nif not x:\n    return 3\n```\f{CODE}",
            f"+    return 2\f-    return 2\n+    log()\n+    return 2\f{CODE}",
            "y = f(0)\fy = f(1)\nz = y\f\ufeff" + CODE.replace("\n", "\r\n"),
        ],
        [*"+- \t\n\r`:é", "```\n", "\r\n", "    return 2\n", "if x:", "...", "[redacted "],
    ),
}
