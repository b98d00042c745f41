"""What an agent is told of a verdict, and how it mends a run."""

import asyncio
import json

from tests.clients.mcp.test_server import ESCAPE, agent_of, configure
from tests.support.panel import ballot, claims, fenced, finding, refusal, review
from tests.support.world import wait_for
from tests.workflows.test_patience import DOWN
from tests.workflows.test_ruling import TWO, in_order


def reviewed(world, *flags):
    return world.finish(world.spawn("run", "plan.md", *TWO, "--json", *flags))


async def test_the_verdict_opens_with_the_gravest_and_carries_marks_notes_and_debate(world):
    def chair(request):
        ids = {claim: name for name, claim in claims(request).items()}
        merged = [{"id": ids["Lost too."], "duplicateOf": ids["Lost."]}]
        said = {"mustFix": [ids[c] for c in ("Lost.", "Lost too.", "Wrong.", "Slow.")]}
        return fenced(said | {"synthesis": "Hm.", "duplicates": merged, "verdict": "Ship it"})

    graded = {"Typo.": "nit", "Vague.": "minor", "Slow.": "minor", "Wrong.": "blocker"}
    found = [finding(claim, severity=severity) for claim, severity in graded.items()]
    found.append(finding("Lost.", severity="blocker", quote="before the database"))
    world.panel.once("ada", "review", fenced({"overall": "Risky.", "findings": found}))
    world.panel.once("bob", "review", review("Lost too."))
    votes = {"Vague.": "dispute"}
    world.panel.once("bob", "judge", lambda r: ballot(r, lambda c: votes.get(c, "agree")))
    world.panel.once("chief", "chair", chair)
    run = reviewed(world, "--debate")
    ids = {f["claim"]: f["id"] for f in run.file("verdict.json")["findings"]}
    denial = {"id": ids["Wrong."], "decision": "denied", "note": f"By design. {ESCAPE}"}
    (world.path / "d.json").write_text(json.dumps([denial]))
    world.finish(world.spawn("triage", "--decisions", "d.json"))

    async with agent_of(world) as agent:
        page = await agent("verdict", run="last")
        counted = await agent("tally", file=str(run.folder / "tally-input.json"))
    rows = {row["text"].split("Claim: ")[1].split("\n")[0]: row for row in page["findings"]}
    assert list(rows) == ["Lost.", "Lost too.", "Slow.", "Vague.", "Typo.", "Wrong."]
    assert [claim for claim, row in rows.items() if row["mustFix"]] == ["Lost.", "Slow."]
    assert [claim for claim, row in rows.items() if not row["stands"]] == ["Wrong."]
    assert page["mustFix"] == [ids["Lost."], ids["Slow."]]
    assert "Where: plan.md:4" in rows["Lost."]["text"]
    assert f"Duplicate of: {ids['Lost.']}" in rows["Lost too."]["text"]
    assert in_order(rows["Vague."]["text"], "I checked.", "It holds.", "Convinced.")
    assert in_order(rows["Wrong."]["text"], "denied", "By design.")
    assert "Confirmed blocker" in page["notices"][0]
    assert "Severity: blocker" in counted["findings"][0]["text"]


async def test_a_retry_pays_only_for_what_is_missing_and_keeps_the_users_limits(world):
    (world.path / "plan.md").write_text(f"Entries never expire. ghp_{'aB3x' * 9}\n")
    world.panel.always("chief", "chair", refusal(403, "No."))
    flags = ["--run-id", "mcp-first", "--max-cost", 5, "--allow-secrets", "--out-dir", "runs/1"]
    reviewed(world, *flags)
    world.panel.reset()
    configure(first="max_cost = 2")
    async with agent_of(world) as agent:
        assert "council_retry" in (await agent("status", run="mcp-first"))["next"]
        for words, arguments in [
            ("ceiling", {"max_cost": 3}),
            ("secrets", {"chair": "p/spare"}),
            ("secrets", {"fallback": {"p/ada": "p/spare"}}),
            ("not empty", {"out_dir": "."}),
        ]:
            assert words in (await agent.refused("retry", run="mcp-first", **arguments))["message"]
        before = len(world.calls())
        started = await agent("retry", run="mcp-first", max_output_tokens=777)
        ended = await agent("wait", run=started["runId"], seconds=90)
        first = await agent("status", run="mcp-first")
    assert first["retriedBy"] == [ended["runId"]] and ended["runId"] in first["next"]
    assert ended["folder"] == str(world.path / "runs" / f"council-{ended['runId']}")
    assert (ended["status"], ended["maxCost"]) == ("complete", 2)
    [call] = world.calls()[before:]
    assert (call.model, 777 in call.body.values()) == ("chief", True)


async def test_an_empty_draft_can_be_retried_and_the_retry_waits_for_a_person_too(world):
    world.panel.always("chief", "chair", refusal(403, "No."))
    reviewed(world, "--require-approval", "--run-id", "mcp-empty")
    async with agent_of(world) as agent:
        assert "council_retry" in (await agent("status", run="mcp-empty"))["next"]
        started = await agent("retry", run="mcp-empty", chair="p/spare")
        again = await agent("wait", run=started["runId"], seconds=90)
        assert "not ended" in (await agent.refused("retry", run=again["runId"]))["message"]
    assert (again["status"], again["result"], len(world.calls("spare"))) == ("waiting", None, 1)


async def test_status_tells_of_an_outage_that_is_being_waited_out(world):
    world.panel.always("bob", "judge", DOWN)
    process = world.spawn("run", "plan.md", *TWO)
    await asyncio.to_thread(wait_for, lambda: len(world.calls("bob", "judge")) >= 3)
    async with agent_of(world) as agent, asyncio.timeout(120):
        while not (held := await agent("status", run="last"))["stuck"]:  # a try is in flight
            await asyncio.sleep(0.02)
        assert (held["status"], held["stuck"]["code"]) == ("running", "PROVIDER_FAILED")
        assert "stuck" in held["next"] and "outage" in held["progress"]
        world.panel.reset()
        assert (await agent("wait", run="last", seconds=90))["stuck"] is None
    assert world.finish(process).code == 0
