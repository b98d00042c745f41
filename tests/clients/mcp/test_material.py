"""What an agent hands over is read as the command line reads it."""

from tests.clients.mcp.test_server import agent_of
from tests.support.material import commit, git, noise, notebook, write
from tests.support.panel import fenced, finding
from tests.support.repository import CALLER, reading, shop, turns_paid

BENCH = {"models": ["p/ada", "p/bob"], "chair": "p/chief"}


async def test_saved_diffs_notebooks_and_filtered_files(world, monkeypatch):
    token, repo = "ghp" + "_" + noise(36), world.path / "repo"
    git("init", "-b", "main", repo)
    monkeypatch.chdir(repo)
    git("config", "filter.crypt.clean", "rev")
    commit({".gitattributes": "*.env filter=crypt\n", "a.env": "CLEAR\n", "a.py": "x = 1\n"})
    write({"a.py": f"{token}\n"})
    coloured = git("diff", "--color")
    commit({"a.env": "CLEAR\nmore\n", "a.py": "x = 2\n"})
    async with agent_of(world) as agent:
        error = await agent.refused("run", text=coloured, **BENCH)
        assert error["code"] == "SECRET_FOUND" and "a.py:1" in error["message"]
        assert not world.calls()

        cells = notebook("plot(frame)", plot="PIXELS" * 100)
        run = await agent("run", text=cells, diff_repo=str(repo), diff_base="HEAD~1", **BENCH)
        while run["status"] == "running":
            run = await agent("wait", run=run["runId"])

    assert "a.env (crypt)" in str(run)
    prompt = world.calls("ada", "review")[0].prompt
    assert all(shown in prompt for shown in ("plot(frame)", "+x = 2", "> step", "a.env (crypt)"))
    assert "CLEAR" not in prompt and "PIXELS" not in prompt


async def test_an_agent_can_name_the_encoding(world):
    write({"a.md": "£5\n".encode("cp1252")}, world.path)
    asked = {"prompt": "Is it dear?", "files": [str(world.path / "a.md")], "model": "p/ada"}
    async with agent_of(world) as agent:
        assert (await agent.refused("ask", encoding="western", **asked))["code"] == "BAD_ARGS"
        run = await agent("ask", encoding="cp1252", **asked)
        while run["status"] == "running":
            run = await agent("wait", run=run["runId"])
    assert "Read as cp1252" in str(run)
    assert "£5" in world.calls()[0].prompt


async def test_an_agent_can_let_the_council_read_and_gets_the_checked_evidence(world):
    shop(tree := world.path / "tree")
    found = finding("The basket breaks.", evidence=[CALLER])
    world.panel.always("ada", "review", reading(9, lambda _: fenced({"findings": [found]})))
    async with agent_of(world) as agent:
        run = await agent("run", repo=str(tree), diff_base="HEAD", max_turns=3, **BENCH)
        while run["status"] == "running":
            run = await agent("wait", run=run["runId"])
        verdict = await agent("verdict", run=run["runId"])
    assert "supports: shop/basket.py:5 (its raiser)" in str(verdict)
    assert turns_paid(world, "ada") == [1, 2, 3]
