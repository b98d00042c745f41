"""A plug-in's council, started from the workspace."""

import re

from playwright.async_api import expect

from council import Council
from council.clients.workspace.plugin_kinds import plugin_kinds

MORE = """    wary: bool = True
    units: list[str] = []
    tone: Literal["dry", "warm"] = "dry"
    level: Literal[1, 2] = 1
    sizes: list[Literal[1, 2]] = []
    spread:"""


async def test_its_settings_are_fields_and_a_wrong_one_is_named(world, packages, page):
    packages.install(
        ("    spread:", MORE), ("from pydantic", "from typing import Literal\nfrom pydantic")
    )
    ui = world.spawn("ui", "--no-open", "--port", 0)
    await page.goto(re.search(r"http://\S+", ui.stdout.readline())[0])
    await page.get_by_role("link", name="New council").click()
    await expect(rounds := page.get_by_label("The most rounds to hold")).to_be_hidden()
    await page.get_by_role("radio", name="delphi").check()
    await expect(page.get_by_label("Chair", exact=True)).to_be_hidden()
    await page.get_by_label("What to ask").fill("How many caches?")
    await page.get_by_label("Other seats").fill("p/ada, p/bob, p/cyd")
    await page.get_by_label("Wary").select_option("no")
    await page.get_by_label("Units").fill("GB, <b>")
    await page.get_by_label("Level").select_option("2")
    await page.get_by_label("Sizes").fill("2, 1")
    await rounds.fill("11")
    await page.get_by_role("button", name="Start").click()
    await expect(page.locator("#toast")).to_contain_text(
        "rounds of delphi is wrong", timeout=30_000
    )
    await rounds.fill("1")
    await page.get_by_role("button", name="Start").click()
    await page.wait_for_url("**/runs/*")
    async with Council() as council:
        run = await council.attach("last")
        assert (await run.result(resume=False)).usage.calls == 3
    given = {"rounds": 1, "wary": False, "units": ["GB", "<b>"], "tone": "dry", "spread": 0.1}
    assert run.request.spec.settings == given | {"level": 2, "sizes": [2, 1]}


def test_one_that_cannot_be_loaded_is_named_and_hinders_no_other(packages):
    packages.install(("from pydantic", "from nowhere"))
    kinds, (problem,) = plugin_kinds()
    assert kinds == [] and "delphi cannot be loaded" in problem
