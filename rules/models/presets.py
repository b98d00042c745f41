"""The built-in benches, and how one is picked from the models at hand."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from council.rules.models.aliases import GGUF
from council.schemas.limits import MIN_SEATS
from council.schemas.providers import ModelInfo

BUILT_IN = {
    "auto": "Each vendor's mainstream model, by your keys; then your servers' models.",
    "frontier": "Each vendor's strongest model.",
    "budget": "Each vendor's low-cost model.",
    "free": "OpenRouter's newest free models.",
    "local": "The models of servers on this machine or its network.",
    "embedded": "Small open models, downloaded and run here with no key.",
}

# Best first. A vendor's later families sit only when there are too few vendors.
FAMILIES = {
    "auto": "sonnet gpt gemini-pro deepseek grok kimi glm qwen "
    "opus gemini gpt-mini deepseek-flash haiku",
    "frontier": "opus astra gpt gemini-pro grok deepseek kimi qwen glm "
    "fable sonnet gemini deepseek-flash",
    "budget": "gemini gpt-mini haiku deepseek-flash minimax glm",
}

EMBEDDED = {
    f"embedded/{name}": f"{GGUF}{owner}/{model}-GGUF/{model}-Q4_K_M.gguf"
    for name, owner, model in [
        ("ministral-3-3b", "mistralai", "Ministral-3-3B-Instruct-2512"),
        ("granite-4.0-micro", "ibm-granite", "granite-4.0-micro"),
        ("phi-4-mini", "unsloth", "Phi-4-mini-instruct"),
        ("qwen3.5-4b", "unsloth", "Qwen3.5-4B"),
    ]
}

NO_KEY = (
    "No key was found that reaches any of this preset's models.",
    "Store one with `council key PROVIDER`; `council preset list` shows the other presets.",
)
NOTHING_FOUND = {
    "auto": (
        "No bench was named, and no key or model server was found to pick one from.",
        "Store a key with `council setup`, or add `--council embedded` to run small open models "
        "on this machine with no key. `council demo` needs nothing at all.",
    ),
    "free": (
        "No free model was found on OpenRouter.",
        "Choose another --council or, if you have no key for it, run `council key openrouter`.",
    ),
    "local": (
        "No local server with a model was found.",
        "Start Ollama, LM Studio, vLLM or llama.cpp, add a server with `council provider add`, "
        "or use `--council embedded`.",
    ),
}

_SMALLEST_FREE_CONTEXT = 32_000
SENT_AWAY = re.compile(r"[:-]cloud$")
"""Ollama lists these as its own, but sends their prompts away."""
_NO_REVIEWER = re.compile(
    r"embed|rerank|guard|safety|moderation|whisper|minilm|(?<![a-z])(bge|e5|tts|ocr)(?![a-z])"
    rf"|{SENT_AWAY.pattern}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Candidate:
    name: str
    vendor: str


class Picked(NamedTuple):
    models: list[str]
    chair: str


def free_models(listed: Iterable[ModelInfo]) -> list[Candidate]:
    """Of OpenRouter's list, newest first."""
    free = [
        model
        for model in listed
        if model.id.endswith(":free")
        and model.price
        and model.price.input == model.price.output == 0
        and (model.context or 0) >= _SMALLEST_FREE_CONTEXT
        and not _NO_REVIEWER.search(model.id)
    ]
    free.sort(key=lambda model: (-(model.created or 0), model.id))
    return [Candidate(f"openrouter/{model.id}", model.id.partition("/")[0]) for model in free]


def served_models(provider: str, listed: Iterable[ModelInfo]) -> list[Candidate]:
    """Of a server's list, in its order. A name's first word is all that tells its vendor."""
    return [
        Candidate(f"{provider}/{m.id}", re.split(r"[^a-z]", m.id.rpartition("/")[2].lower())[0])
        for m in listed
        if not _NO_REVIEWER.search(m.id) and not re.search(r"[\s#,*]", m.id)
    ]


def varied_first(candidates: Iterable[Candidate], seated: Iterable[str] = ()) -> list[Candidate]:
    """Each vendor's best, then the rest. `seated` are the vendors that have a seat already."""
    vendors, first, rest = set(seated), list[Candidate](), list[Candidate]()
    for candidate in dict.fromkeys(candidates):
        (rest if candidate.vendor in vendors else first).append(candidate)
        vendors.add(candidate.vendor)
    return first + rest


def pick(candidates: Sequence[Candidate], seats: int, *, chair: bool) -> Picked:
    """Up to `seats` models, one a vendor if that makes a bench, and the best one left over.

    With `chair`, a model is kept off the bench for it, unless there is only one.
    """
    ranked = varied_first(candidates)
    least = min(seats, MIN_SEATS)
    size = max(least, min(seats, len({candidate.vendor for candidate in ranked})))
    size = max(1, min(size, len(ranked) - chair))
    names = [candidate.name for candidate in ranked]
    return Picked(filled(names[:size], least), (names[size:] or names)[0])


def filled(models: Sequence[str], seats: int) -> list[str]:
    """With twins, up to `seats`."""
    return [models[index % len(models)] for index in range(max(seats, len(models)))]
