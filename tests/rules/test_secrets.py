import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.rules.places.diffs import numbered_lines
from council.rules.secrets import redact, screen
from council.schemas.errors import CouncilError
from council.schemas.requests import File
from tests.support.material import noise

BASE64 = string.ascii_letters + string.digits + "+/"
GITHUB = "ghp" + "_" + noise(36)
# Each as the text before the secret part, and that part.
TOKENS = [
    ("AK" + "IA", noise(16, string.ascii_uppercase + "234567")),
    ("AWS_SECRET_" + "ACCESS_KEY=", noise(40, BASE64)),
    ("COUNCIL_STORE" + "_KEY=", noise(43, BASE64[:-2] + "-_") + "="),
    ("ghp" + "_", noise(36)),
    ("github" + "_pat_", noise(22) + "_" + noise(59)),
    ("glpat" + "-", noise(20)),
    ("xoxb" + "-", "2718281828-3141592653589-" + noise(24)),
    ("https://hooks.slack" + ".com/services/", "T01AB2CD3/B04EF5GH6/" + noise(24)),
    ("sk" + "_live_", noise(24)),
    ("sk" + "-", noise(32, "0123456789abcdef")),
    ("sk" + "-ant-api03-", noise(95, BASE64[:-2] + "-_")),
    ("sk" + "-proj-", noise(150, BASE64[:-2] + "-_")),
    ("AI" + "za", noise(35)),
    ("hf" + "_", noise(34, string.ascii_letters)),
    ("Authorization: Bear" + "er ", noise(40)),
    ("ey" + "J", f"{noise(30)}.{noise(60)}.{noise(43)}"),
]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
BODY = [*(noise(64, BASE64, seed) for seed in range(4)), "Zq3xW9"]


def one(text, policy="refuse", name="a.txt"):
    return screen([File(name=name, text=text)], policy)


def refused(text, name="a.txt"):
    with pytest.raises(CouncilError) as caught:
        one(text, name=name)
    assert caught.value.problem.code == "SECRET_FOUND"
    return str(caught.value)


@pytest.mark.parametrize("around", ["{}", 'key = "{}".', "-{}", '"x\\n{}\\n"', "İ {} é"])
@pytest.mark.parametrize(("prefix", "secret"), TOKENS, ids=range(len(TOKENS)))
def test_a_token_is_refused_replaced_or_sent_and_never_shown(prefix, secret, around):
    text = f"one\n{around.format(prefix + secret)}\nthree\n"
    message = refused(text)
    assert "1 secret: " in message
    assert "a.txt:2" in message
    assert "--redact-secrets" in message and "--allow-secrets" in message
    (clean,), (replaced,) = one(text, "redact")
    assert clean.text.endswith("]" + around.partition("{}")[2] + "\nthree\n")
    assert one(clean.text).notes == []
    (same,), (sent,) = one(text, "allow")
    assert same.text == text
    assert (replaced.channel, sent.channel) == ("secret-redacted", "secret-sent")
    assert replaced.kind == sent.kind == "info"
    shown = message + clean.text + repr([replaced, sent])
    assert not any(secret[at : at + 6] in shown for at in range(len(secret) - 5))


def test_a_store_key_is_found_on_the_line_after_its_name():
    text = f"env:\n  - name: COUNCIL_STORE_KEY\n    value: '{noise(43)}='\n"
    assert "council store key" in refused(text) and "a.txt:3" in refused(text)


@pytest.mark.parametrize(
    "text",
    [
        "COUNCIL_STORE_KEY_FILE=/run/secrets/council/Store2Key3For4Prod5A.key",
        "task-oriented-architecture-review and risk-assessment-2024-q3-final-v2",
        "sk-learn-compatible-estimator-interface, sk-SK-language-pack-for-2024",
        "Bearer authentication-scheme-for-services; Bearer ${ACCESS_TOKEN_FOR_SERVICE}",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        "AK" + "IAIOSFODNN7EXAMPLE ghp" + "_" + "x" * 36 + " sk" + "-your-api-key-goes-here-123",
        "password = get_password()\npassword: str\nconnect(password=password)\ntoken = self.token",
        'password = os.environ["PW"]\nPASSWORD=$PW\ntoken: ${{ secrets.T }}\npassword="<yours>"',
        "if password == other: max_tokens = 4096\npostgres://app:${PW}@db",
        f"{BEGIN}\n...\n{END}",
        f'HEAD = "{BEGIN}"\nif text.startswith(HEAD): parseThePrivateKeyFromTheGivenPemText(text)',
    ],
)
def test_words_placeholders_and_references_pass(text):
    assert one(text) == ([File(name="a.txt", text=text)], [])


@pytest.mark.parametrize(
    "line",
    ["password=hunter2", 'DB_PASSWORD = "hunter two"', '"apiKey": "hunter"', "x://u:hunter@db"],
)
@pytest.mark.parametrize("policy", ["refuse", "redact"])
def test_a_name_with_a_literal_value_only_warns(line, policy):
    (file,), (note,) = one(f"\n{line}\n", policy)
    assert line in file.text
    assert (note.kind, note.channel) == ("info", "secret-suspected")
    assert "a.txt:2" in note.what
    assert "hunter" not in repr(note)


@pytest.mark.parametrize(
    "line",
    [
        "id-token: write",
        "permissions: {id-token: 'read'}",
        '"hash-password": "1.2.1"',
        '"pbkdf2-password": "^1.2.1"',
        '"csrf-token": "~2.0.0-beta.1", "a-secret": "latest"',
        'jsonwebtoken = ">=9.0, <10"',
        '"js-token": "workspace:*"',
        "reset-password: v2.1.0",
        r'want := "Password:\n"',
        r'fmt.Fprintf(out, "Token: %s\n", token)',
        'prompt("Password: ", "Token: ")',
        'TOKEN = "oauth_token"',
        'password: "Enter your password"',
        'password = "********"',
        'token: "https://example.org/oauth/token"',
        "persist-token: false",
    ],
)
def test_what_is_plainly_no_password_gets_no_note(line):
    assert one(f"{line}\n", name="src/app").notes == []


@pytest.mark.parametrize("name", ["config/prod.yml", "tests/test_db.py", "docs/runbook.md"])
@pytest.mark.parametrize(
    "line",
    [
        f"DB_PASSWORD={noise(16)}",
        f"id-token: {noise(24)}",
        f'"hash-password": "{noise(20)}"',
        f'api_key = "{noise(32, "0123456789abcdef")}"',
        f'client_secret: "test{noise(28)}"',
        'token = "6f1c2a9e-4b7d-4c1e-9a35-0d8e7f6b5c4a"',
        "password: Barcelona2019!",
        'password = "monkey7"',
        'password = "Tr0ub4dor&3"',
        'password = "#Summer2024"',
        'password = "1.2.1-x9Qz!"',
        "mysql --password=hunter2 db",
        "postgres://app:s3cr3tpw@db/app",
    ],
)
def test_a_likely_password_gets_a_note_in_any_file(line, name):
    assert [note.channel for note in one(f"{line}\n", name=name).notes] == ["secret-suspected"]
    diff = f"--- a/{name}\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n"
    assert f"{name}:1" in one(diff).notes[0].what


@pytest.mark.parametrize("value", ["keyboard cat", "test-secret", "abc123", "myFakeValue9"])
def test_a_weak_value_gets_a_note_except_in_tests_and_examples(value):
    line = f'secret = "{value}"'
    assert one(line, name="src/app.js").notes
    assert not any(one(line, name=name).notes for name in ("a_test.go", "examples/app.js"))
    assert "GitHub token" in refused(f"{line} # {GITHUB}", "a_test.go")


@pytest.mark.parametrize(
    "text",
    [
        "\n".join([BEGIN, *BODY, END]),
        " ".join([BEGIN, *BODY, END]),
        "\n".join([BEGIN, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,00FF", "", *BODY, END]),
        json.dumps({"private_key": "\n".join([BEGIN, *BODY, END])}),
        "\n".join(f'    "{line}\\n" +' for line in [BEGIN, *BODY, END]),
        "\n".join([BEGIN, *BODY[:-1], "", "The rest was cut."]),
        "\n".join(["The start was cut.", *BODY, END]),
    ],
    ids=range(7),
)
def test_a_private_key_goes_whole_in_any_wrapping(text):
    assert "1 secret: private key" in refused(text)
    clean = redact(text)
    assert clean.count("\n") == text.count("\n")
    assert clean.count(" was cut.") == text.count(" was cut.")
    assert not any(line[2:] in clean for line in BODY)
    assert redact(clean) == clean


def test_in_a_diff_the_changed_file_is_named_and_its_lines_stay():
    key = [f" {BEGIN}", *(f"{mark}{line}" for mark in "-+" for line in BODY), f" {END}"]
    hunk = ["@@ -40,8 +50,8 @@", *key, f"-{GITHUB}", "\\ No newline at end of file", "+last"]
    text = "\n".join(['--- "a/cl\\303\\251 \\"1\\""', '+++ "b/cl\\303\\251 \\"1\\""', *hunk])
    message = refused(text, "change")
    assert 'private key at clé "1":41' in message
    assert 'ghp_**** at clé "1":47 (removed in change)' in message
    clean = one(text, "redact").files[0].text
    assert not any(line[2:] in clean for line in BODY)
    places = [[(x.file, x.number, x.side) for x in numbered_lines("", t)] for t in (text, clean)]
    assert places[0] == places[1]


def test_a_token_in_a_name_is_caught_and_masked():
    assert GITHUB not in refused(GITHUB, name=f"{GITHUB}.txt")
    assert GITHUB not in refused(f"--- a/x\n+++ b/{GITHUB}\n@@ -0,0 +1 @@\n+{GITHUB}")
    assert GITHUB not in repr(one("x", "redact", name=GITHUB))


def test_many_secrets_are_counted_and_a_few_named():
    message = refused(f"{GITHUB}\n" * 25)
    assert message.count("a.txt:") == 10
    assert "25 secrets" in message and "and 15 more" in message


@given(st.lists(st.sampled_from([BEGIN, END, *BODY, GITHUB, "Bearer", "sk-", "", "é", "\\n", "+"])))
def test_redaction_keeps_the_lines_and_leaves_no_token(pieces):
    text = "\n".join(pieces)
    assert redact(text).count("\n") == text.count("\n")
    assert GITHUB not in redact(text)
