"""Every form is written by real git."""

from email.message import EmailMessage
from pathlib import Path

import pytest

from council.clients.orders.base import Intake
from council.inputs.material import gather
from council.inputs.word_diffs import as_line_diff
from council.schemas.requests import File
from tests.support.material import commit, git, noise, notes, place, secret_refusal, sent, write

TOKEN = "ghp" + "_" + noise(36)
PATH = "src/clé d'or.py"
OLD = "".join(f"step_{n}()\n" for n in range(1, 31))
SPAN = ("HEAD~1", "HEAD")
FORMS = {
    "plain": ("diff", *SPAN),
    "coloured": ("-c", "color.ui=always", "diff", *SPAN),
    "own colours": (
        *("-c", "color.diff.new=bold #00ff00 ul", "-c", "color.diff.frag=208", "diff", "--color"),
        *("--ws-error-highlight=all", "--color-moved=zebra", *SPAN),
    ),
    "no prefix": ("diff", "--no-prefix", *SPAN),
    "own prefixes": ("diff", "--src-prefix=before/", "--dst-prefix=after/", *SPAN),
    "mnemonic": ("-c", "diff.mnemonicPrefix=true", "diff", "HEAD~1"),
    "unquoted": ("-c", "core.quotePath=false", "diff", *SPAN),
    "no context": ("diff", "-U0", *SPAN),
    "bare blanks": ("-c", "diff.suppressBlankEmpty=true", "diff", *SPAN),
    "show": ("show", "--stat", "-p", "--color"),
    "format-patch": ("format-patch", "-1", "--stdout"),
    "attached": ("format-patch", "-1", "--stdout", "--attach"),
    "graph": ("log", "-1", "-p", "--graph"),
    "coloured graph": ("log", "-1", "-p", "--graph", "--oneline", "--color"),
    "words": ("diff", "--word-diff", *SPAN),
    "coloured words": ("diff", "--color-words", *SPAN),
    "porcelain words": ("diff", "--word-diff=porcelain", *SPAN),
    "external": (
        *("-c", 'diff.external=f() { diff -u -L "a/$1" -L "b/$1" "$2" "$5"; true; }; f'),
        *("diff", *SPAN),
    ),
}


def as_mail(text, encoding):
    message = EmailMessage()
    message["Subject"] = "[PATCH] step"
    message.set_content(text, cte=encoding)
    return message.as_bytes()


SAVED = {
    "as it is": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


def change(line, old=OLD):
    commit({PATH: old})
    commit({PATH: old.replace("step_20()", f"step_20()\n{line}")})


@pytest.mark.parametrize("form", FORMS)
def test_a_finding_stands_on_the_changed_files_line(repo, form):
    change("launch(the_rockets)")
    for save in SAVED.values():
        write({"../saved": save(git(*FORMS[form]))})
        assert place("../saved", "launch(the_rockets)") == (PATH, 21)
        assert "\x1b" not in sent("../saved")
    assert place(File(name="text", text=git(*FORMS[form])), "launch(the_rockets)") == (PATH, 21)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return None", 'conf = {\n    "a": 1,\n}'),
        ("needs = [\n    a,\n]", "pass"),
        ("use f(text[-1:]) now", "use g(text) now"),
        ("keep usage [-h] here", "keep"),
        ("- an old item", "- a new item"),
        ("y = a[-1] + old", "y = a[-1] + new"),
        ("y = [a[-1], old]", "y = [a[-1], new]"),
    ],
)
def test_brackets_in_a_word_diff_are_not_taken_for_its_marks(repo, old, new):
    for line in (old, new):
        commit({PATH: OLD.replace("step_20()", line)})
    plain, exact = (as_line_diff(git(*FORMS[form])) for form in ("words", "porcelain words"))
    assert plain == exact and f"+{new.splitlines()[0]}\n" in plain


@pytest.mark.parametrize("form", FORMS)
def test_a_token_that_opens_a_line_is_refused_or_replaced(repo, form):
    change(TOKEN)
    for save in SAVED.values():
        write({"../saved": save(git(*FORMS[form]))})
        assert f"{PATH}:21" in secret_refusal("../saved")
        assert TOKEN[8:] not in repr(Intake("redact").files("../saved"))


@pytest.mark.parametrize("encoding", ["quoted-printable", "base64"])
def test_a_patch_that_a_mail_program_encoded_is_decoded(repo, encoding):
    change(f"{'x = 1; ' * 6}key = '{TOKEN}'")
    write({"../saved": as_mail(git("diff", *SPAN), encoding)})
    assert TOKEN not in Path("../saved").read_text()
    assert f"{PATH}:21" in secret_refusal("../saved")


@pytest.mark.parametrize("option", ["--context", "--normal", "--side-by-side --width=200"])
def test_a_token_is_refused_in_an_external_tools_own_form(repo, option):
    change(TOKEN)
    tool = f'diff.external=f() {{ diff --color=always {option} "$2" "$5"; true; }}; f'
    write({"../saved": git("-c", tool, "diff", *SPAN)})
    assert "GitHub token" in secret_refusal("../saved")


def test_a_file_with_carriage_returns_keeps_gits_line_numbers(repo):
    change("launch(the_rockets)\r", OLD.replace("\n", "\r\n").replace("step_19", "a\rb"))
    write({"../saved": git("diff", "--color", "--ws-error-highlight=all", *SPAN)})
    assert place("../saved", "launch(the_rockets)") == (PATH, 21)


def test_a_binary_patch_is_left_out_with_a_note(repo):
    commit({"a": "x\n"})
    commit({"a": "y\n", "logo.png": b"\0" + noise(50_000).encode()})
    write({"../saved": git("format-patch", "-1", "--stdout")})
    assert len(sent("../saved")) < 2000
    assert "1 binary file" in notes("../saved")


def test_a_document_that_shows_a_diff_is_left_as_it_is():
    text = "Try:\n```\n@@ -1 +1 @@\nsay [-a-]{+b+}\n```\n"
    assert gather(File(name="notes.md", text=text)).material.files[0].text == text


@pytest.mark.parametrize(
    "line",
    [
        f"\x1b[32m{TOKEN}\x1b[m",
        f"\x1b[01;31m\x1b[K{TOKEN[:4]}\x1b[m\x1b[K{TOKEN[4:]}",
        f"key\x1b[1m{TOKEN}",
        f'"\\u001b[32m{TOKEN}"',
        f"^[[32m{TOKEN}^[[m",
        f"\x1b]0;{TOKEN}\x07",
        f"{TOKEN[:20]}\u200b{TOKEN[20:]}",
    ],
    ids=["colour", "grep", "joined", "JSON", "cat -v", "title", "zero width"],
)
def test_marks_in_any_text_hide_no_token(line):
    text = "A log of some length, in which one line matters.\n" * 3 + f"{line}\n"
    assert "log:4" in secret_refusal(File(name="log", text=text))
    redacting = Intake("redact")
    assert TOKEN[-12:] not in repr(redacting.material(File(name="log", text=text), text))
