"""Documents, decisions and learning."""

import io
import json

import pytest

from tests.support.panel import ballot, review
from tests.support.schemas import conforming

INPUT = {
    "meta": {"runId": "r1", "models": ["x", "y", "z"], "somethingNew": 1},
    "findings": [
        {"id": "A1", "raiser": "x", "severity": "major", "claim": "Café"},
        {"id": "A2", "raiser": "x", "severity": "major", "claim": "Two"},
    ],
    "adjudications": [
        {"findingId": finding, "judge": judge, "verdict": verdict}
        for finding, votes in {"A1": ("dispute", "agree"), "A2": ("agree", "dispute")}.items()
        for judge, verdict in zip("yz", votes, strict=True)
    ],
}


def write(world, name, data, encoding="utf-8", newline="\n"):
    text = data if isinstance(data, str) else json.dumps(data, indent=1, ensure_ascii=False)
    (world.path / name).write_text(text, encoding=encoding, newline=newline)
    return name


def tallied(world):
    return write(
        world, "tally.json", world.cli("tally", write(world, "in.json", INPUT), "--json").out
    )


def stats(world):
    return conforming(world.cli("stats", "--json").json)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_how_a_file_was_saved_changes_nothing(world, encoding):
    clean = world.cli("tally", write(world, "a.json", INPUT), "--json")
    assert world.cli("tally", write(world, "b.json", INPUT, encoding, "\r\n"), "--json") == clean


def test_a_malformed_file_gets_the_path_of_the_bad_field(world):
    bad = INPUT | {"adjudications": [*INPUT["adjudications"], {"judge": "y"}]}
    assert "adjudications[4].findingId" in world.cli("tally", write(world, "a.json", bad)).err
    assert "line 2" in world.cli("tally", write(world, "a.json", '{\n"meta": ]')).err
    assert "its type is council-tally" in world.cli("report", tallied(world)).err


def test_a_vote_or_a_number_that_means_nothing_is_named(world):
    odd = INPUT | {"adjudications": [{"findingId": "A1", "judge": "y", "verdict": "Agree"}]}
    assert "1 vote of 'Agree'" in world.cli("tally", write(world, "a.json", odd)).err
    assert "NaN is not" in world.cli("tally", write(world, "a.json", '{"meta": NaN}')).err


def test_the_ledger_counts_a_run_once_and_says_where_rows_come_from(world):
    assert "council tally" in world.cli("stats").out
    world.cli("tally", write(world, "in.json", INPUT), "--no-ledger")
    assert stats(world)["models"] == []
    tallied(world), tallied(world)
    assert [row["runs"] for row in stats(world)["models"]] == [1, 1, 1]


def test_decisions_teach_weights_without_rankings_and_only_once(world):
    decisions = [{"id": "A1", "decision": "denied"}, {"id": "A2", "decision": "accepted"}]
    arguments = ("verdict", tallied(world), "--decisions", write(world, "d.json", decisions))
    assert (world.cli(*arguments).code, world.cli(*arguments).code) == (0, 0)
    assert stats(world)["weights"] == {"y": pytest.approx(1.098612), "z": 0}
    again = world.cli("tally", "in.json", "--json").json
    assert [(f["tier"], round(f["support"], 1)) for f in again["findings"]] == [
        ("Contested", -1.1),
        ("Contested", 1.1),
    ]
    assert "denied" in world.cli("report", "verdict.json").out
    assert world.cli("report", "verdict.json", "--html").out.startswith("<!")


def test_a_bad_decision_stores_none_of_them(world):
    decisions = [{"id": "A1", "decision": "denied"}, {"id": "Q7", "decision": "accepted"}]
    result = world.cli("verdict", tallied(world), "--decisions", write(world, "d.json", decisions))
    assert (result.code, "decisions[1].id" in result.err, stats(world)["weights"]) == (1, True, {})


@pytest.mark.parametrize(("run_id", "expected"), [("r1", "Ship it"), ("other", None)])
def test_only_the_same_runs_documents_are_trusted(world, run_id, expected):
    tally = tallied(world)
    earlier = world.cli("verdict", tally, "--json").json
    write(world, "verdict.json", earlier | {"runId": run_id, "overallVerdict": "Ship it"})
    write(world, "run.json", {"runId": run_id})
    write(world, "chair-output.md", "Good.\n\nVERDICT: Ship it\n")
    assert world.cli("verdict", tally, "--json").json["overallVerdict"] == expected
    assert (world.path / "verdict.other.json").exists() == (run_id == "other")
    (world.path / "verdict.json").unlink()
    assert world.cli("verdict", tally, "--json").json["overallVerdict"] == expected


def test_importing_a_ledger_skips_corrupt_lines_and_is_safe_to_repeat(world):
    rows = [
        {"runId": "a", "model": "x"},
        {"runId": "b", "model": "x"},
        {"model": "x"},
        {"model": "x"},
    ]
    ledger = write(world, "l.jsonl", "\n".join([*map(json.dumps, rows), "{broken"]))
    assert "Imported 4 runs; skipped 1 line" in world.cli("stats", "--import", ledger).err
    assert "Imported 0 runs" in world.cli("stats", "--import", ledger).err
    assert stats(world)["models"][0]["runs"] == 4


@pytest.mark.parametrize(("text", "code"), [(review("One."), 0), ("No block.", 2), (None, 1)])
def test_validate_exits_by_what_it_found(world, text, code):
    assert world.cli("validate", write(world, "r.md", text) if text else "gone.md").code == code


def test_triage_shows_in_the_documents_and_a_run_keeps_the_weights_it_used(world):
    world.panel.always("cyd", "judge", lambda request: ballot(request, lambda _: "dispute"))
    first = world.review()
    assert {f["decision"] for f in first.file("verdict.json")["findings"]} == {None}
    ids = [f["id"] for f in first.file("verdict.json")["findings"]]
    write(world, "d.json", [{"id": i, "decision": "accepted", "note": "Seen it."} for i in ids])
    assert "Recorded 6 decisions" in world.cli("triage", "--decisions", "d.json").out
    assert "Recorded 0 decisions" in world.cli("triage", "--decisions", "d.json").out
    assert "Seen it." in first.file("report.html")
    assert first.file("events.jsonl").count("finding-decided") == 6
    second = world.review()
    kept = second.file("tally.json")
    assert kept["weights"]["p/cyd"] == 0 < kept["weights"]["p/ada"]
    write(world, "d.json", [{"id": i, "decision": "denied"} for i in ids])
    world.cli("triage", first.json["runId"], "--decisions", "d.json")
    world.cli("tally", second.folder / "tally-input.json")
    world.cli("rebuild")
    assert second.file("tally.json") == kept
    assert [(row["runs"], row["precision"]) for row in stats(world)["models"]] == [(2, 0)] * 3


def test_triage_asks_a_person_and_keeps_each_answer(world, monkeypatch):
    run = world.review()
    assert "--decisions" in world.cli("triage").err
    keyboard = io.StringIO("a\nwhat\ndeny\nm\nOnly for reads\ns\nq\n")
    keyboard.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", keyboard)
    assert "Recorded 3 decisions; 3 findings undecided" in world.cli("triage").out
    decided = [(f["decision"], f.get("note")) for f in run.file("verdict.json")["findings"]]
    assert decided[:4] == [
        ("accepted", None),
        ("denied", None),
        ("modified", "Only for reads"),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("arguments", "instead"),
    [
        (["report", "last"], "last report.md"),
        (["report", "3f9a1c07be", "--html"], "3f9a1c07be report.html"),
        (["report", "last", "--sarif"], "last verdict.json | council report - --sarif"),
        (["tally", "last"], "last tally.json"),
        (["verdict", "job-1.2"], "job-1.2 verdict.json"),
    ],
)
def test_a_run_in_place_of_a_file_is_pointed_to_read(world, arguments, instead):
    result = world.cli(*arguments)
    assert (result.code, f"`council read {instead}`" in result.err) == (1, True)
    assert "council read" not in world.cli(arguments[0], "missing.json").err
