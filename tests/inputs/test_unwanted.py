"""What must not be sent stays out in the less usual forms of input too, and a note says so."""

import json
from pathlib import Path

import pytest

from council.inputs.claude_sessions import end_of_session, find_session
from council.inputs.material import GitChange, gather
from council.schemas.errors import CouncilError
from tests.support.material import commit, docx, git, notebook, notes, sent, write


@pytest.fixture
def history(repo):
    commit({"private/pay.txt": "x\n", "z.py": "z = 1\n"})
    write({"private/pay.txt": "SALARY\n", "z.py": "z = 2\n"})
    git("commit", "-qam", "Explain why")


def without_private(source):
    gathered = gather([source], exclude=["private/"])
    return "".join(file.text for file in gathered.material.files)


def test_a_linked_work_tree_keeps_its_repositorys_ignore_rules(history):
    write({".git/info/exclude": ".env\n"})
    git("worktree", "add", "-q", "linked")
    write({"linked/shop/.env": "HIDDEN=1\n", "linked/shop/a.py": "a = 1\n"})
    assert "HIDDEN" not in sent(["linked/shop"]) and "ignored by git" in notes(["linked/shop"])


@pytest.mark.parametrize("form", ["--format=%s", "--graph", "--stat --format=%s", "--raw"])
def test_globs_narrow_a_saved_diff_of_any_name_and_keep_its_message(history, form):
    write({"changes.txt": git("log", "-1", "-p", *form.split())})
    text = without_private("changes.txt")
    assert ("SALARY" in text, "z = 2" in text, "Explain why" in text) == (False, True, True)


def test_exclude_narrows_the_patches_in_a_folder_but_no_document_that_quotes_one(history):
    git("format-patch", "-1", "-o", "patches")
    assert "SALARY" not in (text := without_private("patches")) and "z = 2" in text
    write({"guide.md": f"Say:\n\n```\n{git('diff', 'HEAD~1')}```\n"})
    assert without_private("guide.md") == Path("guide.md").read_text()


def test_exclude_narrows_a_log_in_a_folder_or_after_a_message_with_a_code_fence(history):
    git("commit", "--amend", "-qm", "Explain why\n\n```\nz\n```")
    write({"logs/changes.txt": git("log", "-1", "-p", "--format=%B")})
    for source in ("logs", "logs/changes.txt"):
        assert "SALARY" not in (text := without_private(source)) and "z = 2" in text


@pytest.mark.parametrize("after", ["", '"""\nassert PATCH\n', "\n- To do\nIndexing is off.\n"])
def test_globs_take_nothing_but_an_excluded_patch_from_a_file_that_holds_one(history, after):
    patch = git("diff", "HEAD~1", "--", "private")
    before = f"```\n{patch.replace('SALARY', 'shown')}```\nPATCH = '''\n"
    write({"it.py": f"{before}{patch}+MISCOUNTED\n{after}"})
    file, _ = gather(["it.py"], exclude=["private/"]).material.files
    assert file.text == before + "\n" * (patch.count("\n") + 1) + after
    (file,) = gather(["it.py"], include=["*.py"]).material.files
    assert file.text == Path("it.py").read_text()


def test_include_narrows_a_log_that_ends_in_a_message(history):
    write({"changes.txt": git("log", "-1", "-p", "--format=%s") + "Merge it\n"})
    text = gather(["changes.txt"], include=["*.py"]).material.files[0].text
    assert ("SALARY" in text, "z = 2" in text, "Merge it" in text) == (False, True, True)


def test_a_workflows_secret_is_withheld_though_its_name_is_one_word(history):
    env = "env:\n  DBPASS: Zk39x\n  SIGNINGKEY: Qm81\n  REGION: north\n" + "# more\n" * 200
    commit({".github/workflows/ci.yml": f"{env}name: one\n"})
    write({".github/workflows/ci.yml": f"{env}name: two\n"})
    text = sent([GitChange()])
    assert ("Zk39x" in text, "Qm81" in text, "north" in text) == (False, False, True)


def session(*said):
    turns = ({"type": "user", "sessionId": "s", "message": {"content": each}} for each in said)
    return "".join(f"{json.dumps(turn)}\n" for turn in turns)


@pytest.mark.parametrize(
    "text",
    [
        session("First.", "Fix it.", [{"type": "tool_result", "content": "HIDDEN"}])[20:],
        '{"type": "us\n' + session("Fix it.", [{"type": "tool_result", "content": "HIDDEN"}]),
        session("Fix it.", "<bash-stdout>HIDDEN</bash-stdout><bash-stderr></bash-stderr>"),
        session("Fix it. <system-reminder>HIDDEN</system-reminder> \n" * 2 + "Please."),
        session(
            "<ide_selection>HIDDEN</ide_selection>Fix it.",
            "<local-command-x>HIDDEN</local-command-x>",
        ),
        session("x" * 70_000, "Fix it.", [{"type": "tool_result", "content": "HIDDEN"}])[20:],
        'x"}\n{"type": "x"}\n' + session("Fix it.", [{"type": "thinking", "thinking": "HIDDEN"}]),
        "```\n" + session("Fix it.", [{"type": "tool_result", "content": "HIDDEN"}]) + "```\n",
    ],
    ids=[
        "cut",
        "damaged",
        "shell-output",
        "reminders",
        "selection",
        "cut-long",
        "cut-other",
        "fenced",
    ],
)
def test_a_session_gives_only_what_was_said(tmp_path, text):
    (path := tmp_path / "s.jsonl").write_text(text)
    assert "Fix it." in sent([path]) and "HIDDEN" not in sent([path])
    assert "Left out" in notes([path])


@pytest.mark.parametrize(
    "text",
    [
        f"This breaks us:\n{session('Hello')}",
        f"These break us:\n```\n{session(*'abcdef')}```\n",
        '{"level": "info"}\n' * 3 + session("Hello"),
    ],
    ids=["one-record", "fenced-records", "another-log"],
)
def test_a_text_that_holds_records_of_a_session_is_no_session(tmp_path, text):
    (path := tmp_path / "a.txt").write_text(text)
    assert text in sent([path])


def test_what_was_said_of_the_programs_tags_stays(tmp_path):
    asked, code = "Why is <system-reminder> in `my logs`", "<bash-stdout>ok</bash-stdout>"
    text = session(f"{asked}<system-reminder>HIDDEN</system-reminder>", f"And `{code}`?")
    (path := tmp_path / "s.jsonl").write_text(text + session(code).replace("user", "assistant"))
    assert f"{asked}\nAnd `{code}`?\n\n## Assistant\n\n{code}\n" in sent([path])


def test_a_session_is_not_taken_from_a_repository_above_the_projects_own(tmp_path):
    kept = "".join(c if c.isalnum() else "-" for c in str(tmp_path))
    files = [".git/HEAD", "project/.git/HEAD", f".claude/projects/{kept}/abc.jsonl"]
    write(dict.fromkeys(files, session("Private.")), tmp_path)
    assert find_session(None, tmp_path / "notes", {"HOME": str(tmp_path)}).name == "abc.jsonl"
    with pytest.raises(CouncilError, match="no session"):
        find_session(None, tmp_path / "project", {"HOME": str(tmp_path)})


def test_a_session_of_which_no_line_fits_is_refused(tmp_path):
    (path := tmp_path / "s.jsonl").write_text(session("word " * 2000))
    with pytest.raises(CouncilError, match="--tokens"):
        end_of_session(path, turns=5, tokens=1000)


@pytest.mark.parametrize(
    "oddity", [{"owner": "x"}, {"cells": [{"cell_type": "code", "source": None}]}]
)
def test_an_irregular_notebook_loses_its_outputs_too(tmp_path, oddity):
    document = json.loads(notebook("a = 1", plot="HIDDEN"))
    document |= oddity | {"cells": document["cells"] + oddity.get("cells", [])}
    (path := tmp_path / "n.ipynb").write_text(json.dumps(document))
    assert "a = 1" in sent([path]) and "HIDDEN" not in sent([path])


def test_a_word_document_keeps_emoji_and_links_and_reports_what_is_hidden(tmp_path):
    runs = [
        "<t>Tested: </t>",
        '<AlternateContent><Choice><symEx char="274C"/></Choice></AlternateContent>',
        "<rPr><vanish/></rPr><t>HIDDEN</t>",
        '<instrText>HYPERLINK "https://example.invalid/terms"</instrText>',
        "<fldChar><ffData><checkBox><checked/></checkBox></ffData></fldChar>",
    ]
    field = """<fldSimple instr='HYPERLINK "https://a.invalid"'><r><t>more</t></r></fldSimple>"""
    (path := tmp_path / "a.docx").write_bytes(docx(f"<p><r>{'</r><r>'.join(runs)}</r>{field}</p>"))
    assert "Tested: ❌(https://example.invalid/terms) [form field]" in sent([path])
    assert "more (https://a.invalid)" in sent([path])
    assert "1 hidden run, 1 form field" in notes([path])


@pytest.mark.parametrize(
    "paragraph",
    [
        '<r><rPr><rStyle val="Child"/></rPr><t>HIDDEN</t></r>',
        '<pPr><pStyle val="Hide"/></pPr><r><t>HIDDEN</t></r>',
        '<r><rPr><vanish/></rPr><footnoteReference id="1"/></r>',
        '<del><r><footnoteReference id="1"/></r></del>',
        '<hyperlink id="HIDDEN"><r><rPr><vanish/></rPr><t>here</t></r></hyperlink>',
    ],
)
def test_what_a_style_hides_or_only_hidden_text_leads_to_is_left_out(tmp_path, paragraph):
    shown = '<pPr><pStyle val="Hide"/></pPr><r><rPr><vanish val="0"/></rPr><t>Shown</t></r>'
    styles = '<style styleId="Hide"><rPr><vanish/></rPr></style>'
    styles += '<style styleId="Child"><basedOn val="Hide"/></style>'
    note = '<footnote id="1"><p><r><t>HIDDEN</t></r></p></footnote>' * ("footnote" in paragraph)
    document = docx(f"<p>{shown}</p><p>{paragraph}</p>", styles=styles, footnotes=note, HIDDEN="")
    (path := tmp_path / "a.docx").write_bytes(document)
    assert "Shown" in sent([path]) and "HIDDEN" not in sent([path])
    assert "Left out parts" in notes([path])


PAY = "diff --git a/private/pay b/private/pay\n--- a/private/pay\n+++ b/private/pay\n"


@pytest.mark.parametrize(
    "hunks",
    [
        "@@ -1,2 +1,3 @@\n one that was\nwrapped\n two\n+HIDDEN\n HIDDEN\n",
        "@@ -1,9 +1,9 @@\n one\n...\n-HIDDEN\n",
        "@@ -1 +1 @@\n one\n\n+HIDDEN\n",
        "@@ -1,3 +0,0 @@\n-one that was\nwrapped\n-HIDDEN\n-HIDDEN\n",
        "@@ -1 +1 @@\n-a\n+b\n@@ -9 +9 @@ def long(\nname):\n-HIDDEN\n+HIDDEN\n",
        "@@\n one\n+HIDDEN\n",
        "@@ -1,2 +1,2 @@\none\n[-two-]{+HIDDEN+}\n",
    ],
    ids=["wrapped", "shortened", "miscounted", "deleted", "heading", "unnumbered", "by-word"],
)
@pytest.mark.parametrize("opening", ["", "Build\n~~~~~\n"])
def test_all_of_an_untidy_patch_is_excluded_and_no_more(tmp_path, hunks, opening):
    other = PAY.replace("private/", "") + "@@ -1 +1 @@\n-a\n+b\n"
    words = "\n- Is it safe?\n" + "More.\n" * 9 + "+1 from me\n~~~~\n"
    for parts in ([other, PAY, hunks, words], [PAY, hunks, words, other]):
        (path := tmp_path / "a.txt").write_text("".join([opening, *parts]))
        text = without_private(path)
        assert "HIDDEN" not in text and "\n+b\n" in text
        assert words in text or hunks.startswith("@@\n") or "{+" in hunks  # nothing tells their end


@pytest.mark.parametrize(
    "around", ["$ cat s.jsonl\n{0}Why?\n", "Why?\n```\n{0}```\n", "```\n{0}```\nWhy?\n{0}"]
)
def test_a_pasted_session_loses_its_tool_results_and_keeps_the_words_around_it(tmp_path, around):
    records = session(*["Fix it.", [{"type": "tool_result", "content": "HIDDEN"}]] * 2)
    (path := tmp_path / "a.txt").write_text(around.format(records))
    assert "Why?" in sent([path]) and "HIDDEN" not in sent([path])
    assert "tool results" in notes([path])


@pytest.mark.parametrize(
    "said",
    [
        "<system-reminder>HIDDEN<task-notification>a</task-notification>HIDDEN</system-reminder>",
        "<ide_selection>HIDDEN</bash-stdout>HIDDEN</ide_selection>",
        '<ide_selection>HIDDEN = "</ide_selection>"; HIDDEN</ide_selection>\n',
        "<ide_selection>HIDDEN</ide_selection>",
    ],
)
def test_the_programs_tags_go_whole_whatever_they_hold_or_are_followed_by(tmp_path, said):
    (path := tmp_path / "s.jsonl").write_text(session(f"{said}`a` is wrong\n{said}"))
    assert "## User\n\n`a` is wrong\n" in sent([path]) and "HIDDEN" not in sent([path])


@pytest.mark.parametrize(
    "words", ["Is it right?\n-Bob\n", "\nIt fails:\n+ make test\nFAILED\n+ exit\n"]
)
@pytest.mark.parametrize(
    "hunk", ["@@ -1 +1 @@\n-a\n+HIDDEN\n", "@@@ -1,2 -1,2 +1,3 @@@\n  a\n +HIDDEN\n+ HIDDEN\n"]
)
def test_words_after_a_tidy_patch_that_is_excluded_stay(tmp_path, words, hunk):
    other = PAY.replace("private/", "") + "@@ -1 +1 @@\n-a\n+b\n"
    (path := tmp_path / "a.txt").write_text(f"{other}{PAY}{hunk}{words}")
    assert words in without_private(path) and "HIDDEN" not in without_private(path)


def test_a_question_about_records_keeps_its_code_though_they_say_nothing(tmp_path):
    asked = 'Why?\n```\nif kind == "user":\n    fail()\n```\n'
    records = session(*[[{"type": "tool_result", "content": "HIDDEN"}]] * 5)
    (path := tmp_path / "a.md").write_text(asked + records)
    assert asked in sent([path]) and "HIDDEN" not in sent([path])
