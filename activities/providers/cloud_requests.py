"""Fits a call to a cloud: the wire that a model speaks there, and where its request goes."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import httpx

from council.activities.providers.clouds import is_bedrock_runtime, makers_name
from council.activities.providers.endpoints import ANTHROPIC_VERSION, Endpoint
from council.activities.providers.wires import turns
from council.activities.providers.wires.request import NO_STORING, WireRequest
from council.schemas.calls import CallSettings, Route, Wire
from council.schemas.messages import Message

USUAL_PATH = "the model's usual path"
"""Bedrock serves a model under one of two. The first is given up as an optional parameter is."""

_OPENAIS = re.compile(r"gpt-\d|o\d|codex")
_UNDER_OPENAI = re.compile(r"gpt-\d|gemma-4|grok")


def wire_for(endpoint: Endpoint, model_id: str) -> Wire:
    config = endpoint.config
    has_claude = config and config.cloud in ("bedrock", "vertex")
    if config and has_claude and "claude" in config.deployment(model_id).model:
        return "anthropic"
    return endpoint.wire


def as_served(
    endpoint: Endpoint, messages: Sequence[Message], settings: CallSettings
) -> tuple[Sequence[Message], CallSettings]:
    """The call as a wire should see it. Wires know a model's habits by its maker's name for it."""
    config, route = endpoint.config, settings.route
    if not (config and config.is_cloud):
        return messages, settings
    name = makers_name(config.deployment(route.model_id).model)
    served = route.model_copy(update={"model_id": name})
    if config.cloud in ("azure", "bedrock") and _OPENAIS.match(name):
        served = served.model_copy(update={"provider": "openai", "hosted": True})
    without = settings.without | ({NO_STORING} if config.cloud == "vertex" else set())
    return (
        [_credited(message, route, served) for message in messages],
        settings.model_copy(update={"route": served, "without": without}),
    )


def address(endpoint: Endpoint, request: WireRequest, settings: CallSettings) -> httpx.URL:
    """Where `request` goes. For a cloud, it is also given the name that the model has there."""
    config, model_id, path = endpoint.config, settings.route.model_id, request.path
    if not (config and config.is_cloud):
        return endpoint.url(path)
    name = quote(model_id, safe="@")
    if endpoint.wire == "gemini":
        path = f"/models/{name}:{path.rpartition(':')[2]}"
    else:
        request.body["model"] = model_id

    if config.cloud == "vertex":
        place = f"/projects/{config.project}/locations/{config.region}/publishers"
        if endpoint.wire == "gemini":
            return endpoint.url(f"{place}/google{path}")
        del request.body["model"]
        request.body["anthropic_version"] = ANTHROPIC_VERSION
        return endpoint.url(f"{place}/anthropic/models/{name}:streamRawPredict")
    if config.cloud == "bedrock":
        if endpoint.wire == "anthropic":
            return endpoint.url(path, under="/anthropic")
        if is_bedrock_runtime(config):
            return endpoint.url(path, under="/openai")
        is_usual = bool(_UNDER_OPENAI.match(makers_name(model_id)))
        goes_under = is_usual == request.offer(USUAL_PATH, settings)
        return endpoint.url(path, under="/openai" if goes_under else "")
    if endpoint.is_dated and path == "/chat/completions":
        return endpoint.url(f"/deployments/{name}{path}")
    return endpoint.url(path)


def _credited(message: Message, route: Route, served: Route) -> Message:
    """A signed turn goes back to the deployment that gave it, and to no other of that model."""
    if not (original := message.original):
        return message
    wire: Wire = original.author.partition(" ")[0]  # type: ignore[assignment]
    is_own = original.author == turns.author(wire, route)
    kept = original.model_copy(update={"author": turns.author(wire, served)}) if is_own else None
    return message.model_copy(update={"original": kept})
