"""Which models think unless they are told not to. No list says, so their names have to."""

import re

_CLAUDE = r"claude-(?:[a-z]+-(?:[5-9]|[1-9]\d)(?!\d)|mythos)"
_GEMINI = r"gemini-(?!1\.|2\.0|2\.5-flash-lite)"
_GPT = r"gpt-(?:[5-9]|[12]\d)(?!\d)|(?<![a-z0-9.-])o\d(?!\d)|codex"
_GROK = r"grok-(?:[4-9]|[1-9]\d|code|build)"
_THINKER = re.compile("|".join([_CLAUDE, _GEMINI, _GPT, _GROK]), re.IGNORECASE)
_NO_THINKER = re.compile(r"non-reasoning|-chat\b", re.IGNORECASE)


def keeps_thoughts_back(model_id: str) -> bool:
    """Whether it thinks by default, and shows at most a summary. Open models show it all."""
    return bool(_THINKER.search(model_id)) and not _NO_THINKER.search(model_id)
