import json

import pytest

from council.clients.github import rest
from tests.support.github import TOKEN, GitHub
from tests.support.material import git, write
from tests.support.panel import PLAN

SETTINGS = 'models = ["p/ada", "p/bob"]\nchair = "p/chief"\n'


@pytest.fixture
def github(tmp_path, monkeypatch):
    with GitHub(tmp_path / "server") as github:
        monkeypatch.setattr(rest, "sleep", github.sleep)
        monkeypatch.setattr(rest, "time", github.now)
        yield github


class Pull:
    """A pull request on the stand-in, and a job that runs for it."""

    def __init__(self, world, github):
        self.world, self.github = world, github
        self.repo = github.root / "o" / "r"
        self.repo.mkdir(parents=True)
        git("-C", self.repo, "init", "-b", "main")
        world.set(
            GITHUB_EVENT_NAME="pull_request",
            GITHUB_EVENT_PATH=world.path / "event.json",
            GITHUB_STEP_SUMMARY=world.path / "summary.md",
            GITHUB_OUTPUT=world.path / "outputs",
            GITHUB_REPOSITORY="o/r",
            GITHUB_RUN_ID="99",
            GITHUB_TOKEN=TOKEN,
            GITHUB_API_URL=f"{github.url}/api",
            GITHUB_SERVER_URL=github.url,
        )

    def commit(self, files, message="step"):
        write(files, self.repo)
        git("-C", self.repo, "add", "-A")
        git("-C", self.repo, "commit", "--allow-empty", "-m", message)
        return git("-C", self.repo, "rev-parse", "HEAD").strip()

    def open(self, files=None, settings="", title="Add a cache", body=None, message="step"):
        """The base moves on after the branch leaves it."""
        self.commit({".github/council.toml": SETTINGS + settings})
        git("-C", self.repo, "switch", "-c", "topic")
        self.github.head = self.commit(files or {"docs/plan.md": PLAN}, message)
        git("-C", self.repo, "switch", "main")
        base = self.commit({"later.txt": "Merged by someone else.\n"})
        pull = {"number": 7, "title": title, "body": body}
        pull |= {"base": {"sha": base}, "head": {"sha": self.github.head}}
        (self.world.path / "event.json").write_text(json.dumps({"pull_request": pull}))

    def push(self, files):
        git("-C", self.repo, "switch", "topic")
        self.github.head = self.commit(files)
        git("-C", self.repo, "switch", "main")
        event = json.loads((path := self.world.path / "event.json").read_text())
        event["pull_request"]["head"]["sha"] = self.github.head
        path.write_text(json.dumps(event))

    def gate(self, *flags):
        return self.world.cli("github", *flags)

    @property
    def summary(self):
        return (self.world.path / "summary.md").read_text("utf-8")

    @property
    def outputs(self):
        lines = (self.world.path / "outputs").read_text().splitlines()
        return dict(line.split("=", 1) for line in lines)


@pytest.fixture
def pull(world, github):
    return Pull(world, github)
