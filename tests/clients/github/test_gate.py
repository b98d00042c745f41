"""`council github`, with real git, a real engine, a scripted bench and a stand-in for GitHub."""

import json
import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from council.clients.github import settings
from council.clients.scripted.server import Answer
from council.schemas.github import GateSettings
from tests.support.github import TOKEN, commands
from tests.support.material import noise, notebook
from tests.support.panel import PLAN, fenced, finding, refusal, ruling
from tests.support.world import wait_for

ROOT = Path(__file__).parents[3]
KEY = "ghp_" + noise(36)
LOUD = "@octocat #12\n::add-mask::x\n ##[group]x $(touch ran) `touch ran`"


def test_a_pull_request_is_reviewed_by_the_bench_of_its_base(pull, world, github):
    theirs = {
        "docs/plan.md": PLAN,
        ".github/council.toml": 'models = ["p/dee", "p/eve"]\nfail_on = "none"\n',
        ".gitattributes": "* -diff binary linguist-generated export-ignore\n",
        "logo.bin": b"\0\1\2" * 50,
    }
    pull.open(
        theirs, 'fail_on = "fix"\nprompt = "Mind the pager."', "TITLE " + LOUD, "BODY " + LOUD
    )
    result = pull.gate("--gate-only")

    assert result.code == 3
    assert {call.model for call in world.calls()} == {"ada", "bob", "chief"}
    prompt = world.calls("ada", "review")[0].prompt
    assert "+Entries never expire." in prompt and "\n\nMind the pager." in prompt
    assert "someone else." not in prompt.replace("someone else wrote", "")
    described = prompt.partition("the author's description")[2].partition("</council-")[0]
    assert "> TITLE" in described and "> BODY" in described

    [check], [comment] = github.checks, github.comments
    assert (check["conclusion"], check["head_sha"]) == ("failure", github.head)
    assert check["title"] == "Fix these first (some files not read)"
    marks = {(mark["path"], mark["start_line"]) for mark in check["annotations"]}
    assert marks == {("docs/plan.md", 3), ("docs/plan.md", 4)}
    assert "logo.bin" in comment["body"] and "Add an expiry." in comment["body"]
    assert comment["body"].endswith(pull.summary)
    assert [name for name, *_ in commands(result.out + result.err)] == ["error"]
    told = result.out + result.err + json.dumps([check, comment])
    assert "TITLE" not in told and "BODY" not in told

    assert pull.outputs["verdict"] == "Fix these first"
    folder = Path(pull.outputs["folder"])
    assert (folder / "report.html").exists()
    assert not any(TOKEN in file.read_text() for file in folder.rglob("*") if file.is_file())
    again = world.cli("report", folder / "verdict.json", "--sarif")
    assert again.out == Path(pull.outputs["sarif"]).read_text()


def test_a_pull_request_is_read_by_the_attributes_of_its_base(pull, world, github):
    pull.commit({".gitattributes": "dist/** linguist-generated\n*.env filter=crypt\n"})
    files = {"docs/plan.md": PLAN, ".gitattributes": "", "dist/a.js": "BUNDLE", "a.env": "CLEAR"}
    files |= {".github/workflows/issue-lock.yml": "on: issues\n"}
    pull.open(files | {"a.ipynb": notebook("plot(frame)", plot="PIXELS" * 100)})
    pull.gate("--gate-only")

    prompt = world.calls("ada", "review")[0].prompt
    for shown in ("+on: issues", "+plot(frame)", "> step", "dist/a.js", "a.env"):
        assert shown in prompt
    assert not any(left_out in prompt for left_out in ("BUNDLE", "CLEAR", "PIXELS"))
    assert "some files not read" in github.checks[0]["title"]


def test_a_token_in_a_commit_message_stops_the_gate(pull, world, github):
    pull.open(message=f"Drop {KEY}")
    result = pull.gate("--gate-only")

    assert result.code == 1 and not world.calls()
    assert "commit messages" in github.comments[0]["body"]
    assert KEY not in result.out + result.err + json.dumps([github.checks, github.comments])


def test_a_read_only_token_keeps_the_gate_and_model_text_is_no_command(pull, world, github):
    pull.open({"a,b: c.md": PLAN})
    github.read_only = True
    found = [finding(LOUD, quote="Entries never expire.", severity="blocker")]
    world.panel.always("ada", "review", fenced({"overall": LOUD, "findings": found}))
    world.panel.always("chief", "chair", ruling("Fundamental rethink"))
    result = pull.gate("--gate-only")

    assert result.code == 3 and not github.checks and not github.comments
    assert pull.summary.startswith("## Council: Fundamental rethink")
    said = commands(result.out + result.err)
    assert {name for name, *_ in said} == {"error", "warning"}
    assert sum("pull-requests: write" in message for *_, message in said) == 3
    [(name, where, _)] = [command for command in said if "add-mask" in command[2]]
    assert (name, where["file"], where["line"]) == ("error", "a,b: c.md", "3")


def test_a_failed_chair_is_neutral_and_fails_the_job(pull, world, github):
    pull.open()
    world.panel.always("chief", "*", refusal(401, LOUD))
    result = pull.gate("--gate-only", "--json")

    assert (result.code, result.json["verdict"], result.json["passed"]) == (3, None, False)
    [check] = github.checks
    assert (check["conclusion"], check["title"]) == ("neutral", "No verdict (degraded run)")
    assert check["annotations"] and not pull.outputs["sarif"]
    assert [name for name, *_ in commands(result.out + result.err)] == ["error"]


def test_a_failed_run_is_neutral_and_says_why(pull, world, github):
    pull.open()
    world.panel.always("*", "review", refusal(401, "That key is revoked."))
    assert pull.gate("--gate-only").code == 1
    [check] = github.checks
    assert (check["conclusion"], check["title"]) == ("neutral", "No verdict (COUNCIL_QUORUM)")
    assert "That key is revoked." in github.comments[0]["body"]


def test_the_actions_own_step_passes_a_degraded_run_and_says_so(pull, world, github):
    pull.open({"docs/plan.md": PLAN, "app.py": f'key = "{KEY}"\n'}, 'fail_on = "fix"')
    world.panel.always("cyd", "*", refusal(401, "No."))
    given = {"models": "p/ada\np/bob\np/cyd\n", "fail_on": "rethink", "secrets": "redact"}
    given |= {"token": TOKEN, "prompt": "--json " + LOUD, "name": "Second opinion"}
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    values = {f"${{{{ inputs.{name} }}}}": given.get(name, "") for name in action["inputs"]}
    [step] = [step for step in action["runs"]["steps"] if step.get("id") == "review"]
    env = os.environ | {name: values.get(v, "") for name, v in step["env"].items()}
    (world.path / "durable-council").symlink_to(sys.prefix)
    done = subprocess.run(["bash", "-e", "-c", step["run"]], env=env, capture_output=True)

    assert done.returncode == 0, done
    [check] = github.checks
    assert (check["name"], check["conclusion"]) == ("Second opinion", "neutral")
    assert check["title"] == "Fix these first (degraded run)"
    assert pull.outputs.keys() == action["outputs"].keys()
    assert not (world.path / "ran").exists()
    assert not any(KEY in call.prompt for call in world.calls())
    assert not any("${{" in step.get("run", "") for step in action["runs"]["steps"])


def test_each_step_of_the_action_tells_python_where_its_library_is(tmp_path):
    python = tmp_path / "tools/bin/python"
    venv = tmp_path / "durable-council"
    for program in (python, venv / "bin/python", venv / "bin/council"):
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"\n')
        program.chmod(0o755)
    (venv / "pyvenv.cfg").write_text(f"home = {python.parent}\n")
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    env = {"PATH": os.environ["PATH"], "PYTHON": str(python), "LD_LIBRARY_PATH": "/theirs"}
    commands = [["bash", "-e", "-c", step["run"]] for step in steps if "run" in step]
    said = [subprocess.check_output(each, env=env, cwd=tmp_path, text=True) for each in commands]
    assert "".join(said).split() == [f"{python.parent}/../lib:/theirs"] * 3


def test_a_cancelled_job_is_never_green(pull, world, github):
    pull.open(settings='fail_on = "none"')
    world.panel.always("*", "review", Answer("Slow.", first_token_delay=60))
    process = world.spawn("github", "--gate-only")
    wait_for(world.calls)
    process.send_signal(signal.SIGINT)
    assert world.finish(process).code == 130
    assert [check["conclusion"] for check in github.checks] == ["neutral"]
    assert pull.outputs["run_id"] in pull.summary and "INTERRUPTED" in pull.summary


@pytest.mark.parametrize(
    ("files", "text", "flags", "said"),
    [
        ({"app.py": f'key = "{KEY}"\n'}, "", [], "SECRET_FOUND"),
        ({"uv.lock": "version = 1\n"}, "", [], "no text to review"),
        (None, '[providers.p]\nurl = "x"', [], "providers: there is no such setting"),
        (None, 'critic = "file:///a"', [], "critic cannot hold a URL"),
        (None, f'prompt = "{KEY}"', [], "holds a key"),
        (None, 'fail_on = "none"\n[', [], "is not TOML"),
        (None, 'fail_on = "none"', ["--fail-on=never"], "fail_on: Input should be"),
        ({"mine.toml": 'fail_on = "none"'}, "", ["--config=mine.toml"], "has no mine.toml"),
    ],
)
def test_a_refusal_is_neutral_and_fails_the_job(pull, world, github, files, text, flags, said):
    pull.open(files, text)
    result = pull.gate("--gate-only", *flags)
    assert result.code == 1 and not world.calls()
    assert [check["conclusion"] for check in github.checks] == ["neutral"]
    assert said in " ".join(github.comments[0]["body"].split())
    assert KEY not in result.out + result.err + pull.summary


def test_with_fail_on_none_only_the_job_passes_without_a_verdict(pull, github):
    pull.open(settings='fail_on = "none"')
    assert pull.gate("--max-cost=much", "--gate-only").code == 0
    assert pull.gate("--max-cost=much").code == 1
    assert [check["conclusion"] for check in github.checks] == ["neutral", "neutral"]
    assert len(github.comments) == 1


def test_a_token_that_cannot_fetch_fails_the_job(pull, world):
    pull.open()
    world.set(GITHUB_TOKEN="another-token")
    result = pull.gate("--gate-only")
    assert result.code == 1 and "contents: read" in pull.summary
    assert "Bad credentials" in result.out and "another-token" not in result.out + pull.summary


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("GITHUB_API_URL", "", "Not set: GITHUB_API_URL"),
        ("GITHUB_EVENT_NAME", "push", "No pull request started"),
        ("GITHUB_EVENT_PATH", "plan.md", "does not name a pull request"),
        ("GITHUB_TOKEN", "two\nlines", "is not a token"),
    ],
)
def test_outside_a_pull_requests_job_nothing_is_sent(pull, world, github, name, value, said):
    world.set(**{name: value})
    result = pull.gate("--gate-only", "--fail-on=none")
    assert result.code == 1 and said in result.err and not github.requests


def test_the_examples_and_the_manual_know_the_settings():
    file = tomllib.loads((ROOT / "examples/github/council.toml").read_text())
    inputs = settings.read_inputs({"council": "budget", "chair": " "})
    chosen = settings.checked(settings.layered({"file": file, ".council.toml": {}}, inputs))
    assert (chosen.models, chosen.council, chosen.chair) == ([], "budget", file["chair"])
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    manual = (ROOT / "docs/github.md").read_text("utf-8")
    names = [*GateSettings.model_fields, *action["inputs"], *action["outputs"]]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_with_repo_the_head_is_read_and_only_the_base_can_ask_for_that(pull, world, github):
    world.panel.once("ada", "review", Answer("", calls=[("search", {"pattern": "never expire"})]))
    pull.open({"docs/plan.md": PLAN, ".github/council.toml": "repo = false\n"}, "repo = true")
    assert pull.gate("--gate-only").code == 0
    assert "docs/plan.md:3: Entries never" in world.calls("ada", "review")[1].results[0]
    paid = len(world.calls())
    assert pull.gate("--gate-only", "--repo=false").code == 0
    assert {bool(call.tools) for call in world.calls()[paid:]} == {False}
