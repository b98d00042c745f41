"""Are real providers' replies and errors read rightly? Each recording is served over loopback to
the code that makes every call, and the reply is compared with the recording's expected values.

    python benchmarks/recordings.py PATH [--all]

PATH is a JSONL file, plain or .xz. docs/providers.md gives the format, figures and credit.
"""

import argparse
import asyncio
import lzma
import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from council.activities.providers.backend import Progress
from council.activities.providers.connections import Connections
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.exchange import WIRES, HttpBackend
from council.activities.providers.hosted import HOSTED
from council.activities.providers.masking import Masker
from council.clients.scripted.server import Raw, ScriptedServer
from council.rules.text.hashing import text_hash
from council.schemas.calls import CallSettings, Reply, Route, Wire
from council.schemas.config import ProviderConfig
from council.schemas.messages import Message
from council.schemas.usage import Tokens

PRICED_AT = datetime(2026, 8, 20, 12, tzinfo=UTC)
# What each finish reason means, from the providers' documentation. The rest are of tool calls,
# which were never offered, so they may give any fault but no answer.
FINISHED = {"stop", "end_turn", "stop_sequence", ""}
CUT = {"length", "max_tokens"}
BLOCKED = {"content_filter", "refusal", "safety", "model_armor"}
# OpenAI ends a refusal with `stop`, and puts its words in a field of their own.
REFUSAL = re.compile(r'"refusal":\s*"[^"]')
INLINE_REASONING = re.compile(r"\A.*?</(think|thinking|thought|reasoning)>\s*", re.DOTALL)


class Expected(BaseModel):
    fault: tuple[str, bool] | None = None
    """Its kind, and whether to try again."""
    text_sha: str = ""
    chars: int = 0
    finish: str | None = None
    tokens: Tokens | None = None
    cost: float | None = None
    outcome: str | None = None


class Recording(BaseModel):
    source: str
    provider: str
    wire: Wire
    model: str
    status: int = 200
    headers: dict[str, str] = {}
    body: str
    uses: list[str] = []
    """Features that the recorded request used, and that we never ask for."""
    expect: Expected


async def replay(row: Recording, server: ScriptedServer, connections: Connections) -> Reply:
    server.script = lambda _: Raw(row.status, row.body.encode(), row.headers)
    hosted = row.provider in HOSTED
    config = None if hosted else ProviderConfig(url=server.url)
    route = Route(
        model=row.model,
        provider=row.provider,
        model_id=row.model,
        hosted=hosted,
        always_structured=False,
    )
    call = CallSettings(
        route=route,
        max_output_tokens=32_000,
        backstop_seconds=60,
        timeout_seconds=60,
    )
    endpoint = Endpoint(row.provider, row.wire, server.url, "", None, config)
    backend = HttpBackend(endpoint, connections, Masker({}, {}), PRICED_AT)
    while True:  # as a run does, it asks again without each parameter that may be to blame
        reply = await backend.call([Message.prompt("", "Hello.")], [], call, Progress())
        if not (reply.fault and reply.fault.drop):
            return reply
        call = call.model_copy(update={"without": call.without | {reply.fault.drop}})


def disagreements(row: Recording, reply: Reply) -> dict[str, tuple[object, object]]:
    """What was read and what was expected, by aspect."""
    expect, fault = row.expect, reply.fault
    pairs: dict[str, tuple[object, object]]
    if expect.fault:
        pairs = {"fault": (fault and (fault.kind, fault.retryable), expect.fault)}
    else:
        # The expected text still holds any inline reasoning, so it is compared before that goes.
        decoder = WIRES[row.wire][1]()
        decoder.feed(row.body.encode())
        text = decoder.close().text
        pairs = {
            "text": (text_hash(text)[:16], expect.text_sha),
            "finish": (reply.finish_reason, expect.finish or None),
            "tokens": (reply.usage.tokens, expect.tokens),
        }
        outcome = fault.kind if fault else "cut" if reply.cut else "whole"
        due = _due_outcome(row)
        pairs["outcome"] = (outcome, due) if due else (fault is not None, True)
        if not fault:
            pairs["answer"] = (reply.text, INLINE_REASONING.sub("", text))
        cost = reply.usage.cost.amount
        if expect.cost is not None and (cost is None or not math.isclose(cost, expect.cost)):
            pairs["cost"] = (cost, expect.cost)
    return {aspect: pair for aspect, pair in pairs.items() if pair[0] != pair[1]}


def _due_outcome(row: Recording) -> str | None:
    """None where any fault will do."""
    expect, finish = row.expect, (row.expect.finish or "").lower()
    if expect.outcome or finish in BLOCKED or REFUSAL.search(row.body):
        return expect.outcome or "blocked"
    if finish not in FINISHED | CUT or not (finish or expect.tokens):
        return None
    return "no-answer" if not expect.chars else "cut" if finish in CUT else "whole"


async def measure(
    rows: Iterable[Recording],
) -> list[tuple[Recording, dict[str, tuple[object, object]]]]:
    """The rows that were misread."""
    connections = Connections({})
    try:
        with ScriptedServer(lambda _: Raw()) as server:
            read = [(r, disagreements(r, await replay(r, server, connections))) for r in rows]
    finally:
        await connections.aclose()
    return [(row, found) for row, found in read if found]


def load(path: Path) -> list[Recording]:
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return [Recording.model_validate_json(line) for line in data.splitlines() if line.strip()]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Replays recorded provider replies.")
    parser.add_argument("path", type=Path)
    parser.add_argument("--all", action="store_true", help="list rows that need other features too")
    options = parser.parse_args(arguments)
    try:
        rows = load(options.path)
    except (OSError, lzma.LZMAError, ValidationError) as error:
        parser.error(f"{options.path} is not a file of recordings: {error}")
    if not rows:
        parser.error(f"{options.path} holds no recordings")
    misread = asyncio.run(measure(rows))
    for row, found in misread:
        for aspect, (got, due) in found.items() if options.all or not row.uses else ():
            print(f"{row.source}: {aspect} is {got!r:.200}, expected {due!r:.200}")
    totals = Counter(", ".join(row.uses) for row in rows)
    wrong = Counter(", ".join(row.uses) for row, _ in misread)
    print(f"{'Needs':<20}{'Rows':>6}{'Misread':>9}")
    for uses, total in sorted(totals.items()):
        print(f"{uses or 'nothing we lack':<20}{total:>6}{wrong[uses]:>9}")
    return int(wrong[""] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
