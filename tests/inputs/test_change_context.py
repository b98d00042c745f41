"""What comes with a change: hunk headings, commit messages, and a word on its base."""

import re
from pathlib import Path

import pytest

from council.clients.orders.base import Intake, words_without_secrets
from council.inputs.material import GitChange, gather, title_of
from council.schemas.errors import CouncilError
from tests.support.material import (
    commit,
    git,
    noise,
    notes,
    place,
    secret_refusal,
    sent,
    texts,
    write,
)

TOKEN = "ghp" + "_" + noise(36)
MESSAGES = "(context) commit messages"


def edit(name, opening, indent, closing="", lines=400):
    """Changes a line in the middle of what `opening` opens."""
    body = "".join(f"{indent}step({n});\n" for n in range(lines))
    commit({name: opening + body + closing})
    write({name: opening + body.replace(f"step({lines // 2})", "changed()") + closing})


def headings():
    return re.findall(r"(?m)^@@ .*? @@ ?(.*)", sent(GitChange()))


@pytest.mark.parametrize("lines", [6, 400])
@pytest.mark.parametrize(
    ("name", "scopes", "closing"),
    [
        ("a.py", ["class Cart:", "    async def total(self):"], ""),
        ("a.rb", ["class Cart", "  def total"], "  end\nend\n"),
        ("A.java", ["public class Cart {", "  public int total(int n) {"], "  }\n}\n"),
        ("a.ts", ["export class Cart {", "  async total(n: number): Promise<void> {"], "  }\n}\n"),
        ("a.js", ["const total = async (n) => {"], "}\n"),
        ("a.js", ["app.total = function total(n) {"], "}\n"),
        ("a.go", ["func (c *Cart) Total() int {"], "}\n"),
        ("a.rs", ["impl Cart {", "    pub fn total(&self) {"], "    }\n}\n"),
        ("a.c", ["static int total(void)\n{"], "}\n"),
        ("a.md", ["## Totals"], ""),
    ],
)
def test_a_hunk_is_headed_by_its_class_and_function(repo, name, scopes, closing, lines):
    opening = "\n" * 30 + "".join(f"{scope}\n" for scope in scopes)
    edit(name, opening, " " * 8, closing, lines)
    assert headings() == [" > ".join(scope.split("\n")[0].strip() for scope in scopes)]
    assert place(GitChange(), "changed();") == (name, opening.count("\n") + lines // 2 + 1)


def test_a_function_that_has_ended_heads_nothing(repo):
    edit("a.py", "def before():\n    pass\n\n", "")
    assert headings() == [""]


@pytest.mark.parametrize("padding", [0, 45, 125])
@pytest.mark.parametrize(
    ("name", "opening"), [("a.py", "def f({}, key='{}'):"), ("a.md", "# {} {}")]
)
def test_no_part_of_a_token_leaves_in_a_heading(repo, name, opening, padding):
    edit(name, opening.format("a" * padding, TOKEN) + "\n", "    ")
    assert TOKEN[:8] not in repr(Intake("redact").files(GitChange()))


def test_a_token_in_a_heading_is_refused_by_its_file(repo):
    edit("a.py", f"def f(key='{TOKEN}'):\n", "    ")
    assert "a hunk's heading in a.py" in secret_refusal(GitChange())


def test_a_heading_with_a_password_is_dropped(repo):
    edit("a.py", "class Db:\n  def connect(password='hunter2'):\n", "    ")
    assert headings() == ["class Db:"]


def say(message, files):
    write(files)
    git("add", "-A")
    git("commit", "--cleanup=verbatim", "-m", message)


def test_the_changes_own_messages_come_oldest_first(repo):
    say("Somebody's earlier work", {"a": "0\n"})
    git("switch", "-c", "topic")
    pasted = "--- a/fake\n+++ b/fake\n@@ -1 +1 @@\n+a pasted line"
    say(f"Añade caché\n\nIt was slow.\n{pasted}", {"a": "1\n"})
    say("Mend it", {"a": "the new line\n"})
    for key, value in (("i18n.logOutputEncoding", "latin1"), ("color.ui", "always")):
        git("config", key, value)
    for change in (GitChange("main"), GitChange("main...topic"), GitChange("main", staged=True)):
        said = texts(change)[MESSAGES]
        assert said.index("> Añade caché\n>\n> It was slow.") < said.index("> Mend it")
        assert "earlier" not in said and "t@example.com" not in said
        assert place(change, "a pasted line")[0] == MESSAGES
        assert place(change, "the new line") == ("a", 1)
        assert "context" not in title_of(gather(change).material)


def test_a_token_in_a_message_is_refused_or_replaced(repo):
    commit({"a": "0\n"})
    say(f"Rotate\n\nThe old one was {TOKEN}.", {"a": "1\n"})
    assert "commit messages" in secret_refusal(GitChange("HEAD~1"))
    assert "was [redacted GitHub token]." in Intake("redact").files(GitChange("HEAD~1"))[1].text


def test_a_huge_message_is_left_out_with_a_note(repo):
    commit({"a": "0\n"})
    say("word " * 12_000, {"a": "1\n"})
    say("Short", {"a": "2\n"})
    assert "> Short" in sent(GitChange("HEAD~2")) and "word" not in sent(GitChange("HEAD~2"))
    assert "commit messages (1 message" in notes(GitChange("HEAD~2"))


@pytest.mark.parametrize(("remote", "tracks"), [("origin", True), ("up", True), ("origin", False)])
def test_a_base_that_trails_its_upstream_gets_a_note(repo, remote, tracks):
    commit({"a": "0\n"})
    git("remote", "add", remote, str(repo))
    git("switch", "-c", "theirs")
    commit({"theirs": "1\n"})
    commit({"theirs": "2\n"})
    git("update-ref", f"refs/remotes/{remote}/main", "HEAD")
    if tracks:
        git("branch", "--set-upstream-to", f"{remote}/main", "main")
    git("switch", "-c", "topic")
    commit({"mine": "1\n"})
    for base in ("main", "main...topic"):
        (note,) = gather(GitChange(base)).notes
        assert (note.kind, note.channel) == ("info", "base-behind")
        assert "2 commits" in note.what and f"--diff {remote}/main" in note.remedy
    assert not notes(GitChange(f"{remote}/main"))
    git("switch", "-c", "older", "main")
    commit({"mine": "1\n"})
    assert not notes(GitChange("main"))


def test_an_edit_in_the_middle_of_a_private_key_sends_none_of_it(repo):
    lines = [noise(64 + n) for n in range(50)]
    key = "-----{} PRIVATE KEY-----".format
    commit({"key.txt": "\n".join([key("BEGIN"), *lines, key("END"), ""])})
    write({"key.txt": Path("key.txt").read_text().replace(lines[25], lines[25][::-1])})
    assert "private key" in secret_refusal(GitChange())
    text = Intake("redact").files(GitChange())[0].text
    assert not any(line in text for line in [*lines, lines[25][::-1]])


def test_text_that_no_flag_can_let_through_is_not_told_of_one():
    with pytest.raises(CouncilError) as refused:
        words_without_secrets(f"use {TOKEN}", "the note")
    assert (refused.value.code, "--" in refused.value.hint) == ("SECRET_FOUND", False)
