import os
import shutil
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

from tests.view.browsers import Chromium, Firefox


def program(*names):
    """A missing one skips the test, or fails it in CI."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {names[0]} on the PATH")


@pytest.fixture(scope="package")
def running_chromium():
    """With one tab for all tests, since a new one costs more than most of them."""
    path = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--enable-unsafe-swiftshader"]
        )
        yield Chromium(browser)


@pytest.fixture
def chromium(running_chromium):
    """Fails the test on any console error, dialog or request."""
    running_chromium.faults.clear()
    running_chromium.point(0, 0)
    yield running_chromium
    running_chromium.visit("about:blank")
    assert not running_chromium.faults


@pytest.fixture(scope="package")
def firefox(tmp_path_factory):
    """Even without a window, it needs an X server for WebGL."""
    path, server = program("firefox-esr", "firefox"), program("Xvfb")
    command = [server, "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as screen:
        try:
            display = f":{int(screen.stdout.readline())}"
            with closing(Firefox(path, tmp_path_factory.mktemp("firefox"), display)) as page:
                yield page
        finally:
            screen.terminate()


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)
