import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic", "--disable-gpu"])


@pytest.fixture(params=[1400, 390], ids=["desktop", "phone"])
def page(browser, request):
    """A page that can reach only files and loopback. A script error, a dialog or another request fails the test."""
    page, problems = browser.new_page(viewport={"width": request.param, "height": 844}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog.message) or dialog.dismiss())
    page.route(
        lambda url: not url.startswith(("file:", "blob:", "http://127.0.0.1:")),
        lambda route: problems.append(route.request.url) or route.abort(),
    )
    page.problems = problems
    yield page
    page.context.close()
    assert not problems
