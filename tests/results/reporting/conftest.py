import os
import shutil

import pytest

import pyxmc as px


@pytest.fixture(scope="module")
def browser():
    """One for each module: while it runs, its event loop keeps other tests from starting their own."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        path = None
    if path is None:
        if os.environ.get("PYXMC_REQUIRE_CHROMIUM") == "1":
            pytest.fail("PYXMC_REQUIRE_CHROMIUM=1, but Chromium or playwright is missing.", pytrace=False)
        pytest.skip("Needs Chromium and playwright.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, timeout=120_000)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a fit's report. The test fails if the page fetches anything or logs an error."""
    context, events = browser.new_context(offline=True), []

    def opened(fit, width=1200):
        address = px.report(fit, tmp_path / "report.html").as_uri()
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda request: request.url != address and events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(address, timeout=120_000)
        return page

    yield opened
    context.close()
    assert events == []
