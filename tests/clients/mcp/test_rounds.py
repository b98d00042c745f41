"""Rounds, parts and fixes, as an agent has them."""

from council import Council, DecisionEntry
from tests.clients.mcp.test_server import agent_of
from tests.support.branch import Branch, module

BENCH = {"models": ["p/ada", "p/bob"], "chair": "p/chief"}


async def test_an_agent_splits_writes_what_a_person_accepted_and_holds_the_next_round(world):
    team = {".council.toml": 'fail_on = "fix"\npart_size = 2\n'}
    change = {
        name: module(name[0], line3=f"{name[0]}_3 = BUG") for name in ("a.py", "b.py", "c.py")
    }
    Branch(world, team).commit(change)
    asked = {"diff_repo": str(world.path), "diff_base": "main", "include": ["[ab].py"], **BENCH}

    async def ended(run):
        while run["status"] == "running":
            run = await agent("wait", run=run["runId"])
        return run

    async with agent_of(world) as agent:
        first = await ended(await agent("run", split=True, **asked))
        assert "The gate fails." in first["result"]
        page = await agent("verdict", run="last")
        assert page["gatePassed"] is False and "+a_3 = mended" in str(page)
        assert page["totalFindings"] == 4
        refused = await agent.refused("apply", run="last", ids=["A1001"])
        assert "No person has accepted" in refused["message"]
        async with Council() as council:
            await (await council.attach("last")).triage(
                [DecisionEntry(id="A1001", decision="accepted")]
            )
        assert "+a_3 = mended" in (await agent("apply", run="last"))["changes"]
        await ended(await agent("run", since="last", **asked))
        assert (await agent("verdict", run="last"))["round"].startswith("Round 2: 1 fixed, 1 still")
        await ended(await agent("continue", run="last", prompt="And?", diff_repo=str(world.path)))
    assert "# Added later" in world.calls()[-1].prompt
