import asyncio
import threading
from contextlib import suppress

import httpx
import pytest
from playwright.async_api import expect

from council.clients.api.council import Council
from council.clients.orders import Review
from council.clients.scripted.demo import demo_order
from council.clients.scripted.server import Answer
from council.clients.workspace.server import serve
from council.schemas.requests import Options

expect.set_options(timeout=30_000)


class Site:
    """The real server, in the test's own loop, and a signed-in client."""

    def __init__(self, world, council):
        self.world, self.council = world, council
        self.http = httpx.AsyncClient(trust_env=False, follow_redirects=True, timeout=60)
        self.released = threading.Event()

    async def start(self):
        ready = asyncio.get_running_loop().create_future()
        self._serving = asyncio.create_task(self._serve(ready.set_result))
        await asyncio.wait([ready, self._serving], return_when=asyncio.FIRST_COMPLETED)
        self.link = (ready if ready.done() else self._serving).result().url
        self.origin = self.link.partition("/?")[0]
        self.root = str((await self.http.get(self.link)).url)

    async def _serve(self, ready):
        async with Council() as own:
            await serve(own, ready)

    async def stop(self):
        self._serving.cancel()
        with suppress(asyncio.CancelledError):
            await self._serving

    def hold(self, model, stage):
        """The model starts its reply, and finishes it once `released` is set."""
        panel = self.world.panel
        panel.once(model, stage, lambda request: Answer(panel.usual(request), hold=self.released))

    async def begin(self, *, tag=None, **options):
        bench = {"models": ["p/ada", "p/bob", "p/cyd"], "chair": "p/chief"}
        order = Review(files="plan.md", tag=tag, options=Options(**options), **bench)
        return await self.council.start(order)

    async def demo(self, example, **more):
        await (run := await self.council.start(demo_order(example, None, **more))).result()
        return run

    async def review(self, **options):
        await (run := await self.begin(**options)).result()
        return run

    def url(self, run, tail=""):
        return f"{self.root}runs/{run.id}{tail}"

    async def text(self, run, tail=""):
        response = await self.http.get(self.url(run, tail))
        assert response.status_code == 200, response.text
        return response.text

    async def post(self, run, action, **form):
        url = self.url(run, f"/do/{action}")
        return await self.http.post(url, data=form, headers={"origin": self.origin})

    async def until(self, run, condition):
        async with asyncio.timeout(40):
            async for state in run.states(quietly=True):
                if condition(state):
                    return
        raise AssertionError("the run ended first")


@pytest.fixture
async def site(world):
    async with Council() as council:
        site = Site(world, council)
        async with site.http:
            await site.start()
            yield site
            site.released.set()
            await site.stop()


@pytest.fixture
async def tab(page, site):
    """Signed in. A script's error, or anything that the policy blocks, fails the test."""
    complaints = []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda m: "Content Security" in m.text and complaints.append(m.text))
    await page.goto(site.link)
    yield page
    assert complaints == []
