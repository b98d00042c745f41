"""Chooses between chat completions and Responses, for a provider that may serve both."""

import re
from collections.abc import Sequence

from council.activities.providers.wires import openai, turns
from council.schemas.calls import CallSettings, Wire
from council.schemas.messages import Message, Tool

# A refused wire is given up as an optional parameter is, under these names.
CHAT = "chat completions"
RESPONSES = "the Responses API"

# No model list says which they are. OpenAI's SDK names them, in `ResponsesModel`.
_RESPONSES_ONLY = re.compile(
    r"(gpt|o\d+)(-[\w.]+)*?-(pro|codex|deep-research|cyber|daybreak|rosalind|law|healthcare)\b"
    r"|codex-|computer-use"
)


def choose(
    usual: Wire, messages: Sequence[Message], tools: Sequence[Tool], settings: CallSettings
) -> tuple[Wire, set[str]]:
    """Returns the call's wire, and that wire's name as an optional parameter if it is one."""
    vendor = openai.vendor_of(settings.route)
    if usual != "openai" or vendor not in ("openai", None) or RESPONSES in settings.without:
        return usual, set()
    signed = [message for message in messages if message.original]
    if (
        CHAT in settings.without
        or (vendor == "openai" and _needs_responses(settings.route.model_id, tools))
        or any(turns.as_given(message, "responses", settings.route) for message in signed)
    ):
        return "responses", {RESPONSES}
    return "openai", {CHAT}


def _needs_responses(model_id: str, tools: Sequence[Tool]) -> bool:
    # The models that brought breakpoints, GPT-5.6 and later, refuse tools on chat while they think.
    refuses_tools = bool(tools) and openai.takes_breakpoints(model_id)
    return refuses_tools or bool(_RESPONSES_ONLY.match(model_id))
