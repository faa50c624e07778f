"""Chromium and Firefox behind the few calls that the tests need."""

import io
import json
import os
import socket
import subprocess
import time
from base64 import b64decode
from contextlib import suppress

import numpy as np
from PIL import Image

_DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done())))"
_KEYS = {
    "ArrowLeft": "\ue012",
    "ArrowRight": "\ue014",
    "Tab": "\ue004",
}  # As WebDriver spells them.
# Firefox stays off the network: it resolves no name, and makes none of its own requests.
_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.legacyUserProfileCustomizations.stylesheets": True,
    "webgl.force-enabled": True,
}
_ANY_WIDTH = ":root { min-width: 0 !important } #navigator-toolbox { display: none !important }"


class Page:
    """A subclass gives `visit`, `resize`, `evaluate`, `screenshot`, and the mouse and the keys."""

    def open(self, path, width=1000, height=700):
        self.resize(width, height)
        self.visit(path if isinstance(path, str) else path.as_uri())
        assert self.evaluate(f"{_DRAWN}.then(() => innerWidth)") == width
        return self

    def each(self, selector, expression="each.innerText"):
        """For each element that matches and is shown, once the page is drawn."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        shown = f"{found}.filter(each => each.checkVisibility({{visibilityProperty: true}}))"
        return self.evaluate(f"{_DRAWN}.then(() => {shown}.map(each => {expression}))")

    def text(self, selector):
        return " ".join(" ".join(self.each(selector)).split())

    def boxes(self, selector):
        return self.each(selector, "each.getBoundingClientRect().toJSON()")

    def middle(self, selector):
        box = self.boxes(selector)[0]
        return round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)

    def click(self, selector):
        assert self.each(selector, "each.click()"), selector

    def tap(self, selector):
        """With the mouse, which also gives it the focus."""
        self.drag(place := self.middle(selector), place)

    def set(self, selector, value):
        changed = "each.dispatchEvent(new Event('input', {bubbles: true}))"
        assert self.each(selector, f"(each.value = {json.dumps(str(value))}, {changed})"), selector

    def pixels(self, selector=".view", index=0):
        box = self.boxes(selector)[index]
        image = np.array(Image.open(io.BytesIO(self.screenshot())).convert("RGB"))
        return image[tuple(slice(round(box[a]), round(box[b])) for a, b in _SIDES)]


_SIDES = (("top", "bottom"), ("left", "right"))


class Chromium(Page):
    """It also notes every error, dialog and request."""

    def __init__(self, browser):
        self._page, self.faults, self.visited = browser.new_page(), [], []
        self._page.on(
            "console", lambda said: said.type == "error" and self.faults.append(said.text)
        )
        self._page.on("pageerror", lambda error: self.faults.append(error))
        self._page.on("dialog", lambda dialog: (self.faults.append(dialog), dialog.dismiss()))
        self._page.on("request", self._requested)
        self._session = self._page.context.new_cdp_session(self._page)
        self.evaluate = self._page.evaluate
        self.point, self.press = self._page.mouse.move, self._page.keyboard.press

    def _requested(self, request):
        if not request.url.startswith("data:") and request.url not in self.visited:
            self.faults.append(request.url)

    def visit(self, address):
        self.visited.append(address)
        self._page.goto(address)

    def screenshot(self):
        taken = self._session.send("Page.captureScreenshot", {"optimizeForSpeed": True})
        return b64decode(taken["data"])

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})

    def drag(self, start, end):
        self.point(*start)
        self._page.mouse.down()
        self.point(*end)
        self._page.mouse.up()

    def scroll(self, place, amount):
        self.point(*place)
        self._page.mouse.wheel(0, amount)


class Firefox(Page):
    """Driven through Marionette, whose messages are a length, a colon and JSON."""

    def __init__(self, program, profile, display):
        settings = (f"user_pref({json.dumps(list(each))[1:-1]});" for each in _PREFERENCES.items())
        (profile / "user.js").write_text("\n".join(settings))
        (profile / "chrome").mkdir()
        (profile / "chrome/userChrome.css").write_text(_ANY_WIDTH)
        own = {"HOME": str(profile), "DISPLAY": display, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
        self._process = subprocess.Popen(
            [program, "--headless", "--marionette", "--no-remote", "--profile", profile],
            env=os.environ | own,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        port = profile / "MarionetteActivePort"
        while not (port.is_file() and port.read_text()):
            assert self._process.poll() is None, "Firefox did not start"
            time.sleep(0.05)
        self._socket = socket.create_connection(("127.0.0.1", int(port.read_text())))
        self._stream = self._socket.makefile("rwb")
        self._receive()
        self._call("WebDriver:NewSession", timeouts={"script": 600_000})

    def _receive(self):
        digits = b""
        while (character := self._stream.read(1)).isdigit():
            digits += character
        return json.loads(self._stream.read(int(digits)))

    def _call(self, command, **arguments):
        message = json.dumps([0, 1, command, arguments]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value") if result else None

    def _act(self, kind, *actions):
        self._call(
            "WebDriver:PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}]
        )

    def close(self):
        self._process.terminate()
        self._process.wait()
        with suppress(OSError):
            self._stream.close()
        self._socket.close()

    def visit(self, address):
        self._call("WebDriver:Navigate", url=address)

    def resize(self, width, height):
        wide, high = self.evaluate("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self._call("WebDriver:SetWindowRect", width=width + wide, height=height + high)

    def evaluate(self, expression):
        return self._call("WebDriver:ExecuteScript", script=f"return {expression}", args=[])

    def screenshot(self):
        return b64decode(self._call("WebDriver:TakeScreenshot", full=False))

    def point(self, x, y):
        self._act("pointer", _move(x, y))

    def drag(self, start, end):
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", _move(*start), down, _move(*end), up)

    def scroll(self, place, amount):
        self._act("wheel", _move(*place) | {"type": "scroll", "deltaX": 0, "deltaY": amount})

    def press(self, key):
        self._act("key", *({"type": kind, "value": _KEYS[key]} for kind in ("keyDown", "keyUp")))


def _move(x, y):
    return {"type": "pointerMove", "x": x, "y": y}
