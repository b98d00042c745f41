import io
import json
import subprocess
import sys
import zipfile

import pytest

from council.inputs.material import Transcript, gather, read_file
from tests.support.material import docx, noise, pdf, refusal, texts, write


def run(text):
    return f"<r><t>{text}</t></r>"


def para(text, settings=""):
    return f"<p><pPr>{settings}</pPr>{run(text)}</p>"


def item(text, depth=0):
    return para(text, f'<numPr><ilvl val="{depth}"/><numId val="1"/></numPr>')


def archive():
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as package:
        package.writestr("a.txt", "x")
    return saved.getvalue()


REFUSED = {
    "is empty": lambda: b" \n",
    "binary data": lambda: b"\x89PNG\0\0\1",
    "over the limit of 8 MB": lambda: b"a" * (8 * 2**20 + 1),
    "encrypted PDF": lambda: pdf("x", password="open sesame"),
    "PDF with no text": lambda: pdf("", ""),
    "damaged PDF": lambda: pdf("x")[:200],
    "not a Word document": archive,
    "damaged .docx": lambda: docx(para("x"))[:-30],
    "Word document with no text": lambda: docx("<p><r><drawing/></r></p>"),
    "unpacks to more than": lambda: docx("<p/>" * 3_000_001),
    "declares XML entities": lambda: docx(para("&a;"), '<!DOCTYPE d [<!ENTITY a "b">]>'),
    "recursion": lambda: docx("<sdt>" * 5000 + "</sdt>" * 5000),
    "old binary format": lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_named_file_is_refused_with_its_cause(cause):
    write({"the file": REFUSED[cause]()})
    message = refusal("the file")
    assert message.startswith("the file ")
    assert cause in message


def test_a_missing_or_blank_name_is_refused():
    write({"a": "x"})
    assert "There is no file b." in refusal("b")
    assert "name is empty" in refusal("")
    assert "Cannot read" in refusal("x" * 300)


def test_a_pdf_has_page_markers_and_reports_blank_pages():
    write({"report": pdf("First", "", "", "Last")})
    material, (note,) = gather("report")
    assert material.files[0].text == (
        "[Page 1]\nFirst\n\n[Page 2: no text could be read]\n\n"
        "[Page 3: no text could be read]\n\n[Page 4]\nLast\n"
    )
    assert "report (no text on pages 2–3)" in note.what


def test_a_pdf_reports_its_comments_and_filled_fields():
    from pypdf import PdfWriter
    from pypdf.annotations import Link, Text
    from pypdf.generic import NameObject, TextStringObject

    writer, box = PdfWriter(io.BytesIO(pdf("Pay"))), (0, 0, 9, 9)
    writer.add_annotation(0, Text(rect=box, text="Not this one"))
    writer.add_annotation(0, Link(rect=box, url="https://example.com"))
    for value in ("$500", ""):
        field = writer.add_annotation(0, {"/Subtype": "/Widget"})
        field[NameObject("/V")] = TextStringObject(value)
    writer.write("form.pdf")
    assert gather("form.pdf").notes[0].what.endswith("form.pdf (1 comment, 1 filled form field).")


def test_word_formatting_that_changes_the_meaning_is_marked():
    runs = [
        ("", "10"),
        ('<vertAlign val="superscript"/>', "6"),
        ('<strike val="0"/>', " rows, "),
        ("<strike/>", "no "),
        ("<b/><dstrike/>", "backup "),
        ("<b/>", "log"),
        ('<vertAlign val="subscript"/>', "2"),
    ]
    body = "".join(f"<r><rPr>{look}</rPr><t>{text}</t></r>" for look, text in runs)
    write({"a.docx": docx(f"<p>{body}</p>")})
    assert texts("a.docx") == {"a.docx": "10^6^ rows, ~~no backup~~ log~2~\n"}


def test_kinds_are_told_by_content(monkeypatch):
    write({"a.pdf": "Files open with %PDF-1.7\n", "b.txt": pdf("Open", password="", owner="o")})
    assert read_file("a.pdf").text == "Files open with %PDF-1.7\n"
    assert read_file("b.txt").text == "[Page 1]\nOpen\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(docx(para("Piped")))))
    assert texts(["-", "-"]) == {"stdin": "Piped\n"}


def test_a_word_document_keeps_its_structure():
    cells = f"<tc>{para('a|b')}</tc><sdt><sdtContent><tc>{para('c')}</tc></sdtContent></sdt>"
    box = f"<drawing><txbxContent>{para('Boxed')}</txbxContent></drawing>"
    body = (
        para("Plan", '<pStyle val="berschrift2"/>')
        + f"<p>{run('Ship on ')}<del><r><delText>Friday</delText></r></del>"
        + f"<ins>{run('Monday')}</ins>"
        + '<r><footnoteReference id="2"/></r></p>'
        + "".join([item("One"), item("Sub", 1), item("Two"), item("Again", 1), item("Dot", 2)])
        + f"<tbl><tr>{cells}</tr>"
        + f'<tr><tc><tcPr><gridSpan val="2"/></tcPr>{para("d")}</tc></tr></tbl>'
        + f"<p><AlternateContent><Choice>{box}</Choice>"
        + f"<Fallback>{box}</Fallback></AlternateContent>"
        + "<r><drawing/></r></p>"
    )
    levels = "".join(
        f'<lvl ilvl="{n}"><numFmt val="{style}"/><lvlText val="{text}"/></lvl>'
        for n, (style, text) in enumerate(
            [("decimal", "%1."), ("lowerRoman", "%1.%2)"), ("bullet", "o")]
        )
    )
    document = docx(
        body,
        styles='<style styleId="berschrift2"><name val="heading 2"/></style>',
        numbering=f'<abstractNum abstractNumId="7">{levels}</abstractNum>'
        '<num numId="1"><abstractNumId val="7"/></num>',
        footnotes=f'<footnote id="0"><p/></footnote><footnote id="2">{para("If dry")}</footnote>',
        header=para("Draft"),
    )
    write({"plan.docx": document})
    material, (note,) = gather("plan.docx")
    assert material.files[0].text.strip().split("\n\n") == [
        *("## Plan", "Ship on Monday[^2]", "1. One", "  1.i) Sub", "2. Two", "  2.i) Again"),
        *("    - Dot", "| a\\|b | c |\n| --- | --- |\n| d |  |", "[Text box: Boxed] [picture]"),
        *("[Page header]: Draft", "[^2]: If dry"),
    ]
    assert "plan.docx (1 tracked deletion, 1 picture)" in note.what


def turn(role, content, **more):
    return {"type": role, "sessionId": "s", "message": {"role": role, "content": content}, **more}


def session(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


SESSION = session(
    {"type": "summary", "summary": "t", "leafUuid": "u"},
    turn("user", "<command-name>/fix</command-name>\n<command-args>a < b</command-args>"),
    turn("user", "boilerplate", isMeta=True),
    turn("user", "<system-reminder>noise</system-reminder>Mend the café"),
    turn(
        "assistant",
        [{"type": "thinking", "thinking": "private"}, {"type": "text", "text": "On it."}],
    ),
    turn("assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": "ls\n-l"}}]),
    turn("user", [{"type": "tool_result", "content": "output"}]),
    turn("assistant", "aside", isSidechain=True),
    turn("assistant", "\x1b[32mDone.\x1b[0m"),
    {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And test it"}},
)
CONVERSATION = (
    "# Claude Code session\n\n## User\n\n/fix a < b\nMend the café\n\n"
    "## Assistant\n\nOn it.\n[Tool: Bash] ls -l\nDone.\n\n## User\n\nAnd test it\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_session_becomes_a_conversation(encoding):
    write({"s": SESSION.encode(encoding)})
    assert texts("s")["s"] == read_file(Transcript("s")).text == CONVERSATION
    assert "1 thinking block, 1 tool result" in gather("s").notes[-1].what


def test_a_session_that_is_still_being_written_is_read():
    write({"s": SESSION.encode() + b'{"type": "user", "caf\xc3'})
    material, (note,) = gather("s")
    assert material.files[0].text == CONVERSATION
    assert "1 damaged line" in note.what


def test_a_rewind_is_marked_and_a_long_call_never_ends_inside_a_word():
    call = {"type": "tool_use", "name": "Bash", "input": {"command": "go " * 60 + noise(40)}}
    asks = [turn("user", text, parentUuid="p") for text in ("first", "second")]
    write({"s": session(asks[0], turn("assistant", [call]), asks[1])})
    assert "go go …\n\n## User (going back" in read_file("s").text


def test_other_json_lines_stay_as_they_are():
    data = session({"type": "user", "message": {"content": "a row of a data set"}})
    write({"rows.jsonl": data, "other.jsonl": '{"a": 1}\n'})
    assert texts("rows.jsonl") == {"rows.jsonl": data}
    assert "no Claude Code conversation" in refusal(Transcript("other.jsonl"))


def test_a_plain_file_loads_no_reader_library():
    write({"a.md": "x"})
    code = (
        "import sys; from council.inputs.material import gather; gather('a.md');"
        "print({'pypdf', 'yaml', 'wcmatch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
