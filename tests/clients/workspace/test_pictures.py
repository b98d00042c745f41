"""A run's pictures, in a browser."""

from playwright.async_api import expect

from council import Review
from tests.support.pictures import picture


async def test_the_material_shows_its_pictures_and_serves_no_other_text(world, site, tab):
    (world.path / 'a"<b>.png').write_bytes(picture(size=(900, 600)))
    order = Review(files='a"<b>.png', models=["p/ada", "p/bob"], chair="p/chief")
    await (run := await site.council.start(order)).result()
    await tab.goto(site.url(run, "/material"))
    await expect(tab.locator("#pictures img")).to_have_js_property("naturalWidth", 900)
    await expect(tab.locator("#pictures figcaption")).to_have_text('a"<b>.png')
    assert (await tab.request.get(site.url(run, f"/picture/{run.request.opening}"))).status == 404
