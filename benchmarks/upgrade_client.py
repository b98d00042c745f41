"""A client of whichever release is on the path. It starts a run for each line that it reads.

It opens the store once, as a server that embeds the API would, and so outlives a migration.
"""

import asyncio
import json
import sys

import council
from benchmarks.chaos_provider import council_case


async def main():
    async with council.Council() as client:
        await client.runs()
        print(council.__file__, flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            name, number, is_gated = json.loads(line)
            run = await client.start(council_case(name, number, require_approval=is_gated).order)
            print(run.id, flush=True)


if __name__ == "__main__":
    asyncio.run(main())
