"""The pull request's commits, in a repository of our own that has no files checked out.

So the job's checkout does not matter, shallow or absent, and nothing in the head can be run,
imported, or read as configuration.
"""

import os
from base64 import b64encode
from pathlib import Path
from typing import Any

from council.clients.github.job import ActionJob
from council.inputs.git import ABSENT, Repository, git_failed, run_git
from council.inputs.sources import GitChange
from council.inputs.team import read_settings
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError


class Commits:
    def __init__(self, job: ActionJob, folder: Path) -> None:
        self._job, self._folder = job, folder
        self._base, self._head = job.pull.base.sha, job.pull.head.sha
        # Variables that point git at another repository go. Those for TLS and proxies stay.
        self._env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(("GIT_SSL", "GIT_PROXY"))
        }

    def fetch(self) -> None:
        """With their whole history: in a shallow one, git can find the wrong merge base."""
        result = run_git("init", "--quiet", "--template=", folder=self._folder, env=self._env)
        if result.returncode:
            raise git_failed(result)
        login = b64encode(f"x-access-token:{self._job.token}".encode()).decode()
        # Through the environment, so that the token is in no file and no list of processes.
        env = self._env | {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": "300",
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{self._job.server_url}/.extraheader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
        }
        result = run_git(
            *("-c", "credential.helper=", "-c", "maintenance.auto=false", "fetch", "--quiet"),
            *("--no-tags", "--no-recurse-submodules", "--", self._job.home, self._base, self._head),
            folder=self._folder,
            env=env,
        )
        if result.returncode:
            said = one_line(result.stderr.decode(errors="replace"), 400)
            raise CouncilError(
                "BAD_INPUT",
                f"The pull request's commits cannot be fetched: {said}",
                "Give the job `contents: read`, and run it again.",
            )

    @property
    def change(self) -> GitChange:
        return GitChange(base=self._base, head=self._head, repo=self._folder)

    @property
    def merge_base(self) -> str:
        return Repository(self._folder).span(self.change).base

    def settings(self, path: str) -> dict[str, Any] | None:
        return read_settings(Repository(self._folder), self._base, path)

    def changed_files(self) -> frozenset[str]:
        """Those that the head still has, so that a line of theirs can be marked."""
        repository = Repository(self._folder)
        entries = repository.entries(repository.span(self.change))
        return frozenset(entry.new.path for entry in entries if entry.new.mode != ABSENT)
