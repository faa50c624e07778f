import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--enable-unsafe-swiftshader"]
        )


@pytest.fixture
def visit(browser):
    """Opens a file, and fails the test on any console error, dialog or request."""
    page, faults = browser.new_page(viewport={"width": 900, "height": 600}, offline=True), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    requests, opened = [], []
    page.on("request", lambda request: requests.append(request.url))

    def open_file(path):
        opened.append(path.as_uri())
        page.goto(opened[-1])
        return page

    yield open_file
    page.close()
    assert not faults
    assert len([url for url in requests if not url.startswith("data:")]) == len(opened)


@pytest.fixture
def pixels():
    """What the 3-D view shows, once it is drawn."""

    def look(page):
        page.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        return np.array(Image.open(io.BytesIO(page.locator("main").screenshot())).convert("RGB"))

    return look
