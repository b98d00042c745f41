import asyncio
import threading

import pytest

import council
from council import Council, CouncilError, File, Options, Review
from council.clients.scripted.server import Answer
from tests.support.encrypted import KEY
from tests.support.panel import PLAN, usual

ORDER = {"models": ["p/ada", "p/bob"], "chair": "p/chief", "write_folder": False}


def test_the_public_names():
    assert sorted(council._HOMES) == council.__all__
    assert all(getattr(council, name).__name__ == name for name in council.__all__)


async def test_start_follow_await_and_attach(world):
    async with Council() as api:
        run = await api.start(Review(files=File(name="idea", text=PLAN), **ORDER))
        kinds = [event.event async for event in run.events()]
        result = await run.result()
    assert (kinds[0], kinds[-1], kinds.count("leg-terminal")) == ("run-started", "run-terminal", 5)
    async with Council() as api:
        again = await api.attach(run.id[:5])
        assert await again.result() == result
        assert len((await again.verdict()).findings) == 4
    assert not list(world.path.glob("council-*"))


async def test_leaving_the_block_pauses_and_awaiting_the_result_resumes(world):
    world.panel.once("chief", "chair", lambda r: Answer(usual(r), hold=threading.Event()))
    async with Council() as api:
        await api.start(Review(files="plan.md", **ORDER))
        while not world.calls("chief"):
            await asyncio.sleep(0.02)
    async with Council() as api:
        run = await api.attach("last")
        assert (await run.status()).status == "paused"
        assert ((await run.result()).exit_code, list(world.paid().values())) == (0, [1] * 5)


async def test_several_runs_share_one_council(world):
    async with Council() as api:
        runs = await asyncio.gather(
            *(api.start(Review(files="plan.md", **ORDER)) for _ in range(3))
        )
        results = await asyncio.gather(*(run.result() for run in runs))
    assert ([result.exit_code for result in results], len(world.calls())) == ([0] * 3, 15)


async def test_calls_that_begin_together_share_one_store_and_ask_for_its_key_once(world):
    (world.path / "key.sh").write_text(f"echo >> {world.path}/asked; sleep 0.3; echo {KEY}")
    world.set(COUNCIL_STORE_KEY_COMMAND=f"sh {world.path}/key.sh")
    async with Council() as api:
        opening = (asyncio.to_thread(getattr, api.session, "store") for _ in range(3))
        assert len(set(await asyncio.gather(*opening))) == 1
    assert (world.path / "asked").read_text() == "\n"


async def test_a_refusal_is_an_exception_with_a_code(world):
    async with Council() as api:
        with pytest.raises(CouncilError) as refused:
            await api.start(Review(files="gone.md", **ORDER))
    assert refused.value.code == "BAD_ARGS"


def test_a_misspelt_option_is_refused_but_one_stored_by_a_later_release_is_not():
    with pytest.raises(ValueError, match="max_cots is not an option"):
        Options(max_cots=3)
    assert Options.model_validate_json('{"maxCost": 3, "later": 1}') == Options(max_cost=3)


def test_models_given_as_one_string_are_refused():
    with pytest.raises(CouncilError, match="Give a list"):
        Review(files="plan.md", models="p/ada,p/bob")


def test_a_takeover_time_that_is_no_number_is_refused(world):
    world.set(COUNCIL_TAKEOVER_SECONDS="soon")
    assert (world.review().json["error"]["code"], world.calls()) == ("BAD_CONFIG", [])
