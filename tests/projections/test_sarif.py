import json

import pytest

from council.clients.cli.main import run
from tests.support.tallies import counted, finding, ruled, vote


def at(file, line=3, **more):
    return {"found": True, "file": file, "line": line, **more}


@pytest.fixture
def sarif(tmp_path, capfd):
    def render(verdict):
        (tmp_path / "verdict.json").write_text(verdict.model_dump_json(), "utf-8")
        assert run(["report", str(tmp_path / "verdict.json"), "--sarif"]) == 0
        document = json.loads(capfd.readouterr().out)
        assert document["version"] == "2.1.0"
        return document["runs"][0]

    return render


def places(log):
    found = [result["locations"][0]["physicalLocation"] for result in log["results"]]
    return [(p["artifactLocation"]["uri"], *p["region"].values()) for p in found]


def test_each_standing_finding_is_on_its_lines_at_its_level(sarif):
    found = [
        finding("A1", severity="blocker", grounding=at("src/a b#é.py", endLine=5)),
        finding("A2", severity="blocker", grounding=at("c:d.py")),
        finding("A3", grounding=at("/srv/plan.md", endLine=1)),
        finding("A4", severity="odd", grounding=at("C:/plan.md")),
        finding("A5", grounding=at("denied.py")),
        finding("A6", grounding=at("withdrawn.py"), debate={"action": "withdrawn"}),
    ]
    votes = [vote("A2", "b", "dispute"), vote("A2", "c", "dispute")]
    log = sarif(ruled(counted(found, votes), [{"id": "A5", "decision": "denied"}]))
    assert places(log) == [
        ("src/a%20b%23%C3%A9.py", 3, 5),
        ("c%3Ad.py", 3, 3),
        ("file:///srv/plan.md", 3, 3),
        ("file:///C:/plan.md", 3, 3),
    ]
    assert [result["level"] for result in log["results"]] == ["error", "note", "warning", "note"]
    rules = log["tool"]["driver"]["rules"]
    assert all(rules[result["ruleIndex"]]["id"] == result["ruleId"] for result in log["results"])


def test_duplicates_give_one_result_for_each_place(sarif):
    found = [finding(f"A{n}", grounding=at("a.py", line)) for n, line in enumerate([3, 3, 9], 1)]
    same = [{"id": id, "decision": "accepted", "duplicateOf": "A1"} for id in ("A2", "A3")]
    assert places(sarif(ruled(counted(found), same))) == [("a.py", 3, 3), ("a.py", 9, 9)]


@pytest.mark.parametrize(
    "grounding",
    [None, {"found": False}, at("a.py", 0), at("stdin"), at("(context) x"), at("staged changes")],
)
def test_a_finding_on_no_file_is_kept_as_a_notification(sarif, grounding):
    log = sarif(ruled(counted([finding("A1", claim="Vague.", grounding=grounding)])))
    assert log["results"] == []
    assert "Vague." in log["invocations"][0]["toolExecutionNotifications"][-1]["message"]["text"]


def test_a_models_text_is_no_link_and_no_placeholder(sarif):
    log = sarif(ruled(counted([finding("A1", claim="\\[a](1) {0}\x1b", grounding=at("a.py"))])))
    assert log["results"][0]["message"]["text"].startswith("\\\\\\[a\\](1) {{0}}\ufffd")


def test_a_run_that_lost_something_is_not_successful(sarif):
    loss = {"kind": "degrade", "channel": "c", "what": "A seat died.", "why": "401", "effect": ""}
    [whole] = sarif(ruled(counted(), status="complete"))["invocations"]
    [failed] = sarif(ruled(counted(), status="failed"))["invocations"]
    [lost] = sarif(ruled(counted(), status="degraded", degrades=[loss]))["invocations"]
    assert [x["executionSuccessful"] for x in (whole, failed, lost)] == [True, False, False]
    assert lost["toolExecutionNotifications"][0]["message"]["text"] == "Degraded: A seat died. 401"


def test_two_formats_are_refused(capfd):
    assert run(["report", "verdict.json", "--html", "--sarif"]) == 1
    assert "--html and --sarif exclude each other" in capfd.readouterr().err
