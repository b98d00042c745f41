"""The examples in the docs run as they are written."""

import re
import runpy
import shlex
import subprocess
import sys
import uuid
from importlib import import_module
from pathlib import Path

import httpx
import pytest
from temporalio.client import Client

from tests.support.panel import fenced
from tests.support.vendors import KEY, Vendors

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page):
    lines = [
        shlex.split(line, comments=True) for b in blocks(page, "sh") for line in b.splitlines()
    ]
    return [words[1:] for words in lines if words and words[0] in ("council", "scripts/council")]


@pytest.fixture
def reader(world):
    """Someone with an OpenRouter key."""
    with Vendors(world.panel) as vendors:
        vendors.openrouter |= dict.fromkeys(
            ["openai/gpt-5", "google/gemini-2.5-pro", "anthropic/claude-opus-5"],
            vendors.openrouter["openai/gpt-6-luna"],
        )
        vendors.serve(world)
        world.set(OPENROUTER_API_KEY=KEY)
        world.server = vendors
        yield world


def test_the_readme(reader):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    (reader.path / ".gitignore").write_text("store.db*\ncouncil-*\n")
    (reader.path / "design.md").write_text("Sessions live in the database.\n")
    for step in ("init -qb main", "add .", "commit -qm first", "checkout -qb work"):
        subprocess.run([*git, *step.split()], check=True)
    with (reader.path / "plan.md").open("a") as plan:
        plan.write("One more line.\n")
    *runs, last = commands("README.md")
    assert len(runs) > 4
    for words in runs:
        result = reader.cli(*words)
        assert result.code == 0, (words, result.err)
    assert last == ["ui"]
    ui = reader.spawn(*last, "--no-open", "--port", 0)
    address = re.search(r"http://\S+", ui.stdout.readline())[0]
    assert "Redis" in httpx.get(address, follow_redirects=True).text


@pytest.mark.quick
def test_the_python_api(reader, capfd):
    (reader.path / "example.py").write_text(blocks("docs/api.md", "python")[0])
    runpy.run_path("example.py")
    assert capfd.readouterr().out.endswith("run-terminal\ncomplete Fix these first []\n")


def test_the_plugin(reader):
    package = reader.path / "package"
    package.mkdir()
    (package / "council_naming.py").write_text(blocks("docs/extending.md", "python")[0])
    (package / "pyproject.toml").write_text(blocks("docs/extending.md", "toml")[0])
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "-q", "install", *offline]
    subprocess.run([*pip, "--target", reader.path / "site", package], check=True)
    reader.set(PYTHONPATH=reader.path / "site")
    reader.panel.usual = lambda _: fenced({"name": "Lethe", "reason": "It forgets."})
    (words,) = commands("docs/extending.md")
    result = reader.finish(reader.spawn(*words, "--json"))
    assert (result.code, result.file("result.json")["verdict"]) == (0, "Lethe"), result.err
    assert "at most 8 letters" in reader.calls()[0].prompt


async def test_the_child_workflow(reader, service, monkeypatch):
    reader.set(TEMPORAL_ADDRESS=service.address, COUNCIL_TASK_QUEUE=uuid.uuid4().hex)
    (reader.path / "documented.py").write_text(blocks("docs/temporal.md", "python")[0])
    monkeypatch.syspath_prepend(reader.path)
    example, client = import_module("documented"), await Client.connect(service.address)
    async with example.worker(client):
        said = await client.execute_workflow(
            example.CheckPlan.run, "plan.md", id=uuid.uuid4().hex, task_queue="plans"
        )
    assert said == "complete: Fix these first"


def test_every_link_leads_to_a_file():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
