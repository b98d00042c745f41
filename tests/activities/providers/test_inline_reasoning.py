import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.activities.providers.thinking import without_thinking
from tests.support.panel import review

DRAFT, ANSWER = review(), review("It leaks.") + "\n\nThat is all."
MARKS = [
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thought", "thinking", "Thinking")),
    *((f"<{tag}>", f"</{tag}>") for tag in ("reasoning", "seed:think", "scratchpad")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("Here is my thought process:", "Here is my response:"),
]
every_family = pytest.mark.parametrize(("opening", "closing"), MARKS)


@every_family
@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_draft_goes_with_the_reasoning_that_holds_it(opening, closing, gap):
    assert without_thinking(gap.join([opening, DRAFT, closing, ANSWER])) == ANSWER


@every_family
def test_reasoning_after_a_first_sentence_or_after_the_answer_goes_too(opening, closing):
    thought = f"{opening}\n{DRAFT}\n{closing}"
    assert without_thinking(f"Let me look.\n{thought}\n{ANSWER}") == f"Let me look.\n\n{ANSWER}"
    assert without_thinking(f"{ANSWER}\n{thought}") == ANSWER
    assert without_thinking(f"Sure. {opening}{DRAFT}\n{closing} {ANSWER}") == f"Sure. {ANSWER}"


@every_family
def test_a_reply_cut_in_mid_thought_has_no_answer(opening, closing):
    assert without_thinking(f"{opening}\n{DRAFT}", cut=True) == ""
    assert without_thinking(f"Let me look.\n{opening}\n{DRAFT}", cut=True) == "Let me look."


@every_family
def test_a_review_of_code_that_handles_the_marks_is_left_alone(opening, closing):
    quoting = review(f"It keeps {opening}\nsecret\n{closing}\n in the log.")
    sample = f"For example:\n```\n{opening}\nsecret\n{closing}\n```\n{ANSWER}"
    for text in (quoting, quoting.replace("\\n", "\n"), sample):
        assert without_thinking(text) == text


@given(st.lists(st.sampled_from([*sum(MARKS, ()), "\n", "```", '"', "a. ", "{"])), st.booleans())
def test_it_only_ever_removes(pieces, cut):
    left = iter(text := "".join(pieces))
    assert all(character in left for character in without_thinking(text, cut=cut))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hm.</think>\n\nYes.", "Yes."),
        ("\n<think>a</think><think>b</think>Yes.", "Yes."),
        ("<think>It has `</think>` in it.</think>Yes.", "Yes."),
        ("<think>a</think>It drops </think> tags.", "It drops </think> tags."),
        ("<think>Never closed", ""),
        ("Let me see.\n</think>\n\nYes.", "Yes."),
        ("let me see</think>Yes.", "Yes."),
        ("Let me see. </think> Yes.", "Yes."),
        ("</think>Yes.", "Yes."),
    ],
)
def test_inline_reasoning_is_removed(text, answer):
    assert without_thinking(text) == answer


@pytest.mark.parametrize(
    "text",
    [
        "It keeps <think>secret</think> text.",
        "An open <think> is never closed.",
        "It drops `</think>` tags.",
        "It drops </think> tags.",
        '{"claim": "Splits at.</think>"}',
        "For example:\n```\n</think>\n```",
    ],
)
def test_an_answer_that_quotes_the_tag_is_left_alone(text):
    assert without_thinking(text) == text


@pytest.mark.parametrize("opening", ["Here is my thought process:", "Here are my reasoning steps:"])
def test_plain_words_that_nothing_closes_open_an_answer_unless_it_was_cut(opening):
    text = f"{opening} the cache never expires.\n\n{ANSWER}"
    assert (without_thinking(text), without_thinking(text, cut=True)) == (text, "")
