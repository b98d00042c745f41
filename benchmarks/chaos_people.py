"""The people of the chaos benchmark, who do everything twice at once."""

import asyncio
from contextlib import suppress

from council.clients.hosting.driver import start_workflow
from council.schemas.errors import CouncilError
from council.store.database import StoreUnavailable

NOTE = "Be brief."
_PASSING = ("STORE_UNAVAILABLE", "ENGINE_UNAVAILABLE")


async def submit(council, order):
    """Leaves the run to the workers, as a client that has gone away would."""
    run = await council.start(order)
    council.session.drives.pop(run.id).cancel()
    await start_workflow(run.deployment, run.request)
    return run


async def answer_twice(people, run):
    """Sends the first draft back and approves the second."""
    for draft, answer in enumerate(("request-changes", "approve"), 1):

        async def give(council, draft=draft, answer=answer):
            try:
                await (await council.attach(run.id)).approve(answer, NOTE, draft=draft)
            except CouncilError as error:
                if error.code != "BAD_ARGS":  # which tells that the other was first
                    raise

        await _until(run, lambda state, draft=draft: state.end or len(state.requests) >= draft)
        await _at_once(people, give)


async def retry_twice(people, run):
    async def retry(council):
        return await council.retry(await council.attach(run.id))

    await _until(run, lambda state: state.end)
    return await _at_once(people, retry)


async def persist(act, *arguments):
    """Tries again for as long as the store or Temporal is away."""
    while True:
        try:
            return await act(*arguments)
        except CouncilError as error:
            if error.code not in _PASSING:
                raise
        await asyncio.sleep(1)


async def _at_once(people, act):
    return await asyncio.gather(*(persist(act, council) for council in people))


async def _until(run, condition):
    while True:
        with suppress(StoreUnavailable):
            if condition((await run.view()).state):
                return
        await asyncio.sleep(2)
