"""Reads the pull request's details from the Actions runner."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from council.schemas.errors import CouncilError

_EVENTS = ("pull_request", "pull_request_target")
_NEEDED = ("EVENT_NAME", "EVENT_PATH", "REPOSITORY", "API_URL", "SERVER_URL", "TOKEN")
_TRIGGER = f"Run it in a workflow `on:` {' or '.join(_EVENTS)}."


class Commit(BaseModel):
    sha: str = Field(pattern=r"^[0-9a-f]{40,64}$")


class PullRequest(BaseModel):
    """Branch names are not read: the author chooses them, and they move."""

    number: int = Field(gt=0)
    title: str = ""
    body: str | None = None
    base: Commit
    head: Commit


@dataclass(frozen=True)
class ActionJob:
    pull: PullRequest
    repository: str
    api_url: str
    server_url: str
    run_id: str
    token: str = field(repr=False)

    @classmethod
    def load(cls, env: Mapping[str, str]) -> Self:
        given = {name: env.get(f"GITHUB_{name}", "").strip() for name in (*_NEEDED, "RUN_ID")}
        if missing := [f"GITHUB_{name}" for name in _NEEDED if not given[name]]:
            raise CouncilError(
                "BAD_ARGS",
                f"This needs a GitHub Actions job. Not set: {', '.join(missing)}.",
                f"{_TRIGGER} To review a branch here, use `council run --diff main`.",
            )
        if given["EVENT_NAME"] not in _EVENTS:
            raise CouncilError("BAD_ARGS", "No pull request started this job.", _TRIGGER)
        if not all("!" <= character <= "~" for character in given["TOKEN"]):
            raise CouncilError("BAD_ARGS", "GITHUB_TOKEN is not a token.", "Check its secret.")
        try:
            event = json.loads(Path(given["EVENT_PATH"]).read_bytes())
            pull = PullRequest.model_validate(event["pull_request"])
        except (OSError, ValueError, LookupError, TypeError):
            message = "GITHUB_EVENT_PATH does not name a pull request's event."
            raise CouncilError("BAD_INPUT", message, _TRIGGER) from None
        api, server = given["API_URL"].rstrip("/"), given["SERVER_URL"].rstrip("/")
        return cls(pull, given["REPOSITORY"], api, server, given["RUN_ID"], given["TOKEN"])

    @property
    def home(self) -> str:
        return f"{self.server_url}/{self.repository}"

    @property
    def page(self) -> str:
        """Where the summary and the run folder are."""
        return f"{self.home}/actions" + (f"/runs/{self.run_id}" if self.run_id else "")
