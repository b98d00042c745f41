import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.rules.places.grounding import Grounder
from council.rules.places.place import show_place
from council.rules.places.text_index import TextIndex
from council.schemas.requests import File, Material

DIFF = """diff --git a/app.py b/app.py
--- a/app.py
+++ b/app.py
@@ -40,3 +40,3 @@ def load():
     path = find()
-    data = read(path)
+    data = eval(read(path))
     return data
"""
PLAN = "# Plan\n\n- We don\u2019t retry,\n  ever.\n- Then we return data\n"
MATERIAL = Material(files=[File(name="plan.md", text=PLAN), File(name="change.diff", text=DIFF)])


@pytest.mark.parametrize(
    ("quote", "location", "place"),
    [
        ("We don't retry, ever.", "", ("plan.md", 3, 4)),
        ('"We don\'t retry ... we return data"', "", ("plan.md", 3, 5)),
        ("+    data = eval(read(path))", "", ("app.py", 41, 41)),
        ("path = find()\ndata = eval(read(path))\nreturn data", "", ("app.py", 40, 42)),
        ("return data", "", ("app.py", 42, 42)),
        ("return data", "plan.md", ("plan.md", 5, 5)),
        ("We always retry", "", (None, None, None)),
        ("a ... e", "", (None, None, None)),
        (" \n", "", (None, None, None)),
    ],
)
def test_a_quote_is_placed_at_its_file_and_line(quote, location, place):
    found = Grounder(MATERIAL).ground(quote, location)
    assert (found.file, found.line, found.end_line) == place
    assert found.found == (place[0] is not None)


CHANGE = """\
diff --git a/src/store.py b/src/db.py
rename from src/store.py
rename to src/db.py
--- a/src/store.py
+++ b/src/db.py
@@ -1,8 +1,13 @@
 class Users:
     def read(self, sql):
         check(sql)
         cur.execute(sql)
-        audit(user)
-        commit()
         return cur

+    def write(self, sql):
+        commit()
+        max = 10
+        check(sql)
+        cur.execute(sql)
+        x = 1
+        return cur.execute(sql) or None
@@ -40,2 +45,3 @@ def purge(sql):
     lock()
+    cur.execute(sql)
     unlock()
diff --git a/gone.py b/gone.py
deleted file mode 100644
--- a/gone.py
+++ /dev/null
@@ -1,2 +0,0 @@
-def guard():
-    require_admin()
""" + "".join(
    f"--- a/{name}\n+++ b/{name}\n@@ -2,0 +3 @@\n+DEBUG = True\n"
    for name in ("worker/config.py", "config.py", "my app/conf 2.py", "b/config.py", "Config.py")
)


def shown(quote, location="", **files):
    files = [File(name=name, text=text) for name, text in (files or {"x.diff": CHANGE}).items()]
    place = Grounder(Material(files=files)).ground(quote, location)
    return show_place(place) if place.found else ("unfound", show_place(place))


@pytest.mark.parametrize(
    "location",
    [
        *("db.py:11", "db.py:11-14", "db.py:11:5", "db.py:11:5-11:20", "db.py: 11", "db.py 11"),
        *("db.py#L11-L14", "db.py#L11C5-L12C2", "db.py (line 11)", "db.py(11,5)", "db.py:L11"),
        *("line 11 of db.py", "Line 11 in `src/db.py`.", "db.py, lines 10\u201311", "db.py:+11"),
        *("L11", "l. 11", "11", "line: 11", "~line 11", "b/src/db.py:11", "./src/db.py:11"),
        *("src\\db.py:11", "C:\\work\\src\\db.py:11", "/home/me/app/src/db.py:11", "DB.PY:11"),
        *("`db.py`:11", "`db.py:11`", "**db.py**:11", 'File "src/db.py", line 11, in write'),
        *("https://example.com/o/r/blob/0a1b/src%2Fdb.py#L11", "[db.py:11](src/db.py)"),
        *("db.py:10", "db.py:9", "db.py:14", "db.py:19", "store.py:11", "a/src/store.py:11"),
        *("db.py, write()", "Users.write", "src/db.py::write", "in the `write` method"),
        *("db.py:6 in write", "db.py @@ -7,2 +7,7 @@", "x.diff:19", "typo.py:11"),
        *("db.py: new line 11 (old line 4)", "db.py, 4th call", "db.py, step 4", "db.py, v1.4"),
        "line 11 of db.py, called from line 4 of config.py",
    ],
)
def test_a_repeated_line_is_told_apart_by_any_spelling_of_its_location(location):
    assert shown("cur.execute(sql)", location) == "src/db.py:11"


@pytest.mark.parametrize(
    ("location", "line"),
    [
        *[("db.py:4", 4), ("db.py:5", 4), ("line 4", 4), ("Users.read()", 4), ("db.py:13", 13)],
        *[("db.py:46", 46), ("db.py:400", 46), ("purge", 46), ("@@ -40,2 +45,3 @@", 46)],
        *[("", 11), ("db.py", 11), ("section 4", 11), ("db.py: 4. Risks", 11), ("config.py:4", 11)],
    ],
)
def test_the_location_leads_to_the_other_copies_too(location, line):
    assert shown("cur.execute(sql)", location) == f"src/db.py:{line}"


@pytest.mark.parametrize(
    "location",
    [
        *("db.py Zeile 4", "db.py \u7b2c4\u884c", "db.py\uff1a4", "db.py at 4", "db.py -> 4"),
        *("db.py#4", "db.py:R4", "db.py:[4-5]", "db.py, 4th line", '{"file": "db.py", "line": 4}'),
        "{'path': 'src/db.py', 'start_line': 4}",
    ],
)
def test_any_other_number_picks_a_copy_but_gives_no_place_by_itself(location):
    assert shown("cur.execute(sql)", location) == "src/db.py:4"
    assert shown("", location) == ("unfound", None)


@pytest.mark.parametrize(
    ("location", "file"),
    [
        ("worker/config.py:3", "worker/config.py"),
        ("/srv/app/worker/config.py", "worker/config.py"),
        ("b/worker/config.py", "worker/config.py"),
        ("worker\\config.py", "worker/config.py"),
        ("config.py:3", "config.py"),
        ("./config.py", "config.py"),
        ("Config.py", "Config.py"),
        ("b/config.py", "b/config.py"),
        ("see my app/conf 2.py.", "my app/conf 2.py"),
    ],
)
def test_files_whose_names_hold_each_other_are_told_apart(location, file):
    assert shown("DEBUG = True", location) == f"{file}:3"


@pytest.mark.parametrize(
    ("quote", "location", "place"),
    [
        ("commit()", "", "src/db.py:8"),
        ("commit()", "db.py:7", "src/db.py:8"),
        ("commit()", "db.py:6", "src/db.py:6, removed"),
        ("-        commit()", "db.py", "src/db.py:6, removed"),
        ("commit()", "db.py (removed line)", "src/db.py:6, removed"),
        ("audit(user)", "db.py:11", "src/db.py:5, removed"),
        ("cur.execute(sql)\naudit(user)", "", "src/db.py:4-5, removed"),
        ("def guard():\n    require_admin()", "gone.py", "gone.py:1-2, removed"),
        ("-  commit()\n   return cur\n\n+  def write(self, sql):", "", "src/db.py:5-7"),
        ("x = 1", "", "src/db.py:12"),
        ("x = 1", "db.py:10", "src/db.py:12"),
        ("check(sql) cur.execute(sql)", "db.py:4", "src/db.py:3-4"),
        ("```python\nmax = 10\n```", "", "src/db.py:9"),
        ("`max = 10`", "", "src/db.py:9"),
        ("9:   max = 10\n10:   check(sql)", "", "src/db.py:9-10"),
        ("max = 10\\ncheck(sql)", "", "src/db.py:9-10"),
        ("@@ -40,2 +45,3 @@\n     lock()\n+    cur.execute(sql)", "", "src/db.py:45-46"),
        ("def write(self, sql):\n    # ...\n    cur.execute(sql)", "", "src/db.py:7-11"),
        ("def purge(sql):", "", "src/db.py"),
    ],
)
def test_a_place_has_a_side_and_a_range(quote, location, place):
    assert shown(quote, location) == place


@pytest.mark.parametrize("quote", ["", "never written", "unlock() def guard():"])
@pytest.mark.parametrize(
    ("location", "place"),
    [
        ("db.py:5", "src/db.py:5"),
        ("db.py:5 (removed)", "src/db.py:5, removed"),
        ("db.py:12-30", "src/db.py:12-13"),
        ("gone.py:2", "gone.py:2, removed"),
        ("line 46", "src/db.py:46"),
        ("db.py, write()", "src/db.py:7"),
        ("x.diff:19", "src/db.py:11"),
        *((at, None) for at in ("db.py:30", "db.py:0", "db.py", "line 3", "other.py:46", "")),
        ("tests/config.py:3", None),
    ],
)
def test_without_a_found_quote_only_a_sure_location_gives_a_place(quote, location, place):
    assert shown(quote, location) == ("unfound", place)


def test_a_heading_tells_the_copies_in_a_document_apart():
    plan = "# Plan\n## 1. Roll out\nRun the script.\n## 2. Roll back\n### How\nRun the script.\n"
    assert shown("Run the script.", "\u00a72 Roll back", **{"plan.md": plan}) == "plan.md:6"
    assert shown("Run the script.", "Roll out", **{"plan.md": plan}) == "plan.md:3"


def test_among_thousands_of_copies_the_meant_one_is_found():
    text = "".join(f"def f{n}():\n    return None or 1\n" for n in range(3000)) + "return None\n"
    files = {"a.py": text, "b.py": "return None\n"}
    assert shown("return None", "a.py:5000", **files) == "a.py:5000"
    assert shown("return None", "line 5000", **files) == "a.py:5000"
    assert shown("return None", "f2499()", **files) == "a.py:5000"
    assert shown("return None", "a.py", **files) == "a.py:6001"


def test_the_index_finds_what_a_plain_search_finds():
    rng = random.Random(1)
    text = "".join(rng.choices("abcdefgh", k=200_000))
    index = TextIndex(text)
    for _ in range(1500):
        at = max(0, rng.randrange(13) * 16_384 - rng.randrange(200))  # across the blocks' edges
        needle = text[at : at + rng.randrange(1, 200)] + rng.choice(["", "", "a", "z"])
        start, end = sorted(rng.choices([0, at, at + 1, len(text), rng.randrange(len(text))], k=2))
        assert index.find(needle, start, end) == text.find(needle, start, end + len(needle) - 1)
    assert "_slots" in vars(index)


PIECES = [*CHANGE.split("\n"), *'\n\0:-+ ./\\"İ#L19', "db.py", "x.diff", "line ", "...", "9" * 30]
noise = st.lists(st.sampled_from(PIECES), max_size=12)


@given(noise.map("\n".join), noise.map("".join), noise.map("".join))
def test_any_quote_and_location_give_a_place_or_none(extra, quote, location):
    files = [File(name="x.diff", text=CHANGE), File(name="y", text=extra)]
    place = Grounder(Material(files=files)).ground(quote, location)
    assert place.file if place.found else place.line or not place.file
    assert (place.line or 0) <= (place.end_line or 0)
