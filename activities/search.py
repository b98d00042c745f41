"""Looks for evidence in the user's files and on their SearXNG server. No link is followed."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx
import orjson

from council.projections.family import relatives, request_of
from council.projections.text_search import best_matches
from council.rules.decide.record import FOUND
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.schemas.decide import Found, Queries, Search, Snippet
from council.schemas.events import ArtifactStored
from council.schemas.losses import Loss
from council.schemas.requests import Material
from council.schemas.steps import StepResult
from council.store.store import MissingText, Store

SEARCH_SECONDS = 30
_PER_QUERY = 4
_SNIPPET_CHARS = 900
_MAX_BODY_BYTES = 2 * 2**20
NOT_SET_UP = "no search is set up"
_NO_HITS = "the search found nothing"


class _Failed(Exception):
    pass


async def search(store: Store, searxng_url: str | None, job: Search) -> StepResult:
    name, url = f"{FOUND}.{job.stage}", searxng_url if job.web else None
    queries = Queries.model_validate_json(await asyncio.to_thread(store.text, job.queries)).queries
    found = await asyncio.to_thread(_inherited, store, job, name, queries)
    if found is None:
        found = await look_up(store, url, job.evidence, queries)
    text = found.model_dump_json()

    await asyncio.to_thread(store.put_texts, job.run_id, {text_hash(text): text})
    losses = [_loss(job.stage, found.shortfall)] if found.shortfall else []
    return StepResult(artifacts={name: text_hash(text)}, losses=losses)


async def look_up(store: Store, url: str | None, evidence: str | None, queries: list[str]) -> Found:
    snippets = await asyncio.to_thread(_in_files, store, evidence, queries)
    shortfall = NOT_SET_UP if queries and not (url or evidence) else None
    if url and queries:
        from_web, shortfall = await _on_the_web(url, queries)
        snippets += from_web
    if queries and not snippets:
        shortfall = shortfall or _NO_HITS
    return Found(queries=queries, snippets=list(dict.fromkeys(snippets)), shortfall=shortfall)


def has_failed(shortfall: str | None) -> bool:
    return shortfall not in (None, NOT_SET_UP, _NO_HITS)


def _inherited(store: Store, job: Search, name: str, queries: list[str]) -> Found | None:
    """A retry keeps its family's results: new ones would change every later prompt."""
    with store.read() as reader:
        request = request_of(reader, job.run_id) if job.ancestors else None
        family = relatives(reader, request) if request else []
    for other in family:
        for event in store.events(other.run_id, ArtifactStored):
            if isinstance(event, ArtifactStored) and event.name == name:
                with suppress(MissingText):
                    found = Found.model_validate_json(store.text(event.text))
                    if found.queries == queries and not found.shortfall:
                        return found
    return None


def _in_files(store: Store, evidence: str | None, queries: list[str]) -> list[Snippet]:
    if not evidence:
        return []
    passages = list(_passages(Material.model_validate_json(store.text(evidence))))
    best = best_matches((passage.text for passage in passages), queries, _PER_QUERY, least_words=2)
    return [passages[row] for rows in best for row in rows]


def _passages(evidence: Material) -> Iterator[Snippet]:
    """Runs of whole paragraphs, or else of words, that fit a snippet."""
    most = f"{{0,{_SNIPPET_CHARS}}}"
    fitting = re.compile(rf"\S.{most}(?:\Z|(?=\n\n))|\S.{most}(?=\s)|\S\S{most}", re.DOTALL)
    for file in evidence.files:
        line, counted = 1, 0
        for passage in fitting.finditer(file.text):
            line, counted = line + file.text.count("\n", counted, passage.start()), passage.start()
            yield Snippet(title=file.name, place=f"{file.name}:{line}", text=passage[0].strip())


async def _on_the_web(url: str, queries: list[str]) -> tuple[list[Snippet], str | None]:
    async def one(client: httpx.AsyncClient, query: str) -> list[Snippet] | str:
        try:
            async with asyncio.timeout(SEARCH_SECONDS):
                return _snippets(await _fetch(client, url, query))
        except TimeoutError:
            return f"SearXNG did not answer within {SEARCH_SECONDS} seconds"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return f"SearXNG could not be reached ({type(error).__name__})"
        except _Failed as failure:
            return str(failure)

    async with httpx.AsyncClient(timeout=None) as client:
        results = await asyncio.gather(*(one(client, query) for query in queries))
    snippets = [snippet for result in results if isinstance(result, list) for snippet in result]
    return snippets, next((result for result in results if isinstance(result, str)), None)


async def _fetch(client: httpx.AsyncClient, url: str, query: str) -> Any:
    # A word that starts with ! : or < is a command to SearXNG, and a model wrote this query.
    asked = {"q": re.sub(r"(?<!\S)[!:<]+", "", query), "format": "json"}
    address, body = url.rstrip("/").removesuffix("/search") + "/search", bytearray()
    async with client.stream("GET", address, params=asked) as response:
        if response.status_code == httpx.codes.FORBIDDEN:
            raise _Failed("SearXNG answered 403, as it does unless `json` is in its search.formats")
        if not response.is_success:
            raise _Failed(f"SearXNG answered {response.status_code}")
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MAX_BODY_BYTES:
                raise _Failed("SearXNG's answer was over 2 MB")
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        raise _Failed("SearXNG's answer was not JSON") from None


def _snippets(answer: Any) -> list[Snippet]:
    results = answer.get("results") if isinstance(answer, dict) else None
    if not isinstance(results, list):
        raise _Failed("SearXNG's answer had no list of results")
    if not results and answer.get("unresponsive_engines"):
        raise _Failed("SearXNG's engines did not respond")
    return [
        Snippet(
            title=one_line(str(result.get("title") or ""), 200),
            place=one_line(str(result["url"]), 500),
            text=one_line(str(result["content"]), _SNIPPET_CHARS),
        )
        for result in results
        if isinstance(result, dict) and result.get("url") and result.get("content")
    ][:_PER_QUERY]


def _loss(stage: str, shortfall: str) -> Loss:
    failed = has_failed(shortfall)
    return Loss(
        kind="degrade" if failed else "info",
        channel="search-failed" if failed else "no-search",
        what=f"The {stage} {'failed' if failed else 'gave no evidence'}",
        why=shortfall,
        effect="The decision goes on without that evidence, at lower confidence.",
        remedy="Give --evidence PATH, or set searxng_url in the worker's config.toml.",
    )
