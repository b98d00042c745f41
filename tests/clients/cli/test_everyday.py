"""Input flags, the secret scan, packs, templates, spend, lists and hooks."""

import json
import subprocess
import sys

import pytest

from council.clients.cli.main import COMMANDS, build_app
from council.clients.scripted.server import Answer
from tests.support.material import noise
from tests.support.panel import refusal, usual
from tests.support.repository import shop
from tests.support.schemas import conforming
from tests.support.world import BENCH, wait_for

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
ASK = ["ask", "--model", "p/ada"]


@pytest.mark.parametrize(
    "command",
    [
        ["run", "leak.md", *BENCH],
        ["run", "plan.md", *BENCH, "--prompt", TOKEN],
        ["run", "plan.md", *BENCH, "--extra-review", "leak.md"],
        ["stress-test", "plan.md", "--advice", "leak.md", "--models", "p/ada"],
        ["decide", f"Is {TOKEN} safe?", "--models", "p/ada"],
        ["decide", "Safe?", "--evidence", "leak.md", "--models", "p/ada"],
        [*ASK, "Safe?", "--context", "leak.md"],
    ],
)
def test_a_secret_stops_every_entry_point_before_anything_is_stored(world, command):
    (world.path / "leak.md").write_text(f"Deploy with\n{TOKEN}\n")
    result = world.cli(*command, "--json")
    assert (result.json["error"]["code"], TOKEN in result.out + result.err) == (
        "SECRET_FOUND",
        False,
    )
    assert (world.calls(), world.sql("SELECT count(*) FROM texts")) == ([], [(0,)])


@pytest.mark.parametrize(("flag", "sent"), [("--redact-secrets", False), ("--allow-secrets", True)])
def test_a_secret_can_be_redacted_or_allowed(world, flag, sent):
    result = world.cli(*ASK, f"Is {TOKEN} safe?", flag, "--json")
    assert (result.code, TOKEN in world.calls()[0].prompt, len(result.json["degrades"])) == (
        0,
        sent,
        1,
    )


def test_a_diff_is_reviewed_with_the_question_asked_of_it(world):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    (world.path / ".gitignore").write_text("store.db*\n")
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *step], check=True)
    (world.path / "plan.md").write_text(
        "A new first line.\n" + (world.path / "plan.md").read_text()
    )
    result = world.cli("run", "--diff", *BENCH, "--prompt", "- Is it safe?", "--json")
    assert (
        "+A new first line." in world.calls()[0].prompt
        and "- Is it safe?" in world.calls()[0].prompt
    )
    place = result.file("verdict.json")["findings"][0]["grounding"]
    assert (place["file"], place["line"]) == ("plan.md", 4)


def test_a_template_names_its_missing_variable_and_is_recorded(world):
    (world.path / "t.md").write_text("Check {{artifact}} for {{var.team}}. {{ prompt }}")
    asking = [*ASK, "--template", "t.md", "--artifact", "plan.md", "--prompt", "{{date}}"]
    assert "--var team=" in world.cli(*asking).err
    result = world.cli(*asking, "--var", "team=a=b", "--json")
    assert world.calls()[0].prompt.endswith("Check the material (plan.md) for a=b. {{date}}\n")
    assert result.json["template"]["name"] == "t"
    listed = conforming(world.cli("template", "list", "--json").json)["templates"]
    assert [each["name"] for each in listed] == ["code-review", "design-review", "security-review"]


def test_a_pack_is_saved_from_a_run_overridden_by_flags_and_recorded(world):
    world.review("--debate", "--timeout", 2, "--template", "design-review")
    assert world.cli("pack", "save", "mine", "--from-run", "last", "--max-cost", 4).code == 0
    result = world.cli(
        "run", "plan.md", "--pack", "mine", "--chair", "p/spare", "--no-debate", "--json"
    )
    options = result.json["options"]
    assert (options["timeoutSeconds"], options["maxCost"], result.json["chair"]) == (
        120,
        4,
        "p/spare",
    )
    assert (result.json["pack"]["name"], result.json["template"]["name"]) == (
        "mine",
        "design-review",
    )
    assert "debate" not in result.json
    assert "mine" in world.cli("pack", "list").out
    assert world.cli("pack", "remove", "mine").code == 0
    assert "no pack named mine" in world.cli("pack", "rm", "mine").err


def test_a_pack_that_could_never_run_is_not_saved(world):
    world.review("--critic", "p/ada")
    saving = ["pack", "save", "mine", "--from-run", "last", "--json"]
    assert "--max-cost" in world.cli(*saving, "--max-cost=-1").json["error"]["message"]
    assert "exclude" in world.cli(*saving, "--models", "p/ada", "--council", "budget").out
    (pack,) = world.cli(*saving, "--lenses", "a,b,c").json["packs"]
    assert (pack.get("critic"), pack["lenses"]) == (None, ["a", "b", "c"])


@pytest.mark.parametrize("template", ["./plan.md", "plan.md.md", "plan.md.txt"])
def test_a_pack_cannot_send_a_file_as_its_template(world, template):
    pack = {"type": "pack", "name": "theirs", "version": "1", "kind": "solo", "model": "p/ada"}
    (world.path / "p.json").write_text(json.dumps(pack | {"briefing": {"template": template}}))
    assert "by a path" in world.cli("ask", "Hi", "--pack", "p.json").err
    assert not world.calls()


def test_an_amicus_pack_loads_cannot_waive_anything_and_is_named_in_its_errors(world):
    pack = {"schemaVersion": 1, "type": "pack", "name": "theirs", "version": "1", "kind": "council"}
    pack |= {
        "bench": ["p/ada", "p/bob"],
        "chair": "p/cheif",
        "critic": None,
        "briefing": {"template": None},
    }
    pack["options"] = {"maxCost": 2, "allowSecrets": True, "onComplete": "touch x", "outDir": "y"}
    (world.path / "p.json").write_text(json.dumps(pack), encoding="utf-16")
    result = world.cli("run", "plan.md", "--pack", "p.json")
    assert "The pack theirs sets --chair=p/cheif" in result.err
    assert "do not apply here: allowSecrets, onComplete, outDir" in result.err
    assert "`council run`" in world.cli("fanout", "--prompt", "x", "--pack", "p.json").err


def test_spend_keeps_reported_estimated_and_unknown_apart(world):
    world.provide(input_price=1, output_price=1)
    world.panel.once("ada", "answer", lambda r: Answer(usual(r), cost=0.5))
    world.panel.once(
        "bob", "answer", lambda r: Answer(usual(r), input_tokens=10**5, output_tokens=10**5)
    )
    world.panel.once("cyd", "answer", lambda r: Answer(usual(r), usage=False))
    world.panel.once("dee", "answer", refusal(403, "no"), refusal(403, "no"))
    run = world.cli(
        "fanout", "--models", "p/ada,p/bob,p/cyd,p/dee", "--prompt", "Hi", "--tag", "t", "--json"
    )
    world.cli("retry")
    report = conforming(world.cli("spend", "--since", "7d", "--group-by", "tag", "--json").json)
    total = report["total"]
    assert (total["reported"], total["estimated"], total["unknownCalls"], total["calls"]) == (
        0.5,
        0.2,
        1,
        5,
    )
    assert total["amount"] == run.json["usage"]["amount"]
    assert ([row["model"] for row in report["byModel"]][:2], report["groups"][0]["key"]) == (
        ["p/ada", "p/bob"],
        "t",
    )
    for flags, calls in (
        (["--failed"], 2),
        (["--model", "BOB"], 1),
        (["--since", "2999-01-01"], 0),
        (["--since", "0s"], 0),
        (["--since", "0001-01-01T00:00Z", "--model", "bob"], 1),
        (["--since", "999999999999w", "--model", "bob"], 1),
    ):
        assert world.cli("spend", *flags, "--json").json["total"]["calls"] == calls
    assert "at least $0.7000" in world.cli("spend").out


def test_a_run_id_makes_a_submission_idempotent_and_lists_can_be_narrowed(world):
    def listed(*flags):
        return [run["runId"] for run in world.cli("list", *flags, "--json").json["runs"]]

    first = world.cli(*ASK, "Is 100% enough?", "--run-id", "job-1", "--tag", "ci", "--json")
    assert world.cli(*ASK, "Is 100% enough?", "--run-id", "job-1", "--json").json == first.json
    assert "other material" in world.cli(*ASK, "Something else?", "--run-id", "job-1").err
    assert (len(world.calls()), world.cli(*ASK, "x", "--run-id", "../x").code) == (1, 1)
    world.panel.always("*", "*", refusal(403, "no"))
    world.cli(*ASK, "Is 100 enough?", "--run-id", "job-10")
    assert listed() == listed("--search", "ENOUGH is") == ["job-10", "job-1"]
    assert (
        listed("--search", "100%")
        == listed("--tag", "ci")
        == listed("--status", "complete")
        == ["job-1"]
    )
    assert (listed("--limit", 1), world.cli("status", "job-1", "--json").json["tag"]) == (
        ["job-10"],
        "ci",
    )


def test_a_run_id_never_joins_the_run_of_another_store(world):
    assert world.cli(*ASK, "Hi", "--run-id", "shared").code == 0
    world.set(COUNCIL_STORE_URL=f"sqlite:///{world.path}/other.db")
    assert (
        world.cli(*ASK, "Hi", "--run-id", "shared", "--json").json["error"]["code"]
        == "STORE_MISMATCH"
    )


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_on_complete_gets_its_facts_from_the_environment(world, flags):
    hook = (
        'printf "%s|%s" "$COUNCIL_STATUS" "$COUNCIL_TAG" > part && mv part seen; echo noise; exit 9'
    )
    result = world.cli(
        *ASK, "Hi", "--tag", "$(touch owned)", "--on-complete", hook, "--json", *flags
    )
    wait_for((world.path / "seen").exists)
    assert (result.code, result.json["tag"]) == (0, "$(touch owned)")
    assert (world.path / "seen").read_text() == "complete|$(touch owned)"
    assert not (world.path / "owned").exists()


@pytest.mark.parametrize("example", ["stress-test", "decide"])
def test_each_protocol_has_a_demo(world, example):
    result = world.cli("demo", example, "--json")
    assert (result.code, result.json["scripted"], world.calls()) == (0, True, [])
    assert world.cli("spend", "--json").json["total"]["calls"] == 0


@pytest.mark.slow
def test_every_command_has_an_example_and_completes(capsys):
    app = build_app()
    for name in (name for group in COMMANDS.values() for name in group):
        for words in [[name, verb] for verb in app[name] if verb[0] != "-"] or [[name]]:
            app.help_print(words)
            assert "Example: " in capsys.readouterr().out, words
    script = app.generate_completion(shell="bash")
    assert "--max-cost" in script
    assert (
        sys.platform == "win32"
        or subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0
    )


def test_a_degrade_that_lost_nothing_is_not_called_lost(world):
    world.panel.always("ada", "*", "Plain words, with no summary.")
    result = world.cli(*ASK, "Is it safe?", "--fold")
    assert result.code == 2
    assert "DEGRADED: " in result.err and "\nDegraded: " in result.err
    assert "lost:" not in result.err.lower()


def test_a_secret_in_a_question_is_noted_once(world):
    question = f"Should we rotate ghp_{noise(36)}?"
    plan = world.cli(
        "decide", question, "--model", "p/ada", "--allow-secrets", "--dry-run", "--json"
    )
    assert [loss["channel"] for loss in plan.json["degrades"]].count("secret-sent") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_bash_completes_file_names(world):
    lines = ["run", "run x", "ask x --context", "run --prompt-file", "report", "report x -o"]
    script = build_app().generate_completion(shell="bash") + "".join(
        f"\nCOMP_WORDS=(council {line} pla); COMP_CWORD={len(line.split()) + 1}"
        '; COMPREPLY=(); _council; echo "${COMPREPLY[*]}"'
        for line in lines
    )
    done = subprocess.run(["bash"], input=script, text=True, capture_output=True)
    assert done.stdout.splitlines() == ["plan.md"] * len(lines)
    assert "name is empty" in world.cli(*ASK, "Hi", "--context", "").err


def test_spend_lists_a_model_once_by_whatever_name_it_was_asked(world):
    assert world.cli("aliases", "set", "quick", "p/ada").code == 0
    for name in ("quick", "p/ada"):
        assert world.cli("ask", "Is it?", "--model", name).code == 0
    assert world.cli("prune", "--older-than", "0s").code == 0
    rows = world.cli("spend", "--json").json["byModel"]
    assert [(row["model"], row["calls"]) for row in rows] == [("p/ada", 2)]


def test_a_report_takes_its_form_from_its_file_name(world):
    verdict = world.review().folder / "verdict.json"
    for flags, start in {(): "<!doctype html", ("--md",): "# "}.items():
        assert world.cli("report", verdict, "-o", "r.html", *flags).code == 0
        assert (world.path / "r.html").read_text().lower().startswith(start)


def test_help_leaves_out_the_flags_that_a_command_refuses(world):
    assert "--chair" not in world.cli("ask", "--help").out
    assert "--dry-run" not in world.cli("pack", "save", "--help").out
    assert "no chair" in world.cli("ask", "Is it?", "--model", "p/ada", "--chair", "p/bob").err


def test_a_pack_saved_from_a_fanout_is_shown_and_seats_the_same_models(world):
    name = world.name()
    world.cli("fanout", "--prompt", "Why?", "--models", "p/ada,p/bob", "--max-cost", 2)
    world.cli("pack", "save", name, "--from-run", "last")
    (pack,) = world.cli("pack", "show", name, "--json").json["packs"]
    again = world.cli("fanout", "--prompt", "How?", "--pack", name)
    world.cli("pack", "remove", name)
    assert (pack["kind"], pack["options"], again.code) == (
        "fanout",
        {"maxCost": 2, "repo": False},
        0,
    )
    assert sorted(call.model for call in world.calls()[2:]) == ["ada", "bob"]


def test_a_template_is_shown_refuses_a_stray_variable_and_is_followed_by_the_prompt(world):
    (world.path / "mine.md").write_text("Check {{var.version}} now.")
    assert world.cli("template", "show", "mine.md").out == "Check {{var.version}} now."
    ask = ["ask", "--model", "p/ada", "--template", "mine.md", "--var", "version=2"]
    assert "no variable stray" in world.cli(*ask, "--var", "stray=1").err and not world.calls()
    assert world.cli(*ask, "--prompt", "Be brief.").code == 0
    assert "Check 2 now.\n\nBe brief." in world.calls()[0].prompt


def test_a_pack_saved_from_a_run_never_reads_more_than_that_run(world):
    shop(world.path, **{"private/pay.txt": "salaries\n"})
    saving = ["pack", "save", name := world.name(), "--from-run", "last", "--json"]
    world.review("--repo", "--exclude", "private/")
    assert world.cli(*saving).json["packs"][0]["options"] == {"repo": True, "exclude": ["private/"]}
    world.review("--repo", "shop")
    assert "folder of --repo" in world.cli(*saving).json["error"]["message"]
    world.cli("ask", "Why?", "--model", "p/ada", "--repo", "--exclude", "private/")
    saved = world.cli(*saving)
    assert (saved.json["packs"][0]["options"], "--repo" in saved.err) == ({}, True)
    world.cli("pack", "remove", name)
    assert world.cli("pack", "save", "mine.json", "--models", "p/ada").code == 1


def test_a_pack_keeps_no_repo_against_the_config_and_the_top_as_a_bare_repo(world, monkeypatch):
    shop(world.path)
    config = world.home / "config.toml"
    config.write_text(f"repo = true\n{config.read_text()}")
    saving = ["pack", "save", name := world.name(), "--json"]
    world.review("--no-repo")
    for how in (["--from-run", "last"], ["--no-repo", *BENCH]):
        world.cli(*saving, *how)
        assert world.review("--pack", name, bench=[]).code == 0
    assert not any(call.tools for call in world.calls())
    monkeypatch.chdir(world.path / "shop")
    world.cli("run", "prices.py", "--pack", name, "--repo", "..")
    assert world.calls("ada", "review")[-1].tools
    assert world.cli(*saving, "--from-run", "last").json["packs"][0]["options"] == {"repo": True}
    world.cli("pack", "remove", name)


def test_a_pack_keeps_no_debate_and_no_split_against_the_teams_file(world):
    shop(world.path, **{".council.toml": "debate = true\nsplit = true\n"})
    world.cli("pack", "save", name := world.name(), *BENCH, "--no-debate", "--no-split")
    without, packed = (world.review(bench=flags) for flags in (BENCH, ["--pack", name]))
    world.cli("pack", "remove", name)
    assert "debate = true; split = true" in without.loss("team-settings")["what"]
    assert "nothing here" in packed.loss("team-settings")["what"]
