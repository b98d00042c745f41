"""GitHub's REST API, at the pace that its documentation asks for."""

from collections.abc import Iterator
from contextlib import suppress
from time import sleep, time
from typing import Any

import httpx

from council.clients.github.job import ActionJob
from council.rules.text.printable import one_line

ATTEMPTS = 4
_PATIENCE_SECONDS = 300
"""All the waiting that one job does for rate limits."""
_ACTIONS_BOT = "github-actions[bot]"


class Undelivered(Exception):
    """GitHub did not take a request. The gate does not depend on it."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Unsure(Undelivered):
    """The request may have taken effect all the same."""


class Rest:
    def __init__(self, job: ActionJob) -> None:
        self.job = job
        self._waited = 0.0
        self._has_written = False
        self._login = ""
        self._limited: Undelivered | None = None
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {job.token}",
            "User-Agent": "durable-council",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self._http = httpx.Client(headers=headers, timeout=30)

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, body: Any = None, *, repeatable: bool = True) -> Any:
        """`path` is under the repository."""
        return self._send(method, self._url(path), body, repeatable).json()

    def pages(self, path: str) -> Iterator[Any]:
        url: str | None = f"{self._url(path)}?per_page=100"
        while url:
            if not url.startswith(f"{self.job.api_url}/"):  # the token goes nowhere else
                raise Undelivered("The next page is not at GITHUB_API_URL.")
            response = self._send("GET", url)
            yield from response.json()
            url = response.links.get("next", {}).get("url")

    def is_at_head(self) -> bool:
        """Whether the job's commit is still the pull request's latest."""
        pull = self.job.pull
        return bool(self.call("GET", f"pulls/{pull.number}")["head"]["sha"] == pull.head.sha)

    def login(self) -> str:
        """Whose token this is. REST's /user refuses the tokens of apps, and so of workflows."""
        if not self._login:
            self._login = _ACTIONS_BOT
            with suppress(Undelivered, LookupError, TypeError):
                self._login = str(self.graphql("{viewer{login}}")["viewer"]["login"])
        return self._login

    def graphql(self, query: str, **variables: object) -> Any:
        """The answer's data, or None if the token may not do that."""
        url = f"{self.job.api_url.removesuffix('/v3')}/graphql"
        answer = self._send("POST", url, {"query": query, "variables": variables}).json()
        if not (errors := answer.get("errors")):
            return answer["data"]
        if errors[0].get("type") == "FORBIDDEN":
            return None
        raise Undelivered(f"GitHub answered: {one_line(str(errors[0].get('message')), 200)}")

    def _url(self, path: str) -> str:
        return f"{self.job.api_url}/repos/{self.job.repository}/{path}"

    def _send(
        self, method: str, url: str, body: Any = None, repeatable: bool = True
    ) -> httpx.Response:
        if self._limited:  # asking on while limited can get an integration banned
            raise self._limited
        if method != "GET":
            if self._has_written:
                sleep(1)
            self._has_written = True
        attempt = 0
        while True:
            attempt += 1
            try:
                response = self._once(method, url, body)
            except Unsure:
                if not repeatable or attempt >= ATTEMPTS:
                    raise
                sleep(2 ** (attempt - 1))
                continue
            if response.is_success:
                return response
            if (wait := _rate_limit(response, attempt)) is None:
                raise Undelivered(self._said(response), response.status_code)
            self._waited += wait
            if attempt >= ATTEMPTS or self._waited > _PATIENCE_SECONDS:
                self._limited = Undelivered(f"GitHub's rate limit holds for {wait:.0f} s more.")
                raise self._limited
            sleep(wait)

    def _once(self, method: str, url: str, body: Any) -> httpx.Response:
        try:
            response = self._http.request(method, url, json=body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unsure(f"GitHub cannot be reached ({type(error).__name__}).") from None
        if response.is_server_error:
            raise Unsure(self._said(response))
        return response

    def _said(self, response: httpx.Response) -> str:
        message = response.reason_phrase
        with suppress(ValueError, LookupError, TypeError):
            message = str(response.json()["message"])
        message = one_line(message.replace(self.job.token, "****"), 200).rstrip(".")
        said = f"GitHub answered {response.status_code}: {message}."
        if response.status_code in (403, 404):
            said += (
                " The job needs `checks: write` and `pull-requests: write`,"
                " which a fork does not get under `pull_request`."
            )
        return said


def is_by(user: dict[str, str] | None, login: str) -> bool:
    """GraphQL may name an app without REST's suffix. A deleted account has no user."""
    return user is not None and user["login"] in (login, f"{login}[bot]")


def _rate_limit(response: httpx.Response, attempt: int) -> float | None:
    """Seconds to wait, or None if this is another refusal."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return max(int(after), 1)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time(), 0) + 1
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return 60.0 * 2.0 ** (attempt - 1)
    return None
