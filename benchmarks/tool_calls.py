"""Is a tool turn sent back as real providers have accepted it? Each recorded reply is served over
loopback to the code that makes every call, and our next request is compared with the recorded one.

    python benchmarks/tool_calls.py PATH

PATH is a folder of JSON recordings, or one of them. docs/providers.md gives the figures and credit.
"""

import argparse
import asyncio
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from council.activities.providers import loose
from council.activities.providers.backend import Progress
from council.activities.providers.connections import Connections
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.exchange import HttpBackend
from council.activities.providers.hosted import HOSTED
from council.activities.providers.masking import Masker
from council.clients.scripted.server import Raw, Request, ScriptedServer
from council.schemas.calls import CallSettings, Route, Wire
from council.schemas.config import ProviderConfig
from council.schemas.messages import Message, Tool, ToolCall, ToolResult

Json = dict[str, Any]

WIRE_BY_ENDING: dict[str, Wire] = {
    "/chat/completions": "openai",
    "/responses": "responses",
    "/messages": "anthropic",
    ":streamRawPredict": "anthropic",  # Vertex's address for the same format
    ":streamGenerateContent": "gemini",
}
VENDOR_BY_HOST = {urlsplit(hosted.url).hostname: name for name, hosted in HOSTED.items()}
# Only the turns after the prompt are compared, so any prompt and any tool will do.
PROMPT = Message.prompt("", "Hello.")
TOOL = Tool(name="tool", description="", parameters={"type": "object"})
URL_SAFE = str.maketrans("+/", "-_")
STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Response(BaseModel):
    status: int = 200
    content_type: str = "text/event-stream"
    body: str = ""


class Exchange(BaseModel):
    url: str
    request: Json
    response: Response


class Recording(BaseModel):
    exchanges: list[Exchange] = Field(min_length=2)


@dataclass(frozen=True)
class Difference:
    """A place where the requests differ. None stands for a value that is absent."""

    path: tuple[str | int, ...]
    ours: Any
    recorded: Any

    def __str__(self) -> str:
        place = ".".join(map(str, self.path))
        return f"{place} is {self.ours!r:.200}, recorded {self.recorded!r:.200}"


@dataclass
class Outcome:
    wire: Wire | None
    """None for a wire that we lack."""
    harmless: set[str] = field(default_factory=set)
    wrong: list[str] = field(default_factory=list)


class Playback(ScriptedServer):
    """Keeps the last request without judging it, since it cannot check real signatures."""

    def __init__(self) -> None:
        super().__init__(lambda _: Raw())
        self.response = Response()
        self.sent: Json = {}

    def _decide(self, request: Request, body: bytes) -> Raw:
        self.sent, response = json.loads(body), self.response
        return Raw(response.status, response.body.encode(), {"content-type": response.content_type})


async def replay(recording: Recording, server: Playback, connections: Connections) -> Outcome:
    first = recording.exchanges[0]
    url = urlsplit(first.url)
    wire = next((wire for end, wire in WIRE_BY_ENDING.items() if url.path.endswith(end)), None)
    outcome = Outcome(wire)
    if wire is None:
        return outcome
    vendor = VENDOR_BY_HOST.get(url.hostname)
    config = None if vendor else ProviderConfig(url=server.url, wire=wire)
    endpoint = Endpoint(vendor or "server", wire, server.url, "", None, config)
    backend = HttpBackend(endpoint, connections, Masker({}, {}))
    model = first.request.get("model") or re.sub(r".*/|:.*", "", url.path)
    route = Route(
        model=model,
        provider=endpoint.name,
        model_id=model,
        hosted=bool(vendor),
        always_structured=False,
    )
    settings = CallSettings(
        route=route, max_output_tokens=4000, backstop_seconds=60, timeout_seconds=60, goes_on=True
    )
    messages, received = [PROMPT], ""
    for exchange in recording.exchanges:
        recorded = turns_of(exchange.request)
        if received:
            messages.append(results_for(messages, recorded))
        server.response = exchange.response
        reply = await backend.call(messages, [TOOL], settings, Progress())
        for difference in differences(turns_of(server.sent), recorded, ("turns",)):
            if reason := why_harmless(difference, received):
                outcome.harmless.add(reason)
            else:
                outcome.wrong.append(str(difference))
        if reply.message is None:
            outcome.wrong.append(f"the reply is a fault: {reply.fault and reply.fault.message}")
            break
        messages.append(reply.message)
        received += exchange.response.body
    return outcome


def turns_of(request: Json) -> list[Json]:
    """Returns all that follows the prompt."""
    turns = loose.mappings(
        request.get("messages") or request.get("input") or request.get("contents")
    )
    while turns and turns[0].get("role") in ("system", "developer", "user"):
        turns.pop(0)
    return turns


def results_for(messages: list[Message], recorded: list[Json]) -> Message:
    """Answers the newest calls. Only the texts are the recording's: ids and names are as read."""
    answered = sum(len(message.of(ToolResult)) for message in messages)
    pairs = zip(messages[-1].of(ToolCall), list(outputs(recorded))[answered:], strict=False)
    parts = [ToolResult(call_id=call.id, name=call.name, text=text) for call, text in pairs]
    return Message(role="user", parts=parts)


def outputs(turns: list[Json]) -> Iterator[str]:
    for turn in turns:
        for part in [turn, *loose.mappings(turn.get("content") or turn.get("parts"))]:
            if "functionResponse" in part:
                yield str(next(iter(part["functionResponse"]["response"].values()), ""))
            elif part.keys() & {"tool_call_id", "tool_use_id", "output"}:
                yield str(plain(part.get("output", part.get("content"))))


def plain(content: Any) -> Any:
    """Turns a list of one text block into its text."""
    match content:
        case [{"type": "text", "text": text}]:
            return text
    return content


def differences(ours: Any, recorded: Any, path: tuple[str | int, ...]) -> Iterator[Difference]:
    if isinstance(ours, dict) and isinstance(recorded, dict) and path[-1] != "response":
        for key in sorted(ours.keys() | recorded.keys()):
            yield from differences(ours.get(key), recorded.get(key), (*path, key))
    elif isinstance(ours, list) and isinstance(recorded, list):
        yield from (Difference(path, None, each) for each in recorded if is_blank(each))
        recorded = [each for each in recorded if not is_blank(each)]
        if len(ours) != len(recorded):
            yield Difference((*path, "length"), len(ours), len(recorded))
        for index, pair in enumerate(zip(ours, recorded, strict=False)):
            yield from differences(*pair, (*path, index))
    elif ours != recorded:
        yield Difference(path, ours, recorded)


def is_blank(block: Any) -> bool:
    return loose.mapping(block).get("type") == "text" and not block.get("text", "").strip()


def why_harmless(difference: Difference, received: str) -> str | None:
    """Names the rule that excuses a difference. `received` is all that the provider has sent."""
    key, ours, recorded = difference.path[-1], difference.ours, difference.recorded
    if {"input", "args"} & set(difference.path):  # a tool's arguments may have any names
        return None
    if key == "cache_control":
        return "cache marks are placed differently"
    if (ours is None and is_blank(recorded)) or (ours in ("", []) and recorded is None):
        return "one side leaves out an empty value"
    if key == "content" and plain(ours) == plain(recorded):
        return "a text is a string on one side and a block on the other"
    if key == "response" and [*loose.mapping(ours).values()] == [*loose.mapping(recorded).values()]:
        return "the result has another key, which is the client's choice"
    if key == "index" and ours is None and "tool_calls" in difference.path:
        return "the recorded client returns the stream's index of a call"
    if key == "id" and ours is None and str(recorded) not in received:
        return "the recorded client made up an id"
    if key == "id" and recorded is None and str(ours) in received:
        return "the recorded client leaves out an id that the provider gave"
    if key == "caller" and recorded is None:  # Anthropic's SDK takes it in a request
        return "the recorded client leaves out the `caller` that the provider gave"
    if not (isinstance(ours, str) and isinstance(recorded, str)):
        return None
    if key == "arguments" and loose.parse(ours) == loose.parse(recorded) is not None:
        return "the recorded client respaced the arguments"
    if key == "thoughtSignature" and ours.translate(URL_SAFE) == recorded:
        return "the recorded client rewrote the signature in URL-safe base64"
    if key == "text" and ours.translate(STRAIGHT_QUOTES) == recorded:
        return "the recording has its quotation marks straightened"
    return None


async def measure(recordings: dict[str, Recording]) -> dict[str, Outcome]:
    connections = Connections({})
    try:
        with Playback() as server:
            return {name: await replay(r, server, connections) for name, r in recordings.items()}
    finally:
        await connections.aclose()


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Replays recorded conversations with tools.")
    parser.add_argument("path", type=Path)
    path = parser.parse_args(arguments).path
    recordings = {}
    for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        try:
            recordings[file.stem] = Recording.model_validate_json(file.read_bytes())
        except (OSError, ValidationError) as error:
            parser.error(f"{file} is not a recording: {error}")
    outcomes = asyncio.run(measure(recordings))
    replayed = [outcome for outcome in outcomes.values() if outcome.wire]
    if not replayed:
        parser.error(f"{path} holds no recording of a wire that we speak")
    for name, outcome in outcomes.items():
        verdict = "DIFFERS" if outcome.wrong else "agrees" if outcome.harmless else "identical"
        print(f"{name} ({outcome.wire}): {verdict}" if outcome.wire else f"{name}: a wire we lack")
        for line in [*outcome.wrong, *(f"harmless: {why}" for why in sorted(outcome.harmless))]:
            print(f"    {line}")
    right = sum(not outcome.wrong for outcome in replayed)
    print(f"{right} of {len(replayed)} agree; {len(outcomes) - len(replayed)} not replayed.")
    return int(right < len(replayed))


if __name__ == "__main__":
    raise SystemExit(main())
