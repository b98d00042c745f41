"""A CLI's lines, whose fields may change their types with any version."""

import pytest

from council.activities.providers.agents import faults
from council.activities.providers.agents.agent import Stop
from council.activities.providers.agents.claude_code import ClaudeCode
from council.activities.providers.agents.codex import Codex
from council.activities.providers.masking import Masker
from council.schemas.calls import CallSettings, Route
from council.schemas.usage import Cost, Tokens


def told(kind, *events):
    agent = kind(None)
    for event in events:
        agent.read(event)
    return agent.told


def new_codex():
    route = Route(
        model="codex/m", provider="codex", model_id="m", hosted=True, always_structured=False
    )
    limits = {"max_output_tokens": 1, "backstop_seconds": 1, "timeout_seconds": 1}
    return Codex(CallSettings(route=route, **limits))


@pytest.mark.parametrize("odd", [None, [1], {"a": 1}, True, -1, float("inf"), 10**30])
def test_an_odd_field_counts_as_missing_and_never_costs_the_answer(odd):
    usage = {"input_tokens": 9, "output_tokens": odd, "output_tokens_details": odd}
    delta = {"type": "content_block_delta", "delta": {"text": odd, "thinking": "Hm"}}
    answer = {"type": "text", "text": "So."}
    claude = told(
        ClaudeCode,
        {"type": "stream_event", "event": delta},
        {"type": "assistant", "error": "other", "message": {"content": [odd, {"text": odd}]}},
        {"type": "assistant", "message": {"model": odd, "content": [answer]}},
        {"type": "result", "usage": usage, "total_cost_usd": odd},
    )
    assert (claude.so_far, claude.chars, claude.model, claude.cost) == ("So.", 2, None, Cost())
    codex = told(Codex, {"type": "turn.completed", "usage": usage})
    assert claude.tokens == codex.tokens == Tokens(input=9)
    assert told(Codex, {"type": "turn.completed", "usage": odd}).tokens is None


def test_a_failure_is_read_whatever_its_figures_are_written_as():
    failed = told(
        ClaudeCode,
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": "soon"}},
        {"type": "result", "is_error": True, "result": "No.", "api_error_status": "529"},
    )
    assert (failed.error, failed.status, failed.resets_at) == ("No.", 529, None)


def test_a_tool_that_is_not_listed_by_name_is_not_one_of_ours():
    with pytest.raises(Stop) as stop:
        told(ClaudeCode, {"type": "system", "subtype": "init", "tools": [{"name": "Bash"}]})
    assert "Bash" in stop.value.fault.message


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("API Error: Server error mid-response.", "server"),
        ("rate limit exceeded: Please try again in 1.054s.", "rate-limit"),
        ("API Error: 400 Output blocked by content filtering policy", "blocked"),
    ],
)
def test_an_error_with_no_telling_status_is_known_by_its_words(words, kind):
    assert faults.of_error(new_codex(), words).kind == kind


def test_a_session_that_thought_up_to_its_cap_is_not_paid_for_again():
    agent, words = new_codex(), "Incomplete response returned, reason: max_output_tokens"
    agent.read({"type": "turn.failed", "error": {"message": words}})
    assert not faults.of_error(agent, words).retryable


def test_a_password_of_digits_is_masked_and_a_count_of_tokens_is_not():
    masker = Masker({}, {}).with_variables({"A_PASSWORD": "48151623", "MAX_TOKENS": "128000"})
    assert masker.known("48151623 128000") == "[masked] 128000"


@pytest.mark.parametrize("name", ["Authentication", "X-Auth-Header", "X-Api-Key", "X-Token-V2"])
def test_a_headers_secret_is_masked_and_a_plain_word_is_not(name):
    headers = f"X-Key-Team: platform\n{name}: Bearer abc123def456"
    masker = Masker({}, {}).with_variables({"ANTHROPIC_CUSTOM_HEADERS": headers})
    assert masker.known("platform abc123def456") == "platform [masked]"
