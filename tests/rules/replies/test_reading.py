import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from council.rules.review.contracts import BALLOT, REVIEW, RULING
from council.rules.review.validation import validate_findings
from tests.support.panel import fenced, finding, review
from tests.support.protocols import CONTRACTS

TERMS = {
    "labels": ["Review A", "Review B"],
    "due": ["A1", "B1"],
    "known": ["A1", "B1"],
    "actions": ["defend"],
    "verdicts": ["Ship it", "Fix these first"],
}
PIECES = [
    "```json\n",
    "```",
    "{",
    "}",
    "[",
    "]",
    '"',
    "\\",
    ",",
    ":",
    "\n",
    '"findings"',
    '"verdict"',
    "1",
    "\ud800",
]
words = st.lists(
    st.sampled_from(["a", " b", '"', "\\", "```json\n{", "\n```\n", ",]", "é", "\u2028x"]),
    min_size=1,
)
prose = st.lists(st.sampled_from(["Text ", "\n", "{x}", "`", review("A quoted draft.")])).map(
    "".join
)


def found(text):
    reading = REVIEW.read(text, {})
    return [each.claim for each in reading.value.findings] if reading.value else reading.errors


@given(
    before=prose,
    claims=st.lists(words.map(lambda w: f"<{''.join(w)}>"), max_size=4),
    bare=st.booleans(),
)
def test_the_last_block_is_read_whatever_comes_before_it_or_is_quoted_in_it(before, claims, bare):
    data = {"overall": "o", "findings": [finding(claim) for claim in claims]}
    assert found(f"{before} {json.dumps(data)}" if bare else fenced(data, before)) == claims


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.booleans())
def test_any_text_gives_a_value_or_errors(text, cut):
    for contract in CONTRACTS.values():
        for reading in (
            contract.read(text, TERMS, cut=cut),
            contract.read_repair(text, TERMS, text),
        ):
            assert (reading.value is None) == bool(reading.errors)
    assert validate_findings(text).ok is False


@given(st.integers(0, len(review("One.", "Two.", "Three."))))
def test_a_cut_never_yields_a_finding_that_was_not_finished(length):
    reading = REVIEW.read(review("One.", "Two.", "Three.")[:length], {}, cut=True)
    claims = [each.claim for each in reading.value.findings] if reading.value else []
    assert claims == ["One.", "Two.", "Three."][: len(claims)]


@pytest.mark.parametrize("draft", [review(), review("A first guess.")])
@pytest.mark.parametrize("lead", ["\n\n", "\nOn second thoughts: ", " No, rather "])
@pytest.mark.parametrize("closing", ["", "\n\nThat is my review."])
def test_a_draft_never_wins_over_a_later_answer(draft, lead, closing):
    answer = json.dumps({"overall": "o", "findings": [finding("Real.")]})
    assert found(draft + lead + answer + closing) == ["Real."]


@pytest.mark.parametrize("answer", [review("R.").replace('"id":', '"id"'), review("R.")[:-20]])
def test_a_draft_never_stands_in_for_a_broken_answer(answer):
    assert REVIEW.read(f"{review()}\n\n{answer}", {}).value is None


def test_a_remark_about_the_answer_is_not_a_later_one():
    remark = '\n\nOtherwise I would have sent {"overall": "Fine.", "findings": []} instead.'
    assert found(review("Real.") + remark) == ["Real."]


def test_harmless_slips_need_no_repair():
    text = """```JSON
    {"Overall": "x", "FINDINGS": [
      {"id": "7", "severity": "Major", "claim": "two
    lines", "location": 12, "rationale": "r", "extra": 1,},
    ],}
    ``` and a last word"""
    (one,) = REVIEW.read(text, {}).value.findings
    assert (one.id, one.severity, one.location) == (1, "major", "12")
    vote = {"id": "a1", "verdict": "AGREE", "duplicate_of": "none"}
    ballot = json.dumps({"ranking": [["a", "review b"]], "adjudications": [vote]})
    read = BALLOT.read(ballot, TERMS).value
    assert (read.ranking, read.adjudications[0].id) == ([["Review A", "Review B"]], "A1")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (fenced({"overall": "", "findings": []}), "overall"),
        (fenced({"overall": "x", "findings": [finding(" ")]}), "findings[0].claim"),
        (review(*["c"] * 201), "at most 200"),
        ('{"findings": ' + "[" * 65 + "]" * 65 + "}", "64 deep"),
    ],
)
def test_what_needs_a_repair_is_named(text, error):
    assert error in found(text)[0]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Fine.\n\n**VERDICT:** ship it.", "Ship it"),
        ('{"verdict": "Fix these first"}\nVERDICT: Ship it', "Fix these first"),
        ('```json\n{"synthesis": "s"}\n```\nVERDICT: Ship it', "Ship it"),
        ("I would ship it.", None),
        ("VERDICT: Ship it\nOr perhaps not.", None),
        ("VERDICT: Do not ship it", None),
        ("ANSWER: Ship it", None),
    ],
)
def test_a_verdict_is_never_guessed(text, verdict):
    ruling = RULING.read(text, TERMS).value
    assert (ruling and ruling.verdict) == verdict


def test_a_repair_cannot_flip_a_verdict_or_invent_a_finding():
    original = '{"synthesis": "Unsafe.", "mustFix": 3, "verdict": "Fix these first"}'
    ruling = RULING.read_repair('{"verdict": "Ship it"}', TERMS, original).value
    assert (ruling.verdict, ruling.synthesis) == ("Fix these first", "Unsafe.")
    assert REVIEW.read_repair(
        review("New."), {}, '{"overall": oops, "findings": []}'
    ).repair_refused
    assert REVIEW.read_repair(review(), {}, "1. It leaks. 2. It is slow.").emptied


@pytest.mark.parametrize("name", CONTRACTS)
def test_schemas_suit_strict_mode(name):
    def objects(node):
        if isinstance(node, dict | list):
            yield from [node] if isinstance(node, dict) and node.get("type") == "object" else []
            for inner in node.values() if isinstance(node, dict) else node:
                yield from objects(inner)

    schema = CONTRACTS[name].schema(TERMS, bounded=False)
    Draft202012Validator.check_schema(schema)
    assert all(
        o["required"] == list(o["properties"]) and not o["additionalProperties"]
        for o in objects(schema)
    )
    assert "$ref" not in json.dumps(schema)


def test_labels_and_ids_are_enums():
    fields = BALLOT.schema(TERMS)["properties"]
    assert fields["ranking"]["items"]["anyOf"][0]["enum"] == TERMS["labels"]
    assert fields["adjudications"]["items"]["properties"]["id"]["enum"] == TERMS["due"]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (review("Quotes ``` a fence.") + "\nAfterwards.", []),
        (review("One.") + "\n```json\n{broken\n```", []),
        ('```json\n{"overall": "Sound.", "findings": []}```', []),
        ('{"overall": "x", "findings": []}', ["NO_FENCED_BLOCK"]),
        ("```json\n{}", ["NO_FENCED_BLOCK"]),
        ("```json\n{,}\n```", ["NOT_PARSEABLE"]),
        (fenced(None), ["NOT_PARSEABLE"]),
        (fenced([]), ["EMPTY_FINDINGS"]),
        (fenced({"overall": " ", "findings": []}), ["EMPTY_FINDINGS"]),
        (review("One.", "Two."), ["DUPLICATE_ID", "NON_SEQUENTIAL_ID"]),
        (
            fenced({"findings": [finding("c", id="1", severity="Major")]}),
            ["NON_SEQUENTIAL_ID", "BAD_SEVERITY"],
        ),
        (fenced({"findings": [finding(" ", location=None)]}), ["MISSING_FIELD"] * 2),
    ],
)
def test_the_strict_check_forgives_nothing(text, codes):
    result = validate_findings(text)
    assert ([error.code for error in result.errors], result.ok) == (codes, not codes)
    assert not (codes and result.findings)
