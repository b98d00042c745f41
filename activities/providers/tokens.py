"""Short-lived tokens: each is fetched once for all who wait, and again when it runs out."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

import httpx

from council.activities.providers import loose
from council.activities.providers.countdown import countdown
from council.activities.providers.masking import remember
from council.rules.text.printable import format_seconds
from council.schemas.errors import CouncilError

EARLY_SECONDS = 60.0
"""A token is replaced this long before it expires, since clocks differ."""
_FETCH_SECONDS = 60.0

Signer = Callable[[httpx.URL, dict[str, str], bytes | None], dict[str, str]]


@dataclass(frozen=True)
class Token:
    secret: str = field(repr=False)
    good_until: float
    """By the wall clock, which goes on while the machine sleeps."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    signer: Signer | None = field(default=None, repr=False)
    """If the secret signs requests, and is not sent itself."""


class SignInError(Exception):
    """Why there is no token, as the end of a sentence. It is not masked yet."""


class TokenSource:
    def __init__(self, fetch: Callable[[], Token], what: str, remedy: str, seconds: float) -> None:
        """`fetch` may block. `what` names it, at the start of a sentence."""
        self._fetch, self._what, self._seconds = fetch, what, seconds
        self.remedy = remedy
        self._token: Token | None = None
        self._task: asyncio.Task[Token] | None = None

    async def token(self, refused: Token | None = None) -> Token:
        """A token that replaced `refused` in the meantime will do. Errors are not masked yet."""
        if self._token is refused:
            self._token = None
        if self._token and time.time() < self._token.good_until:
            return self._token
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._renew())
            # Every caller may have left by the time it fails.
            self._task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(self._task)

    async def _renew(self) -> Token:
        outcome: Future[Token] = Future()
        outcome.set_running_or_notify_cancel()
        # Not the loop's own threads, for which the process would wait as it ends.
        threading.Thread(target=self._fetch_into, args=(outcome,), daemon=True).start()
        try:
            async with countdown(self._seconds + 1):  # a fetch that can stop itself goes first
                self._token = await asyncio.wrap_future(outcome)
        except TimeoutError:
            why = f"it gave no token within {format_seconds(self._seconds)}"
        except SignInError as error:
            why = str(error)
        except Exception as error:  # each library has its own, and lets those of others through
            why = f"{type(error).__name__}: {error}"
        else:
            return self._token
        raise CouncilError("MISSING_KEY", f"{self._what} failed: {why}", self.remedy)

    def _fetch_into(self, outcome: Future[Token]) -> None:
        try:
            token = self._fetch()
            remember(token.secret)
            outcome.set_result(token)
        except Exception as error:
            outcome.set_exception(error)


def fetch_seconds(env: Mapping[str, str]) -> float:
    return loose.number(env.get("COUNCIL_SIGN_IN_SECONDS", "").strip()) or _FETCH_SECONDS
