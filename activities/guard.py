"""Wraps each activity with heartbeats, and turns its errors into Temporal failures."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from temporalio import activity
from temporalio.exceptions import ApplicationError

from council.rules.text.printable import one_line
from council.schemas.asks import Job
from council.schemas.errors import BUGS, CouncilError, describe_bug
from council.store.database import StoreUnavailable
from council.store.store import Store
from council.workflows.activity_calls import problem_error, try_again

log = logging.getLogger("council.activities")
_BEATS_PER_TIMEOUT = 3
_WARNING_SECONDS = 5


class Guard:
    def __init__(self, store: Store, mask: Callable[[str], str]) -> None:
        self._store = store
        self._mask = mask
        self._quiet_until = 0.0

    @asynccontextmanager
    async def __call__(self, job: Job, *, first: bool = False) -> AsyncIterator[None]:
        """After a run's `first` activity, a worker with the wrong store leaves it to others."""
        if job.store_id != self._store.id:
            mismatch = CouncilError(
                "STORE_MISMATCH",
                "The worker and the client use different stores.",
                "Give both the same COUNCIL_STORE_URL.",
            )
            if first:
                raise problem_error(mismatch.problem)
            raise try_again(str(mismatch), 1, stuck=True)
        beating = asyncio.create_task(_heartbeat())
        try:
            yield
        except ApplicationError:
            raise
        except asyncio.CancelledError:
            # A timeout or a shutdown is nobody's cancel, and the SDK would log it as a crash.
            if (why := activity.cancellation_details()) and not why.cancel_requested:
                raise try_again("its worker gave it up", 0.01) from None
            raise
        except StoreUnavailable as error:
            if time.monotonic() >= self._quiet_until:  # an outage fails every activity at once
                self._quiet_until = time.monotonic() + _WARNING_SECONDS
                log.warning("%s", error)
            raise try_again(str(error), 1, stuck=True) from None
        except CouncilError as error:
            raise problem_error(error.problem) from None
        except BUGS as error:
            # Retrying our own bug would look like a hang, so it ends the run and is shown.
            log.debug("%s failed", activity.info().activity_type, exc_info=True)
            raise problem_error(as_bug(error, self._mask).problem) from None
        finally:
            beating.cancel()


def as_bug(error: BaseException, mask: Callable[[str], str]) -> CouncilError:
    said = one_line(mask(str(error)).partition("\n")[0])
    return CouncilError.internal(describe_bug(error, said))


async def _heartbeat() -> None:
    while timeout := activity.info().heartbeat_timeout:
        await asyncio.sleep(timeout.total_seconds() / _BEATS_PER_TIMEOUT)
        activity.heartbeat()
