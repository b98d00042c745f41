"""A real Chromium, through Playwright's async API: the sync one clashes with pytest-asyncio."""

import os
import shutil

import pytest
from playwright.async_api import async_playwright


def chromium_path():
    """None leaves the choice to Playwright, which looks for the browser that it installed."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    on_path = next(filter(None, map(shutil.which, names)), None)
    return os.environ.get("COUNCIL_TEST_CHROMIUM") or on_path


@pytest.fixture(scope="session")
async def browser():
    async with async_playwright() as playwright:
        executable = chromium_path() or playwright.chromium.executable_path
        if not shutil.which(executable):
            message = f"No Chromium at {executable}. Install one, or set COUNCIL_TEST_CHROMIUM."
            # Quietly skipping a browser that was asked for by name would hide the mistake.
            (pytest.fail if "COUNCIL_TEST_CHROMIUM" in os.environ else pytest.skip)(message)
        async with await playwright.chromium.launch(executable_path=executable) as browser:
            yield browser


@pytest.fixture
async def page(browser):
    async with await browser.new_context() as context:
        yield await context.new_page()
