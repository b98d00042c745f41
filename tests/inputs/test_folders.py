import os
import random
from pathlib import Path

import pytest

from council.inputs.material import gather, title_of
from tests.support.material import git, pdf, refusal, texts, write

LEFT_OUT = "(context) left out"


def test_a_folder_is_read_in_order_and_what_is_left_out_is_named(work):
    write(
        {"b.md": "b", "a/z.py": "z", "a.md": "a", "a/__init__.py": "", "logo.png": b"\x89PNG\0\0\1"}
    )
    write(
        {".gitignore": "*.log\n", "x.log": "x", "uv.lock": "l", ".git/HEAD": "h", "p.pdf": pdf("P")}
    )
    write({"out/run.json": '{"type": "council-run", "runId": "1"}', "out/report.md": "r"})
    write({"ml/run.json": '{"runId": "7"}', "../outside.txt": "private"})
    Path("away").symlink_to(work.parent / "outside.txt")
    Path("loop").symlink_to(".")
    os.mkfifo("pipe")
    material, notes = gather(".")
    names = [".gitignore", "a.md", "b.md", "p.pdf", "a/z.py", "ml/run.json", LEFT_OUT]
    assert [file.name for file in material.files] == names
    assert title_of(material) == ".gitignore, a.md, b.md and 3 more"
    assert [(note.kind, note.channel) for note in notes] == [("info", "input-omitted")] * 3
    for entry in (
        *("logo.png (holds binary data", "a/__init__.py (empty)", "uv.lock", "x.log (ignored"),
        *("out/ (an earlier council run)", "away (a link that leads outside", "loop (a link to .)"),
        *("pipe (not a regular file)", ".git/"),
    ):
        assert entry in material.files[-1].text
        assert any(entry in note.what for note in notes)


def test_rules_above_the_folder_count_only_within_the_repository():
    write({"../.gitignore": "*.md\n", ".gitignore": "*.log\nbuild/\n", ".git/info/exclude": "mine"})
    write(dict.fromkeys(["src/a.md", "src/b.log", "src/mine", "build/c.md", "build/d.log"], "x"))
    assert list(texts("src")) == ["src/a.md", LEFT_OUT]
    assert list(texts("build")) == ["build/c.md", LEFT_OUT]


@pytest.mark.parametrize("seed", range(12))
def test_ignores_what_git_ignores(repo, seed):
    patterns = [
        *("*.log", "a/", "/a", "b/*", "a/**", "**/b/x.log", "a/**/y", "*/", "?.md", "[xy]", "é *"),
        *(
            "/*.md",
            "# y",
            "y  ",
            "\\#h",
            "[!x]*.log",
            "b",
            "a/b/",
            "*",
            "[[:digit:]]*",
            "**/",
            "[",
            "{y,z}",
        ),
    ]
    folders = ["", "a/", "b/", "a/b/", "a/b/a/"]
    chance = random.Random(seed)
    write({f + n: "x" for f in folders for n in ("x.log", "y", "z.md", "é 1", "#h", "1.log")})
    for folder in folders[:4]:
        lines = [chance.choice(["", "", "!"]) + p for p in chance.sample(patterns, 3)]
        write({f"{folder}.gitignore": "\n".join(lines)})
    write({"note": "x"})
    kept = set(git("ls-files", "-zo", "--exclude-standard").split("\0")) - {""}
    if kept:
        assert set(texts(".")) - {LEFT_OUT} == kept
    else:
        assert "no text to review" in refusal(".")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251"])
def test_a_gitignore_works_however_it_was_saved(encoding):
    write({".gitignore": "*.env\r\n# настройки\r\n".encode(encoding), "a.env": "x", "b.md": "x"})
    assert "a.env" not in texts(".")


def test_a_file_named_outright_is_sent_once_even_if_ignored(work):
    write({"d/.gitignore": "*.log", "d/a.log": "a", "d/b.md": "b"})
    assert list(texts(["d/a.log", "d", work / "d/b.md"])) == ["d/a.log", "d/.gitignore", "d/b.md"]


def test_names_with_spaces_accents_and_stray_bytes():
    write(dict.fromkeys(["d/mon été.md", *map(os.fsdecode, (b"d/\xe9", b"d/\xe8"))], "x"))
    assert list(texts("d")) == ["d/mon été.md", "d/\\xe8", "d/\\xe9"]


def test_many_omissions_make_one_short_note():
    write({"a.md": "a"} | {f"{n:03}.bin": b"\0\1" for n in range(230)})
    material, (note,) = gather(".")
    assert note.what.count(".bin") == 20
    assert note.what.endswith("and 210 more.")
    assert material.files[-1].text.endswith("- and 30 more\n")


@pytest.mark.slow
def test_a_folder_with_no_text_or_too_much_is_refused():
    write({"none/a.bin": b"\0\1", "big/a": "a" * 5 * 2**20, "big/b": "b" * 4 * 2**20})
    assert "no text to review in the folder none. Left out: none/a.bin" in refusal("none")
    assert "over the limit of 8 MB" in refusal("big")
    assert "big/a, big/b" in refusal("big")
