"""Mail as programs save it gives what its clean patch or text gives."""

from email.message import EmailMessage

import pytest

from council.clients.orders.base import Intake
from council.inputs.sources import Upload
from council.schemas.errors import CouncilError
from tests.support.material import noise, notes, sent

TOKEN = "ghp" + "_" + noise(36)
LINE = f"{'x = 1; ' * 6}key = '{TOKEN}'"
ENVELOPE = b"From - Fri Jan  1 10:00:00 2027\n"


def patch(path, line):
    return (
        f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Add {path}\n\n---\n"
        f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-old\n+{line}\n"
    )


def mail(text="Please look.\n", encoding="7bit", **attached):
    message = EmailMessage()
    message["Subject"], message["Date"] = "Für später", "Fri, 01 Jan 2027 10:00:00 +0000"
    message.set_content(text, cte=encoding)
    for name, (content, cte) in attached.items():
        message.add_attachment(content, subtype="x-patch", filename=name, cte=cte)
    return message


def read(data, name="a.eml", **narrowing):
    intake = Intake("redact", **narrowing)
    return intake.files([Upload(name, data)])[0].text


SECRET, PLAIN = patch("a.py", LINE), patch("b.py", "b = 1")
ENCODED = ENVELOPE.decode() + mail(SECRET, "base64").as_string()
FORMS = {
    "a mail in a mail": mail(a=(ENCODED, "7bit"), b=(PLAIN, "base64")),
    "in a plain one": mail(a=(ENCODED, "7bit")),
    "attached": mail(a=(SECRET, "quoted-printable")),
    "after a plain one": mail(b=(PLAIN, "7bit"), a=(SECRET, "base64")),
    "pasted": mail(f"Please look.\n\n{SECRET}", "quoted-printable"),
    "no patch": mail(f"+{LINE}\n", "base64"),
    "quoted": mail("".join(f"> {row}\n" for row in SECRET.splitlines()), "quoted-printable"),
}


@pytest.mark.parametrize("envelope", [b"", ENVELOPE])
@pytest.mark.parametrize("form", FORMS)
def test_a_token_is_found_wherever_the_encoding_hides_it(form, envelope):
    assert TOKEN.encode() not in (data := envelope + FORMS[form].as_bytes())
    assert "+x = 1; x = 1;" in (text := read(data)) and TOKEN[:12] not in text
    assert "Subject: Für später" in text and "Date: Fri, 01 Jan 2027" in text


ENCODINGS = ["base64", "quoted-printable"]
SPELLINGS = [":\t{}", ":\n {}", ": {} ", ": {};", ': "{}"', ": (by mailer) {}", ": {}; a=b"]
OPENINGS = [b"\n", b"Received:\tfrom a\n", b"Received:\n from a\n", b"To:a@b.c\n", b"From a@b.c\n"]
OPENINGS += [b"BCC: a@b.c\n", b"Autocrypt: addr=a@b.c\n", b"Cc:\n", b"X-Mozilla-Keys: \n"]
OPENINGS += [b"Status: \n", b"Received:\n"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("is_attached", [False, True])
def test_a_mail_is_decoded_however_it_is_spelt_and_saved(encoding, is_attached):
    data = (mail(a=(SECRET, encoding)) if is_attached else mail(SECRET, encoding)).as_bytes()
    clean, usual = read(data), f": {encoding}".encode()
    assert "+x = 1; x = 1;" in clean and TOKEN[:12] not in clean
    for spelling in (*SPELLINGS, f": {encoding.upper().replace('-', ' ')}"):
        assert read(data.replace(usual, spelling.format(encoding).encode())) == clean, spelling
    for opening in OPENINGS:
        assert read(opening + data).endswith(clean), opening
    assert read(data.replace(b"\n", b"\r")) == read(data.replace(b"\n", b"\r") + b"\n") == clean


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_broken_header_or_boundary_does_not_let_the_encoded_text_out(encoding):
    alone, attached = mail(SECRET, encoding).as_bytes(), mail(a=(SECRET, encoding)).as_bytes()
    wrapped = b"Received: from a\nby b\n"
    in_subject, unparted = b"Subject: a\nb\n" + alone, attached.replace(b'ry="', b'ry="other')
    signed = b"DKIM-Signature: v=1;\nb=abc\n" + alone
    for data in (wrapped + alone, wrapped + attached, in_subject, signed, unparted):
        with pytest.raises(CouncilError, match="a mail with no text that can be read"):
            read(data)
    in_part = attached.replace(f": {encoding}".encode(), f" : {encoding}".encode())
    assert (text := read(in_part)).count("Please look.") == 1 and "Encoding :" not in text
    assert "a part of type text/x-patch" in notes([Upload("a.eml", in_part)])


def test_the_patches_that_go_with_a_broken_mail_are_told_of():
    broken = ENVELOPE + b"Received: from a\nby b\n" + mail(encoding="base64").as_bytes()
    assert "patches" not in notes([Upload("a.eml", PLAIN.encode() + broken)])
    assert "the patches in or after" in notes([Upload("a.eml", (PLAIN.encode() + broken) * 2)])


def test_settings_for_a_mail_are_no_mail():
    text = 'subject: Hello\ncontent-transfer-encoding: "quoted-printable"\n\nurl: /?timeout=60\n'
    assert text in sent([Upload("mail.yml", text.encode())])


def test_the_mails_of_an_mbox_are_still_parted():
    mails = [FORMS["attached"], mail("Second = 2\n", "base64")]
    text = read(b"".join(ENVELOPE + each.as_bytes() for each in mails) + PLAIN.encode())
    assert "Second = 2\n" in text and text.endswith(PLAIN)


def test_an_excluded_patch_is_not_sent_in_the_html_copy():
    message = mail(PLAIN + patch("private.txt", "customers"))
    message.add_alternative("<div>+customers</div>", subtype="html")
    assert "customers" not in (text := read(message.as_bytes(), exclude=["private.txt"]))
    assert "+b = 1" in text and "copy in HTML" in notes([Upload("a.eml", message.as_bytes())])


def test_a_patch_that_is_attached_inside_the_html_copy_is_kept():
    (message := mail(SECRET)).add_alternative("<p>Please look.</p>", subtype="html")
    message.get_payload(1).add_attachment(PLAIN, subtype="x-patch", filename="b", cte="base64")
    assert "+b = 1" in read(message.as_bytes())


def test_what_cannot_be_decoded_is_told_of_and_never_sent_as_it_is():
    whole = mail(a=(PLAIN, "base64")).as_bytes()
    cut = whole[: whole.index(b"RnJvbSBh") + 77 + 5]
    assert "RnJvbSBh" not in sent([Upload("a.eml", cut)])
    assert "the attachment a" in notes([Upload("a.eml", cut)])
    alone = mail(PLAIN, "base64").as_bytes()
    with pytest.raises(CouncilError, match="a mail with no text that can be read"):
        sent([Upload("a.eml", alone[: alone.index(b"RnJvbSBh") + 5])])


LOGGED = "Content-Type: text/plain\nContent-Transfer-Encoding: {}\n\naGk=\n\ntimeout=60 pid=4142\n"
NO_MAILS = [
    "Accept: text/plain\nContent-Transfer-Encoding: {}\n\nretries: 3\n",
    "Subject: Hello\nContent-Transfer-Encoding: 8bit (was {})\n\nretries=41\n",
    f"10:00:01 sending\n{LOGGED}",
    f"2027-01-01T10:00:01Z sending\n{LOGGED}",
    f"INFO:app:sending\n{LOGGED}",
    f"INFO: sending\n{LOGGED}",
    f"send: 'data'\nthe mail follows\nFrom: a@b.c\n{LOGGED}",
    f"x-request-id: 12\nPOST /upload HTTP/1.1\n{LOGGED}",
    f"Example:\nFrom: a@b.c\n{LOGGED}",
    f"Problem: the parser\n\n```\n{ENVELOPE.decode()}From: a@b.c\n{LOGGED}```\n",
    f"Request:\nPOST /upload HTTP/1.1\n{LOGGED}",
    f"Subject: Files arrive garbled\nOur mailer sends this.\n\n```\n{LOGGED}```\n",
    f"try:\n    import email\nfinally:\n    pass\nRAW = '''\n{LOGGED}'''\n",
]


@pytest.mark.parametrize("text", NO_MAILS)
def test_a_file_that_only_names_an_encoding_is_sent_as_it_is(text):
    for encoding in ENCODINGS:
        assert read(text.format(encoding).encode()) == text.format(encoding)


@pytest.mark.parametrize("label", ["Example: \nFrom: a@b.c\n", "Received:\n"])
def test_a_label_above_a_quoted_mail_is_no_header_unless_the_file_is_a_mailbox(label):
    text = label + LOGGED.format("base64")
    assert read(text.encode(), "notes.txt") == text
    assert "aGk=" not in read(ENVELOPE + text.encode(), "notes.txt")


@pytest.mark.parametrize(
    "header",
    ["Status", "Keywords", "References", "Importance", "Priority", "Comments", "Organization"],
)
def test_an_empty_header_is_no_label(header):
    text = f"{header}: \nFrom: a@b.c\n{LOGGED.format('base64')}"
    assert "aGk=" not in read(text.encode(), "notes.txt")


@pytest.mark.parametrize("parameters", ["name*0=a; name*=b", "name*=idna''%ff"])
def test_a_header_that_the_library_fails_on_gets_a_clear_error(parameters):
    data = mail(encoding="base64").as_bytes().replace(b'charset="utf-8"', parameters.encode())
    with pytest.raises(CouncilError, match="is a damaged mail"):
        read(data)


@pytest.mark.parametrize("first", ["", f"h1:{noise(64)}=\n+"])
def test_a_patch_that_follows_a_quoted_printable_mail_is_not_decoded_with_it(first):
    later = patch("c.py", f"{first}retries=30 if a == b else 1")
    assert read(ENVELOPE + mail(encoding="quoted-printable").as_bytes() + later.encode()).endswith(
        later
    )


@pytest.mark.parametrize("line", [LINE, f"{'word ' * 12}{TOKEN}"])
def test_a_pasted_patch_is_decoded_whatever_follows_it(line):
    data = mail(f"Please look.\n\n{patch('a.py', line)}", "quoted-printable").as_bytes()
    for end in (b"____\nTo leave: https://lists.example/?list=dev&user=me&do=go\n", b"Thanks="):
        assert f"+{line[:40]}" in (text := read(data + end)) and TOKEN[-12:] not in text


def test_a_key_is_not_sent_in_the_html_copy_where_tags_hide_it():
    rows = [noise(64, seed=seed) for seed in range(5)]
    key = [f"-----BEGIN RSA {'PRIVATE'} KEY-----", *rows, f"-----END RSA {'PRIVATE'} KEY-----"]
    message = mail("\n".join(["Please look.", *key]))
    message.add_alternative("<o:p></o:p></p>\n<p class=MsoNormal>".join(key), subtype="html")
    assert "Please look." in (text := read(message.as_bytes()))
    assert not any(row in text for row in rows)


@pytest.mark.parametrize("label", [b"none", b"us-ascii"])
def test_a_wrong_charset_costs_nothing(label):
    assert "+café" in read(
        mail(patch("a", "café"), "base64").as_bytes().replace(b'utf-8"', label + b'"')
    )


def test_a_lists_footer_below_base64_is_kept_as_words():
    text = read(mail(PLAIN, "base64").as_bytes() + b"____\nTo leave, write to us.\n")
    assert f"{PLAIN}____\nTo leave, write to us.\n" in text


def test_html_is_kept_where_it_may_say_more_than_the_plain_form():
    (message := mail("Use a reader of HTML.\n")).add_alternative("<p>The plan</p>", subtype="html")
    assert "The plan" in read(message.as_bytes())
