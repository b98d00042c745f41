"""Fetches a provider's model list, and finds a name in it."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any

import httpx

from council.activities.providers import list_details, loose
from council.activities.providers.clouds import has_list
from council.activities.providers.complaints import Complaint, page_text
from council.activities.providers.connections import Connections, describe, origin
from council.activities.providers.countdown import countdown
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.pricing import listed_price
from council.schemas.errors import CouncilError
from council.schemas.providers import ModelInfo

LIST_SECONDS = 10.0
_PRESUMED_SECONDS = 3.0
_MAX_PAGES = 100
_MAX_PAGE_BYTES = 32 * 1024 * 1024
_PAGE_SIZE = {"anthropic": {"limit": 1000}, "gemini": {"pageSize": 1000}}
# These choose among a model's upstreams. Others, such as `:free`, are listed as models.
_ROUTING_VARIANTS = re.compile(r"(:(nitro|floor|online|exacto))+$")
_LM_STUDIO_OWNER = "organization_owner"
_NOT_OFFERED = (403, 404, 405)
_BUSY = (429, 502, 503, 504)  # not 500, which LiteLLM says when it has no such page to give
_NO_CHAT_MODES = re.compile(r"embedding|image_|audio_|video_|rerank|moderation|realtime|ocr")

Listing = dict[str, ModelInfo]
"""By id, and by each alias that the list gives."""


class Refused(CouncilError):
    def __init__(self, error: CouncilError, status: int) -> None:
        super().__init__(error.code, error.message, error.hint)
        self.status = status


async def fetch(endpoint: Endpoint, connections: Connections) -> Listing:
    """The whole list or an error, whose message is not masked yet. Half a list refuses wrongly."""
    declared = endpoint.config.deployments if endpoint.config else {}
    named = {name: ModelInfo(id=name) for name in declared}
    endpoint = await endpoint.signed_in()
    try:
        try:
            return named | await _listed(endpoint, connections)
        except Refused as refused:
            if not (renewed := await endpoint.signed_in_again(refused.status)):
                raise
            return named | await _listed(renewed, connections)
    except Refused as refused:
        if named and refused.status in _NOT_OFFERED:
            return named
        raise


async def _listed(endpoint: Endpoint, connections: Connections) -> Listing:
    async with _patience(endpoint):
        if not has_list(endpoint.config):
            if endpoint.config and endpoint.config.cloud == "azure":
                await _get(endpoint, connections, endpoint.url("/models"))  # to try the key
            return {}
        entries = await _entries(endpoint, connections)
        entries = _with(entries, await _details(endpoint, connections, entries))
    listing: Listing = {}
    for entry in filter(_can_answer, entries):
        if (model := _model(endpoint, entry)).id:
            listing[model.id] = model
            for alias in entry["aliases"] if isinstance(entry.get("aliases"), list) else ():
                listing.setdefault(loose.string(alias) or model.id, model)
    if entries and not any(entry.get("id") or entry.get("name") for entry in entries):
        raise _failure(endpoint, "its entries have no ids")
    return listing


async def fetch_json(endpoint: Endpoint, connections: Connections, path: str) -> Any:
    async with _patience(endpoint):
        return await _get(endpoint, connections, endpoint.url(path))


@asynccontextmanager
async def _patience(endpoint: Endpoint) -> AsyncIterator[None]:
    seconds = min(LIST_SECONDS, _PRESUMED_SECONDS) if endpoint.presumed else LIST_SECONDS
    try:
        async with countdown(seconds):
            yield
    except TimeoutError:
        raise _failure(endpoint, f"no answer within {seconds:g} s") from None
    except (httpx.RequestError, httpx.InvalidURL, OSError) as error:
        raise _failure(endpoint, describe(error)) from None


def find(endpoint: Endpoint, listing: Listing, model_id: str) -> ModelInfo | None:
    names = [model_id, f"{model_id}:latest", f"models/{model_id}"]
    if endpoint.name == "openrouter":
        names.append(_ROUTING_VARIANTS.sub("", model_id))
    if endpoint.wire == "anthropic":
        dated = re.compile(re.escape(re.sub(r"-(latest|0)$", "", model_id)) + r"-\d{8}")
        names += sorted(filter(dated.fullmatch, listing), reverse=True)
    return next((listing[name] for name in names if name in listing), None)


async def _entries(endpoint: Endpoint, connections: Connections) -> list[dict[str, Any]]:
    url = endpoint.url("/models")
    if size := _PAGE_SIZE.get(endpoint.wire):
        url = url.copy_merge_params(size)
    key = "models" if endpoint.wire == "gemini" else "data"
    entries: list[dict[str, Any]] = []
    seen: set[httpx.URL] = set()
    while url not in seen and len(seen) < _MAX_PAGES:
        seen.add(url)
        value = await _get(endpoint, connections, url)
        page = {key: value} if isinstance(value, list) else loose.mapping(value)
        if key not in page or not isinstance(page[key], list | None):
            raise _failure(endpoint, "the answer is not a model list")
        entries += _with(loose.mappings(page[key]), list_details.of_llama_cpp(page))
        following = _next_page(url, page)
        if following is None:
            return entries
        if origin(following) != origin(url):
            raise _failure(endpoint, "its next page is on another server, which gets no key")
        own = endpoint.url("").params  # a link leaves out the query that the user gave
        url = following.copy_merge_params(own) if own else following
    raise _failure(endpoint, "its pages do not end")


def _next_page(url: httpx.URL, page: dict[str, Any]) -> httpx.URL | None:
    if link := loose.string(loose.mapping(page.get("links")).get("next")):
        return url.join(link)
    if token := loose.string(page.get("nextPageToken")):
        return url.copy_set_param("pageToken", token)
    if page.get("has_more"):
        return url.copy_set_param("after_id", loose.string(page.get("last_id")))
    return None


async def _get(endpoint: Endpoint, connections: Connections, url: httpx.URL) -> Any:
    body = bytearray()
    async with connections.open(url, endpoint.headers(url), ca_file=endpoint.ca_file) as response:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MAX_PAGE_BYTES:
                raise _failure(endpoint, f"a page is over {_MAX_PAGE_BYTES >> 20} MB")
    text = body.decode("utf-8-sig", errors="replace")
    if not response.is_success:
        complaint = Complaint(text, response.status_code, response.headers)
        error = _failure(endpoint, complaint.summary("it"))
        # A cloud's role may allow calls, and not the list.
        if complaint.is_auth and not (endpoint.cloud and complaint.code == 403):
            remedy = complaint.auth_remedy(endpoint)
            error = CouncilError("MISSING_KEY", complaint.summary(endpoint.name), remedy)
        raise Refused(error, response.status_code)
    if (value := loose.parse(text)) is None:
        raise _failure(endpoint, f"the answer is not JSON, but {page_text(text) or 'empty'}")
    return value


async def _details(
    endpoint: Endpoint, connections: Connections, entries: list[dict[str, Any]]
) -> list_details.Details:
    """From a server's own API, beside the one that it imitates."""
    if endpoint.config and endpoint.config.cloud == "litellm":
        path, read = "/model_group/info", list_details.of_litellm
    elif any(entry.get("owned_by") == _LM_STUDIO_OWNER for entry in entries):
        path, read = "/api/v1/models", list_details.of_lm_studio
    else:
        return {}
    url = endpoint.url("")
    url = url.copy_with(path=url.path.removesuffix("/v1") + path)
    try:
        return read(loose.mapping(await _get(endpoint, connections, url)))
    except (CouncilError, httpx.RequestError) as error:
        is_busy = isinstance(error, Refused) and error.status in _BUSY
        is_needed = endpoint.cloud and endpoint.config and not endpoint.config.has_rates
        # Without its prices, the list would seem to give none.
        if is_needed and (is_busy or isinstance(error, httpx.RequestError)):
            raise _failure(endpoint, f"{path}, which has its prices, is not answering") from None
        return {}


def _with(entries: list[dict[str, Any]], details: list_details.Details) -> list[dict[str, Any]]:
    def more(entry: dict[str, Any]) -> dict[str, Any]:
        given = details.get(loose.string(entry.get("id")), {})
        return {key: value for key, value in given.items() if value is not None}

    return [entry | more(entry) for entry in entries] if details else entries


def _can_answer(entry: dict[str, Any]) -> bool:
    methods = entry.get("supportedGenerationMethods")
    chats = not isinstance(methods, list) or "generateContent" in methods
    chats = chats and loose.mapping(entry.get("capabilities")).get("completion_chat") is not False
    chats = chats and not _NO_CHAT_MODES.match(loose.string(entry.get("mode")))
    return chats and entry.get("lifecycle") != "retired"


def _model(endpoint: Endpoint, entry: dict[str, Any]) -> ModelInfo:
    def first(*values: Any) -> int | None:
        return next(filter(None, map(loose.count, values)), None)

    name = loose.string(entry.get("id")) or loose.string(entry.get("name")).removeprefix("models/")
    model = ModelInfo(
        id=name if name.isprintable() else "",
        context=first(
            entry.get("context_length"),  # OpenRouter
            entry.get("max_input_tokens"),  # Anthropic
            entry.get("inputTokenLimit"),  # Gemini
            entry.get("context_window"),  # DeepSeek, Groq
            entry.get("max_context_length"),  # Mistral
            entry.get("max_model_len"),  # vLLM
            loose.mapping(entry.get("meta")).get("n_ctx"),  # llama.cpp
        ),
        max_output=first(
            loose.mapping(entry.get("top_provider")).get("max_completion_tokens"),
            entry.get("max_tokens") if endpoint.wire == "anthropic" else None,
            entry.get("outputTokenLimit"),
            entry.get("max_output_tokens"),
            entry.get("max_completion_tokens"),
        ),
        created=first(entry.get("created"), _seconds(entry.get("created_at"))),
        sees_pictures=list_details.sees_pictures(entry),
    )
    if "prompt" in (pricing := loose.mapping(entry.get("pricing"))):
        return model.model_copy(update={"price": listed_price(pricing)})
    return model


def _seconds(moment: Any) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(loose.string(moment)).timestamp()
    return None


def _failure(endpoint: Endpoint, cause: str) -> CouncilError:
    return CouncilError(
        "PROVIDER_FAILED",
        f"{endpoint.name} at {endpoint.info.url} could not be asked: {cause}",
        f"Check that the server is up. {endpoint.url_remedy}",
    )
