"""Bad input gets one clear message with the next step, exit 1, and no spend."""

import pytest

from tests.support.branch import Branch, module
from tests.support.repository import git, shop
from tests.support.schemas import conforming
from tests.support.world import BENCH

TWO = ["--models", "p/ada,p/bob"]
CASES = [
    (["missing.md", *BENCH], "BAD_ARGS", "no file missing.md"),
    (BENCH, "BAD_ARGS", "nothing to put before"),
    (["plan.md", *BENCH, "--frobnicate"], "BAD_ARGS", "--frobnicate"),
    (["plan.md", "--models", "p/ada", "--chair", "p/chief"], "BAD_ARGS", "at least 2 seats"),
    (["plan.md", "--models", ",".join(["p/ada"] * 27), "--chair", "p/chief"], "BAD_ARGS", "26"),
    (["plan.md", *TWO, "--chair", "p/ada"], "BAD_ARGS", "also on the bench"),
    (["plan.md", *TWO, "--chair", "p/cheif"], "BAD_MODEL", "Did you mean p/chief"),
    (["plan.md", *TWO, "--chair", "openai/gpt-5"], "MISSING_KEY", "OPENAI_API_KEY"),
    (["plan.md", "--models", "p/a:b,p/a/b", "--chair", "p/chief"], "BAD_ARGS", "share a file"),
    (["plan.md", *BENCH, "--timeout", "0"], "BAD_ARGS", "--timeout"),
    (["plan.md", *BENCH, "--max-cost", "nan"], "BAD_ARGS", "--max-cost"),
    (["plan.md", *BENCH, "--max-cost", "lots"], "BAD_ARGS", "--max-cost"),
    (["plan.md", *BENCH, "--quorum", "4"], "BAD_ARGS", "only 3 seats"),
    (["plan.md", *BENCH, "--grace", "4"], "BAD_ARGS", "--quorum"),
    (["plan.md", *BENCH, "--fallback", "p/eve=p/spare"], "BAD_ARGS", "has no seat"),
    (["plan.md", *BENCH, "--critic", "p/eve"], "BAD_ARGS", "holds 0 seats"),
    (["plan.md", *BENCH, "--critic", "p/ada", "--lenses", "a,b,c"], "BAD_ARGS", "exclude"),
    (["plan.md", *BENCH, "--lenses", "a,b"], "BAD_ARGS", "3 seats"),
    (["plan.md", *BENCH, "--intent", "task", "--fail-on", "fix"], "BAD_ARGS", "--fail-on"),
    (["plan.md", *BENCH, "--intent", "task", "--extra-review", "plan.md"], "BAD_ARGS", "task"),
    (["plan.md", *BENCH, "--extra-review", "bad.md"], "BAD_INPUT", "findings[0].severity"),
    (["plan.md", *BENCH, "--extra-review", "mine"], "BAD_ARGS", "is 2 files"),
    (["plan.md", *BENCH, "--out-dir", "plan.md/out"], "CANNOT_WRITE", "--out-dir"),
    (["plan.md", *BENCH, "--out-dir", "mine"], "BAD_ARGS", "would overwrite"),
    (["empty.md", *BENCH], "BAD_INPUT", "is empty"),
]


@pytest.mark.parametrize(("arguments", "code", "words"), CASES, ids=[case[2] for case in CASES])
def test_run_refuses(world, arguments, code, words):
    (world.path / "empty.md").write_text(" \n")
    (world.path / "bad.md").write_text('{"overall": "x", "findings": [{"severity": "critical"}]}')
    (world.path / "mine").mkdir()
    (world.path / "mine" / "report.md").write_text("my own")
    (world.path / "mine" / "notes.md").write_text("mine too")
    plain, document = world.cli("run", *arguments), world.cli("run", *arguments, "--json")
    assert (plain.code, plain.out, len(plain.err.splitlines())) == (1, "", 2)
    assert words in plain.err
    assert (document.code, conforming(document.json)["error"]["code"]) == (1, code)
    assert not world.calls() and not list(world.path.glob("council-*"))


def test_material_that_cannot_fit_a_known_context_is_refused(world):
    world.provide(context=2000)
    (world.path / "plan.md").write_text("word " * 5000)
    assert "takes 2,000" in world.review().json["error"]["message"]


def test_a_folder_that_holds_another_run_is_refused(world):
    first = world.review("--out-dir", "out")
    assert first.json["runId"] in world.review("--out-dir", "out").json["error"]["message"]
    assert len(world.calls()) == 7


@pytest.mark.parametrize(
    "command", ["status", "watch", "read", "resume", "abort", "rebuild", "retry"]
)
def test_an_unknown_run_is_named(world, command):
    result = world.cli(command, "%")
    assert (result.code, "no run '%'" in result.err) == (1, True)


def test_an_unknown_command_is_not_exit_2(world):
    result = world.cli("rnu")
    assert (result.code, 'Did you mean "run"' in result.err) == (1, True)


@pytest.mark.parametrize("url", ["mysql://host/db", "not a url", "sqlite:///plan.md"])
def test_a_store_that_cannot_be_used_is_explained(world, url):
    world.set(COUNCIL_STORE_URL=url)
    assert world.cli("list", "--json").json["error"]["code"] in ("BAD_CONFIG", "STORE_UNAVAILABLE")


@pytest.mark.parametrize("damaged", ["index", "config"])
def test_a_repository_that_git_cannot_read_is_refused_before_any_call(world, damaged):
    shop(world.path)
    (world.path / ".git" / damaged).write_text("[[[ junk\n" * 20)
    error = world.cli("run", "--diff", *BENCH, "--json").json["error"]
    assert (error["code"], world.calls()) == ("BAD_INPUT", [])
    assert error["message"].startswith("git failed") and damaged in error["message"]


def test_a_change_whose_objects_the_clone_lacks_is_refused_and_not_passed(
    world, tmp_path_factory, monkeypatch
):
    branch, clone = Branch(world, {"a.py": module("a")}), tmp_path_factory.mktemp("clone")
    branch.commit({"a.py": module("a", line3="x = BUG"), "new.py": "n = 1\n"})
    branch.git("config", "uploadpack.allowFilter", "true")
    git(clone, "clone", "-q", "--filter=blob:none", f"file://{world.path}", ".")
    git(clone, "remote", "set-url", "origin", f"file://{clone}/nowhere")
    monkeypatch.chdir(clone)
    error = world.cli("run", "--diff", "origin/main", *BENCH, "--json").json["error"]
    assert ("clone lacks some files" in error["hint"], world.calls()) == (True, [])


def test_a_folder_whose_name_is_too_long_is_refused_before_any_call(world):
    error = world.review("--out-dir", "x" * 300).json["error"]
    assert (error["code"], world.calls()) == ("CANNOT_WRITE", [])
