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
    path = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def chromium(running_chromium):
    """Fails the test on any console error, dialog or request."""
    with closing(Chromium(running_chromium)) as page:
        yield page
    assert not page.faults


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
