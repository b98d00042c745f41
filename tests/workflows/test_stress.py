import re

import pytest

from council.clients.scripted.server import Answer
from tests.support.panel import lens_of, refusal, resolution, usual
from tests.support.schemas import conforming

SECTIONS = [
    *("Input status", "Convergence Zones", "Genuine Disagreements", "Collective Blind Spots"),
    *("Single Directional Recommendation", "Confidence", "Falsification", "Delta from the advice"),
]


def stress(world, *flags, advice="Use a cache. [CONFLICT] Some object.", models="p/ada"):
    (world.path / "advice.md").write_text(advice, "utf-8")
    return world.cli(
        "stress-test", "plan.md", "--advice", "advice.md", "--models", models, "--json", *flags
    )


def sections(result):
    return re.findall(r"^## (.*)", result.file("council-synthesis.md"), re.MULTILINE)


def losing(*lenses):
    return lambda request: refusal(403, "no") if lens_of(request) in lenses else usual(request)


def test_advice_that_nothing_questions_is_ratified_with_no_call(world):
    result = stress(world, advice="Use a cache.")
    assert (result.code, result.json["verdict"], world.calls()) == (0, "ratified", [])
    assert sections(result) == SECTIONS
    assert "nothing was tested" in result.file("council-synthesis.md")
    assert conforming(result.file("stress-test.json"))["synthesis"]["confidence"] == "E2"
    assert (stress(world, "--force", advice="Use a cache.").code, len(world.calls())) == (0, 11)


def test_a_convened_council_makes_eleven_calls_and_keeps_its_advisors_apart(world):
    result = stress(world, models="p/ada,p/bob")
    assert (result.code, result.json["verdict"], sections(result)) == (0, "refine", SECTIONS)
    assert [(p["name"], p["dispatched"]) for p in result.file("council-phase-trace.json")] == [
        *[("intake", 0), ("batch", 5), ("peer-review", 5), ("chairman", 1), ("output", 0)]
    ]
    assert sorted(r.model for r in world.calls(stage="advisor")) == ["ada"] * 3 + ["bob"] * 2
    names = {lens_of(request) for request in world.calls(stage="advisor")}
    for request in [*world.calls(stage="advisor"), *world.calls(stage="peer")]:
        assert {name for name in names if name in request.prompt} == {lens_of(request)}
    assert sorted(result.file("council-anon-map.json")) == [f"Advisor {x}" for x in "ABCDE"]
    assert "Advisor A is" in world.calls(stage="chairman")[0].prompt
    assert "Thin." in result.file("council-peer-outsider.md")
    assert len(conforming(result.file("stress-test.json"))["advisors"]) == 5
    before = result.file("report.html")
    assert (world.cli("rebuild").code, result.file("report.html")) == (0, before)


def test_a_lost_advisor_is_a_gap_and_fewer_than_three_end_the_run(world):
    world.panel.always("*", "advisor", losing("Outsider"))
    result = stress(world)
    assert (result.code, result.lost, len(world.calls())) == (2, ["dead-leg"], 10)
    assert "Gap: nothing was tested from the view of Outsider" in result.file(
        "council-synthesis.md"
    )
    world.panel.always("*", "advisor", losing("Outsider", "Executor", "Contrarian"))
    assert (stress(world).json["error"]["code"], len(world.calls())) == ("COUNCIL_QUORUM", 15)


def test_an_empty_chairman_is_asked_twice_and_one_call_mends_the_run(world):
    world.panel.once("ada", "chairman", Answer(""), Answer(""))
    result = stress(world)
    assert (result.code, result.json["error"]["code"], len(world.calls())) == (
        1,
        "CHAIR_FAILED",
        12,
    )
    assert not (result.folder / "council-synthesis.md").exists()
    assert (world.cli("retry").code, len(world.calls())) == (0, 13)


@pytest.mark.parametrize(
    ("cited", "level"),
    [("Entries never expire.", "E3"), ("I ran it.", "E2"), ("压力测试已经通过", "E3")],
)
def test_convergence_and_evidence_are_checked_in_code(world, cited, level):
    zones = [
        {"point": "Three", "lenses": ["contrarian", "outsider", "executor"]},
        {"point": "Padded", "lenses": ["contrarian", "contrarian", "nobody", "outsider"]},
    ]
    world.panel.once(
        "ada", "chairman", resolution(convergence=zones, confidence="E3", evidence=cited)
    )
    said = stress(world, advice="[CONFLICT] 压力测试已经通过。").file("stress-test.json")[
        "synthesis"
    ]
    assert ([z["point"] for z in said["convergence"]], said["confidence"]) == (["Three"], level)
    assert [zone["lenses"] for zone in said["minority"]] == [["contrarian", "outsider"]]


def test_users_can_supply_their_own_lenses(world):
    result = stress(world, "--lenses", "contrarian,Cost", "--lens", "Legal: look for liability")
    assert [seat["id"] for seat in result.json["seats"]] == ["contrarian", "cost", "legal"]
    assert sum("look for liability" in request.prompt for request in world.calls()) == 2
    assert "at least 3" in stress(world, "--lenses", "a,b").json["error"]["message"]
