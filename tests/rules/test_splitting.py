"""How a large change is dealt into parts, and outlined."""

from hypothesis import given
from hypothesis import strategies as st

from council.rules.change.hunks import hunks_of
from council.rules.change.outline import outline
from council.rules.change.pieces import Piece, files_of
from council.rules.change.splitting import split
from council.rules.places.diffs import numbered_lines
from tests.rules.test_delta import patch, pieces


def sized(**sizes):
    return [Piece(path.replace("__", "/"), "x" * size) for path, size in sizes.items()]


def paths(parts):
    return [[piece.path for piece in part] for part in parts]


def test_a_folder_stays_together_and_a_test_goes_with_its_source():
    found = split(sized(a__one=40, b__two=30, b__three=30, tests__test_one=40, c__x=10), 100)
    assert paths(found) == [["a/one", "tests/test_one"], ["b/three", "b/two", "c/x"]]


def lines_in(found):
    lines = (line for file in files_of(found) for line in numbered_lines(file.name, file.text))
    return sorted((x.file, x.side, x.number, x.content) for x in lines if x.hunk)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=6), st.integers(400, 3000))
def test_every_line_is_in_one_part_under_its_own_number_and_no_part_is_too_large(sizes, size):
    olds = [[f"é {n}" for n in range(lines)] for lines in sizes]
    news = [[f"{row}!" if n % 30 < 4 else row for n, row in enumerate(old)] for old in olds]
    whole = pieces(
        *(patch(*pair, f"d{n % 2}/f{n}.py") for n, pair in enumerate(zip(olds, news, strict=True)))
    )
    parts = split(whole, size)
    assert max(sum(piece.size for piece in part) for part in parts) <= size
    assert sorted(line for part in parts for line in lines_in(part)) == lines_in(whole)


def test_a_long_document_keeps_its_line_numbers():
    parts = split([Piece("plan.md", "".join(f"Row {n}\n" for n in range(1, 501)))], 1000)
    lines = [line for part in parts for line in lines_in(part)]
    assert len(parts) > 4
    assert lines == [("plan.md", "", n, f"Row {n}") for n in range(1, 501)]


def test_an_outline_names_files_while_they_fit_and_then_folders():
    many = [Piece(f"src/p{n % 9}/file{n}.py", "x\n") for n in range(900)]
    numbers = {piece.path: [1 + at % 9] for at, piece in enumerate(many)}
    assert "src/p1/file1.py (+1 -0; part 2)" in outline(many[:5], numbers, 1000)
    assert "src/p1/ (100 files; +100 -0; part 2)" in outline(many, numbers, 1000)
    flat = [Piece(f"top{n}/f.py", "x\n") for n in range(900)]
    assert len(cut := outline(flat, {}, 1000)) < 1100 and "more folders" in cut


def test_a_commits_message_may_have_a_line_that_looks_like_a_hunks_header():
    message = "From 1234567 Mon Sep 17\nSubject: Mend\n\n@@ -1 +1 @@ was wrong.\n\n"
    whole = pieces(message + patch([], [f"row {n}" for n in range(200)]))
    parts = split(whole, 600)
    assert len(parts) > 1 and {piece.path for part in parts for piece in part} == {"a.py"}
    assert sorted(line for part in parts for line in lines_in(part)) == lines_in(whole)


def test_a_long_patch_with_no_readable_hunk_is_kept_whole():
    piece = Piece("a.py", "--- a/a.py\n+++ b/a.py\n@@ ... @@\n" + "+row\n" * 200, "changes")
    assert split([piece], 600) == [[piece]]


def test_a_hunk_that_starts_at_line_zero_survives_its_cutting():
    text = "--- a/a.py\n+++ b/a.py\n@@ -0 +1,99 @@\n" + "+new\n" * 99
    parts = split(pieces(text), 200)
    hunks = [hunk for part in parts for piece in part for hunk in hunks_of(piece)]
    assert sum(len(hunk.new) for hunk in hunks) == 99
