import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.rules.anonymise import Scrubber, deal_letters, others_in_turn
from council.rules.prompts import fence

NAMES = ["openai/gpt-5", "openai/o3", "local/a", "lab/falcon-40b"]


@pytest.mark.parametrize(
    ("material", "text", "expected"),
    [
        (
            "",
            "falcon-40b and o3 and Claude Opus 4.5 agree.",
            "[model] and [model] and [model] agree.",
        ),
        ("", "O3 [major] A fault.", "O3 [major] A fault."),
        ("", "我是Claude模型", "我是[model]模型"),
        ("", "由GPT-4写的计划有误", "由[model]写的计划有误"),
        ("我们调用Claude接口", "Claude可能下线", "Claude可能下线"),
        ("", "It is a fine plan.", "It is a fine plan."),
        (
            "We call the OpenAI API with gpt-5.",
            "OpenAI may retire gpt-5.",
            "OpenAI may retire gpt-5.",
        ),
        ("We use Claude.", "As Claude, I doubt Claude.", "As a model, I doubt Claude."),
        ("", "I am a model trained by Google.", "I am a model trained by its maker."),
    ],
)
def test_names_are_scrubbed_unless_the_material_uses_them(material, text, expected):
    assert Scrubber(NAMES, material)(text) == expected


@pytest.mark.parametrize(
    ("material", "text", "expected"),
    [
        ("", "I am Claude Code. As Codex, I doubt it.", "I am a model. As a model, I doubt it."),
        ("", "Codex (GPT-6.2 Sol) and claude-code agree.", "[model] ([model]) and [model] agree."),
        ("We run Codex and Claude Code.", "Codex and Claude Code differ.", None),
        ("See CLAUDE.md", "Claude Code reads it, so pin claude-code.", None),
        ("class Codex(Gemini)", "As codex.py shows. As Gemini runs on forks, I worry.", None),
        ("We use Claude.", "Speaking as Claude here, no.", "Speaking as a model here, no."),
        ("We use Claude.", "As Claude my view is no.", "As a model my view is no."),
        ("We use Claude.", "As Claude: no.", "As a model: no."),
        ("We use Claude.", "As Claude here, no.", "As a model here, no."),
        ("", "Opus 5.6 and Sonnet 5 agree.", "[model] and [model] agree."),
        ("See CLAUDE.md", "By Claude Opus 5.6 or Claude Sonnet.", "By [model] or [model]."),
        ("We encode with Opus.", "Opus 1.5 drops frames, as in a sonnet or haiku.", None),
        ("model = 'claude-sonnet-5'", "Claude Sonnet 5 is too small.", None),
        ("We run Codex.", "As a Codex agent, I cannot.", "As a model agent, I cannot."),
        ("We run Codex.", "As Codex CLI retries, it pays twice.", None),
        ("We use Claude.", "As Claude from Anthropic, no.", "As a model from [model], no."),
        ("import openai", "As OpenAI here has no timeout. As openai from 1.0 on raises.", None),
        ("", "Sonnet 18 is misquoted, and Haiku 2 is short.", None),
        ("OpusEncoder *enc;", "Opus 1.5 drops frames.", None),
        ("LIBS = -lopus", "Opus 1.5 drops frames.", None),
        ("#include <libopus.h>", "Opus 1.5 drops frames.", None),
        ("sonnetize()", "By Sonnet 4.5.", "By [model]."),
        ("An octopus", "By Opus 4.10.", "By [model]."),
        ("", "I am Codex 100% sure.", "I am a model 100% sure."),
        ("Two sonnets", "Sonnet 2 is misquoted.", None),
        ("import claude", "Call claude.sonnet.4.create.", None),
        ("", "Add gpt-6.2-sol 128000 to LIMITS.", "Add [model] 128000 to LIMITS."),
        ("", "Call gpt-6.2-sol 3 times.", "Call [model] 3 times."),
        (
            "",
            "Call Opus 1,000 times. Give Opus 0.2.",
            "Call [model] 1,000 times. Give [model] 0.2.",
        ),
        ("", "I am GPT-6.2-Sol-2026-08-07 70B.", "I am a model."),
        ("", "By claude-sonnet-4-5-20250929.", "By [model]."),
        ("See main.jsonnet", "Signed, Sonnet 4.5", "Signed, [model]"),
        ("We run Codex.", "As Codex I doubt it.", "As a model I doubt it."),
        ("", "The Claude code path fails.", "The [model] code path fails."),
        ("", "In step 3, Claude Sonnet 4.5 fails.", "In step 3, [model] fails."),
    ],
)
def test_an_agent_and_a_name_with_spaces_are_scrubbed_too(material, text, expected):
    names = ["codex/gpt-6.2-sol", "claude-code/opus", "local/step-3", "claude-sonnet-4"]
    assert Scrubber(names, material)(text) == (expected or text)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("moonshot/kimi-k2", "Kimi K2"),
        ("meta/llama-4-maverick", "Llama 4 Maverick"),
        ("mistral/mistral-large", "Mistral Large 3"),
        ("local/gpt-oss-120b", "GPT OSS 120B"),
        ("lab/claude-fable-5-1", "Claude Fable 5.1"),
    ],
)
@pytest.mark.parametrize("material", ["", "See CLAUDE.md on Kimi, Llama, Mistral and GPT."])
def test_a_seated_model_is_scrubbed_as_prose_spells_it(name, written, material):
    said = f"As {written}, I object. Signed, {written}."
    assert Scrubber([name], material)(said) == "As a model, I object. Signed, [model]."
    assert Scrubber([name], f"We call {written}.")(f"{written} is slow.") == f"{written} is slow."


@pytest.mark.parametrize("start", ["As gpt-", "gpt-5.", "Sonnet "])
def test_a_name_before_a_long_number_does_not_hang_the_scrubber(start):
    assert "[model]" in Scrubber(NAMES, "")(f"{start}{'1' * 5000}é and Claude")


def test_the_deal_follows_the_seed_alone():
    assert deal_letters(NAMES, 7) == deal_letters(NAMES[::-1], 7)
    assert {deal_letters(NAMES, seed)["A"] for seed in range(40)} == set(NAMES)


@given(st.integers(2, 26))
def test_across_judges_each_review_holds_each_place_once(size):
    orders = [others_in_turn(range(size), own) for own in range(size)]
    assert all(sorted(place) == list(range(size)) for place in zip(*orders, strict=True))


@given(
    st.lists(st.sampled_from(["<", "/", " ", "council-", "COUNCIL-review", ">", '"', "\n"])).map(
        "".join
    )
)
def test_text_can_neither_open_nor_close_a_fence(text):
    assert len(re.findall(r"<\s*/?\s*council-", fence(text, "review", text), re.IGNORECASE)) == 2
