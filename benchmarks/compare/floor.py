"""The floor: a council's eleven calls with asyncio and httpx, and nothing kept or checked.

python -m benchmarks.compare.floor URL FILE
"""

import asyncio
import sys
from pathlib import Path

import httpx

from benchmarks.compare.workload import CHAIR, SEATS


def connect(url):
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
    return httpx.AsyncClient(base_url=url, timeout=120, limits=limits, trust_env=False)


async def ask(client, model, *parts):
    body = {"model": model, "messages": [{"role": "user", "content": "\n\n".join(parts)}]}
    response = await client.post("/v1/chat/completions", json=body)
    return response.raise_for_status().json()["choices"][0]["message"]["content"]


async def council(client, brief):
    reviews = await asyncio.gather(*(ask(client, seat, brief) for seat in SEATS))
    ballots = await asyncio.gather(*(ask(client, seat, brief, *reviews) for seat in SEATS))
    return await ask(client, CHAIR, brief, *reviews, *ballots)


async def main(url, path):
    async with connect(url) as client:
        print(await council(client, Path(path).read_text()))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
