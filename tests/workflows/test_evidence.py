"""Citations from a seat's reply to the reports, and who gets a snapshot."""

import json

import pytest

from council import Council, GitChange, Review
from council.clients.scripted.server import Answer
from council.rules.text.hashing import text_hash
from tests.support.branch import findings
from tests.support.panel import claims, due, fenced, finding, refusal, ruling, usual
from tests.support.repository import CALLER, FILES, git, reading, shop
from tests.support.schemas import conforming
from tests.support.searxng import searxng
from tests.support.world import BENCH

RUN = ["run", "--diff", "--repo", *BENCH]
GUARD = "shop/prices.py:2: if item is None:"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
BROKEN = finding(
    "The basket still passes a currency.",
    location="shop/basket.py:5",
    quote="price_of(item, 'EUR')",
    evidence=[CALLER, "shop/basket.py:2: made up"],
)
FALSE = finding(
    "A missing item crashes.", quote="def price_of(item):", evidence=["shop/prices.py:1"]
)


@pytest.fixture(autouse=True)
def repository(world):
    shop(world.path, **{"shop/keys.py": f"KEY = '{TOKEN}'\n"})


def judged(request):
    votes = [
        {"id": i, "verdict": "dispute", "reason": "It is guarded.", "evidence": [GUARD]}
        if "crashes" in claims(request)[i]
        else {"id": i, "verdict": "agree", "evidence": "nowhere"}
        for i in due(request)
    ]
    return fenced(
        {**json.loads(usual(request).split("json")[1].strip("`\n")), "adjudications": votes}
    )


def council(world):
    world.panel.always("*", "review", fenced({"overall": "Fine.", "findings": []}))
    world.panel.always(
        "ada", "review", reading(then=lambda _: fenced({"findings": [FALSE, BROKEN]}))
    )
    world.panel.always("*", "judge", judged)


def test_citations_are_checked_shown_and_ordered_by(world):
    council(world)
    result = world.cli(*RUN, "--json")
    false, broken = conforming(result.file("verdict.json"))["findings"]
    assert (false["checkedEvidence"], broken["checkedEvidence"]) == ("refutes", "supports")
    assert broken["grounding"] == {
        "found": True,
        "file": "shop/basket.py",
        "line": 5,
        "endLine": 5,
        "outside": True,
    }
    judge, chair = world.calls("bob", "judge")[0].prompt, world.calls("chief")[0].prompt
    assert "checked at shop/basket.py:5:\n    5:     return sum(" in judge
    assert "NOT FOUND (those words are not in that file): shop/basket.py:2: made up" in judge
    assert chair.count("2:     if item is None:") == 1
    for name in ("report.md", "report.html"):
        report = result.file(name)
        assert report.rindex("The basket still") < report.rindex("A missing item")
        assert ("2:     if item is None:" in report, "evidence refutes" in report) == (True, True)
    sarif = json.loads(world.cli("report", result.folder / "verdict.json", "--sarif").out)
    place = sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("shop/basket.py", 5)


def test_debaters_read_and_cite(world):
    def defend(request):
        return fenced(
            {"responses": [{"id": due(request)[0], "action": "defend", "evidence": [CALLER]}]}
        )

    def hold_firm(request):
        return fenced({"revotes": [{"id": due(request)[0], "verdict": "dispute"}]})

    council(world)
    world.panel.always("ada", "defence", reading(then=defend))
    world.panel.always("*", "revote", reading(then=hold_firm))
    result = world.cli(*RUN, "--debate", "--json")
    assert "2:     if item is None:" in world.calls("ada", "defence")[0].prompt
    assert "Its evidence, checked at shop/basket.py:5" in world.calls("bob", "revote")[1].prompt
    assert result.file("verdict.json")["findings"][0]["checkedEvidence"] == "conflicts"


def test_without_the_flag_nothing_more_is_sent_or_asked_for(world):
    council(world)
    result = world.cli("run", "--diff", *BENCH, "--json")
    assert result.err.count("With --repo") == 1
    assert not any("tools" in c.body or "evidence" in json.dumps(c.schema) for c in world.calls())
    assert "citations" not in (result.folder / "verdict.json").read_text()
    assert world.sql("SELECT 1 FROM texts WHERE CAST(body AS TEXT) LIKE '%Row 1 of%'") == []


@pytest.mark.parametrize("flags", [[], ["--allow-secrets"]])
def test_a_token_in_the_tree_refuses_nothing_and_is_stored_nowhere(world, flags):
    world.panel.once("ada", "review", Answer("", calls=[("search", {"pattern": "KEY"})]))
    assert world.cli(*RUN, *flags).code == 0
    assert "[redacted GitHub token]" in world.calls("ada", "review")[-1].results[0]
    assert world.sql("SELECT 1 FROM texts WHERE CAST(body AS TEXT) LIKE ?", f"%{TOKEN}%") == []


def test_runs_share_files_and_removing_the_last_frees_them(world):
    def stored():
        return len(world.sql("SELECT 1 FROM texts WHERE CAST(body AS TEXT) LIKE 'Row 1 of%'"))

    ask = ["ask", "Why?", "--repo", "--model", "p/ada", "--json"]
    assert (world.cli(*ask, "--dry-run").code, stored()) == (0, 0)
    first, second = (world.cli(*ask).json["runId"] for _ in range(2))
    assert (world.cli("delete", first).code, stored()) == (0, 1)
    assert (world.cli("delete", second).code, stored()) == (0, 0)
    assert (world.cli(*ask).code, stored()) == (0, 1)


def test_the_config_and_a_pack_can_ask_for_it(world):
    def reads(*flags):
        assert world.cli("ask", "Why?", "--model", "p/ada", *flags).code == 0
        return bool(world.calls()[-1].tools)

    saved = ["pack", "save", "deep", "--kind", "ask", "--exclude", "{long,x}.txt", "--repo"]
    assert (world.cli(*saved, "shop").code, world.cli(*saved).code) == (1, 0)
    assert [reads(), reads("--pack", "deep", "--no-repo"), reads("--pack", "deep")] == [
        False,
        False,
        True,
    ]
    assert "excluded: long.txt" in world.cli("status").out
    assert world.cli("setup", "--repo", "yes", "--json").json["repo"]
    assert [reads(), reads("--no-repo")] == [True, False]
    (world.path / ".git").rename(world.path / "was-git")
    assert [reads(), reads("--repo", "shop")] == [False, True]


@pytest.mark.parametrize(
    "flags", [["--repo", ""], ["--repo", "shopp"], ["--repo", "--no-repo"], ["--max-turns", 0]]
)
def test_bad_flags_send_nothing(world, flags):
    refused = world.cli("run", "plan.md", *BENCH, "--json", *flags)
    assert (refused.json["error"]["code"], world.calls()) == ("BAD_ARGS", [])


def test_an_excluded_file_is_in_neither_the_diff_nor_the_snapshot(world):
    (world.path / "shop/basket.py").write_text("price_of('hidden')\n")
    assert world.cli(*RUN, "--exclude", "basket.py").code == 0
    assert not any("hidden')" in call.prompt for call in world.calls())


async def test_the_api_reads_a_commit_and_not_the_work_tree(world):
    git(world.path, "commit", "-qam", "second")
    (world.path / "long.txt").write_text("Changed since.\n")
    world.panel.usual = reading()
    change = GitChange(base="HEAD~1..HEAD")
    async with Council() as api:
        order = Review(files=change, repo=True, models=["p/ada", "p/bob"], chair="p/chief")
        assert (await (await api.start(order)).result()).status == "complete"
    assert "1: Row 1 of" in world.calls("ada", "review")[1].results[0]


def test_a_tasks_seats_research_and_a_retry_searches_no_more(world):
    def researching(request):
        return (
            Answer("", calls=[("research", {"query": "cache expiry"})])
            if request.turn == 1
            else usual(request)
        )

    world.panel.always("*", "review", researching)
    world.panel.once("chief", "chair", refusal(401, "No."))
    with searxng() as web:
        config = world.home / "config.toml"
        config.write_text(f'searxng_url = "{web.url}"\n{config.read_text()}')
        assert world.review("--intent", "task", "--research").lost == ["chair-failed"]
        assert "<council-result>" in world.calls("ada", "review")[1].results[0]
        assert world.calls("ada", "judge")[0].tools == []
        paid = len(world.calls())
        assert world.cli("retry").code == 0
    assert (len(world.calls()), len(web.queries)) == (paid + 1, 3)


def test_a_finding_stands_in_the_file_that_it_names(world):
    removed_too = finding("Old form.", location="shop/other.py:2", quote="price_of(item, currency)")
    lacking = finding("No rate.", location="shop/basket.py", evidence=["shop/basket.py:4-5"])
    (world.path / "shop/other.py").write_text("x\ndef price_of(item, currency):\n")
    for step in ("add shop/other.py", "commit -qm other"):
        git(world.path, *step.split())
    world.panel.always("ada", "review", fenced({"findings": [removed_too, lacking]}))
    findings = world.cli(*RUN, "--json").file("verdict.json")["findings"]
    places = [
        (f["grounding"]["file"], f["grounding"]["line"]) for f in findings if "ada" in f["raiser"]
    ]
    assert places == [("shop/other.py", 2), ("shop/basket.py", 4)]


@pytest.mark.parametrize(
    "said",
    [
        {"quote": "def price_of(item):", "evidence": [CALLER]},
        {"quote": "price_of(item, 'EUR')", "location": "shop/basket.py:5"},
    ],
    ids=["cited", "quoted"],
)
def test_a_damaged_file_that_a_finding_needs_degrades_the_run_and_a_new_run_mends_it(world, said):
    reply = fenced({"findings": [finding("The basket breaks.", **said)]})

    def damaging(_):
        name = text_hash(FILES["shop/basket.py"])
        world.sql("UPDATE texts SET body = x'00ff00' WHERE hash = ?", name)
        return reply

    world.panel.once("ada", "review", damaging, reply)
    first, second = (world.cli("run", "--diff", "--repo", *BENCH, "--json") for _ in range(2))
    assert (first.code, first.lost, "The" in findings(first)) == (2, ["snapshot-damaged"], True)
    assert (second.code, findings(second)["The"]["grounding"]["found"]) == (0, True)


def test_failed_research_degrades_a_task_and_a_retry_pays_only_for_what_it_changes(world):
    def researching(request):
        if request.tools and request.turn < 2:
            return Answer("", calls=[("research", {"query": "cache expiry"})])
        return fenced({"overall": "Done.", "deliverable": "A plan.", "findings": []})

    world.panel.always("*", "review", researching)
    world.panel.always("*", "chair", ruling("Converged"))
    with searxng() as search:
        config = world.home / "config.toml"
        config.write_text(f'searxng_url = "{search.url}"\n{config.read_text()}')
        search.status = 500
        task = ["--prompt", "Plan it.", "--intent", "task", "--research"]
        failed, paid = world.cli("run", *task, *BENCH, "--json"), len(world.calls())
        assert (failed.code, failed.lost) == (2, ["search-failed"])
        assert (world.cli("retry", "--json").lost, len(world.calls())) == (["search-failed"], paid)
        search.status = 200
        assert world.cli("retry").code == 0
    assert [call.turn for call in world.calls()[paid:]] == [2, 2, 2]
