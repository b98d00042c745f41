"""Writes a seat's own settings into a request, as its wire spells them."""

import re
from collections.abc import Iterator
from typing import Any

from council.activities.providers.wires.request import BODY, EFFORT, TEMPERATURE, WireRequest
from council.schemas.calls import CallSettings, Effort, Route, Wire

_EFFORT_NAMED = (
    r"effort|thinking.?(level|budget)|support\w* (thinking|reasoning)|['\"`]reasoning['\"`]"
)
_THINKING_TOKENS = {"low": 1024, "medium": 8192, "high": 24_576}  # Gemini 2.5 takes no level


def tune(request: WireRequest, wire: Wire, settings: CallSettings) -> WireRequest:
    """Whatever a provider refuses is left out of the next try, and the run says so."""
    wanted = settings.wanted

    def add(name: str, fields: dict[str, Any], mention: str) -> None:
        if name not in settings.without:
            request.body = _merged(request.body, fields)
            request.chosen[name] = mention

    if wanted.effort:
        add(EFFORT, _effort(wire, settings.route, wanted.effort), _EFFORT_NAMED)
    if wanted.temperature is not None:
        fields = {"temperature": wanted.temperature}
        add(
            TEMPERATURE, {"generationConfig": fields} if wire == "gemini" else fields, "temperature"
        )
    if wanted.body:
        names = "|".join(re.escape(name.lower()) for name in _names(wanted.body))
        add(BODY, wanted.body, rf"\b({names})\b")
    return request


def _effort(wire: Wire, route: Route, effort: Effort) -> dict[str, Any]:
    vendor = route.provider if route.hosted else None
    if wire == "anthropic":
        return {"output_config": {"effort": effort}}
    if wire == "gemini":
        thinking: dict[str, Any] = {"thinkingLevel": effort.upper()}
        if "gemini-2.5" in route.model_id:
            thinking = {"thinkingBudget": _THINKING_TOKENS[effort]}
        return {"generationConfig": {"thinkingConfig": thinking}}
    if wire == "responses" or vendor == "openrouter":
        return {"reasoning": {"effort": effort}}
    return {"reasoning_effort": "high" if (vendor, effort) == ("deepseek", "medium") else effort}


def _merged(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """An object that names its `type` is a whole, and replaces ours."""
    merged = dict(ours)
    for key, value in theirs.items():
        adds = isinstance(value, dict) and isinstance(ours.get(key), dict) and "type" not in value
        merged[key] = _merged(ours[key], value) if adds else value
    return merged


def _names(body: dict[str, Any]) -> Iterator[str]:
    """Gemini's fields all lie in one object, whose name says nothing."""
    for key, value in body.items():
        yield from _names(value) if key == "generationConfig" and isinstance(value, dict) else [key]
