"""The process behind `--detach`: `python -m council.clients.api.background RUN`."""

import sys
from contextlib import suppress

from council.clients.api.council import Council
from council.clients.hosting.process import run_to_end
from council.schemas.errors import CouncilError


async def _see_through(run_id: str) -> None:
    async with Council(notify=lambda line: print(line, file=sys.stderr)) as council:
        await (await council.attach(run_id)).result()
        log = council.session.host_file(run_id, ".log")
    with suppress(FileNotFoundError):
        if not log.stat().st_size:
            log.unlink()


if __name__ == "__main__":
    try:
        run_to_end(_see_through(sys.argv[1]))
    except CouncilError as error:
        sys.exit(str(error))
