"""Notebooks' outputs, pictures and attachments, which no seat sees."""

import io

import pytest
from pypdf import PdfWriter

from council.inputs.material import GitChange
from council.inputs.sources import names_a_file
from council.schemas.requests import File
from tests.support.material import commit, git, noise, notebook, notes, pdf, place, sent, write

PLOT = noise(800_000)
CELLS = ["import data\n", 'frame = data.load("a")\nplot(frame)']


def row_of(text, words):
    return text[: text.index(words)].count("\n") + 1


def test_a_notebook_is_its_cells_at_their_lines_in_the_file(repo):
    text = notebook(*CELLS, plot=PLOT)
    write({"a.ipynb": text})
    for source in ("a.ipynb", ".", GitChange(), File(name="a.ipynb", text=text)):
        assert len(sent(source)) < 1000
        assert "a.ipynb (2 outputs)" in notes(source)
        assert place(source, 'data.load("a")\nplot(frame)') == ("a.ipynb", row_of(text, "frame ="))


def test_a_change_to_a_notebook_is_a_change_to_its_cells(repo):
    commit({"a.ipynb": notebook(*CELLS)})
    text = notebook("setup()", CELLS[0], CELLS[1] + "\nshow(it)", plot=PLOT)
    write({"a.ipynb": text})
    changed = [line for line in sent(GitChange()).split("\n")[3:] if line.startswith(("+", "-p"))]
    assert sorted(changed) == ["+# %% [code]", "+setup()", "+show(it)"]
    for words in ("setup()", "show(it)", "plot(frame)"):
        assert place(GitChange(), words) == ("a.ipynb", row_of(text, words))
    write({"../saved": git("diff")})
    assert len(sent("../saved")) < 3000 and "3 pictures" in notes("../saved")


def test_a_notebook_that_was_only_run_again_is_listed(repo):
    commit({"a.ipynb": notebook(*CELLS)})
    write({"a.ipynb": notebook(*CELLS, plot=PLOT), "b.py": "x = 1\n"})
    assert "a.ipynb (only its outputs or metadata changed)" in notes(GitChange())
    assert "import data" not in sent(GitChange())


def test_a_notebook_on_one_line_gives_no_false_line_of_the_file(repo):
    write({"a.ipynb": notebook(*CELLS, plot=PLOT, indent=None)})
    for source in ("a.ipynb", GitChange()):
        assert place(source, "plot(frame)") == ("a.ipynb (cells)", 5)
    assert not names_a_file("a.ipynb (cells)")


@pytest.mark.slow
def test_a_notebook_past_the_limit_on_text_is_still_read(repo):
    write({"a.ipynb": notebook("plot(frame)", plot=PLOT * 45)})
    assert "plot(frame)" in sent("a.ipynb") and "+plot(frame)" in sent(GitChange())


def test_a_damaged_notebook_is_text_without_its_pictures(repo):
    write({"a.ipynb": "<<<<<<< ours\n" + notebook(*CELLS, plot=PLOT)})
    for source in ("a.ipynb", GitChange()):
        assert "<<<<<<< ours" in sent(source) and len(sent(source)) < 2000
        assert "2 pictures" in notes(source)


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("a.md", "![flow](flow.png)"),
        ("a.md", "![flow][1]\n\n[1]: flow.png"),
        ("a.md", '<img src="flow.png">'),
        ("a.md", "![[flow.png]]"),
        ("a.md", f"![flow](data:image/png;base64,{PLOT})"),
        ("a.md", f"![flow][1]\n\n[1]: <data:image/png;base64,{PLOT}>"),
        ("a.rst", ".. figure:: flow.png"),
        ("a.adoc", "image::flow.png[]"),
        ("a.tex", r"\includegraphics{flow}"),
        ("a.html", f'<img src="data:image/png;base64,{PLOT}">'),
    ],
    ids=range(10),
)
def test_a_picture_in_a_text_gets_a_note(repo, name, picture):
    text = f"Plan\n\n{picture}\n\nThe last line.\n"
    write({name: text})
    for source in (name, ".", GitChange(), File(name=name, text=text)):
        assert f"{name} (1 picture)" in notes(source)
        assert len(sent(source)) < 1000
        assert place(source, "The last line.") == (name, text.count("\n"))


def test_a_picture_that_is_only_spelled_out_or_not_changed_gets_none(repo):
    write({"a.md": "Write `![alt](x.png)`, or:\n```\n<img src=x>\n```\n", "a.py": "'![a](b)'\n"})
    assert not notes(["a.md", "a.py"])
    commit({"a.md": "![flow](flow.png)\n"})
    write({"a.md": "![flow](flow.png)\nMore.\n"})
    assert not notes(GitChange())


def test_a_pdfs_attachments_get_a_note():
    writer, saved = PdfWriter(io.BytesIO(pdf("See the attachment."))), io.BytesIO()
    writer.add_attachment("prices.csv", b"a,b\n")
    writer.write(saved)
    write({"a.pdf": saved.getvalue()})
    assert "a.pdf (1 attached file)" in notes("a.pdf")
