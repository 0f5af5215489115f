"""Two browsers behind the same few calls. Playwright cannot drive a stock Firefox, so Marionette does."""

import gc
import shutil
import socket
import time
from contextlib import contextmanager

import pytest

HEIGHT = 800


class Browser:
    def until(self, expression, seconds=60):
        """The first value of a JavaScript expression that is true."""
        end = time.monotonic() + seconds
        while not (value := self.run(expression)):
            assert time.monotonic() < end, f"Never true: {expression}"
            time.sleep(0.05)
        return value

    def box(self, selector):
        """Scrolls to the first such element, and gives its place on the screen."""
        found = f"document.querySelector({selector!r})"
        self.run(f"{found}.scrollIntoView({{block: 'center'}})")
        return self.run(f"{found}.getBoundingClientRect().toJSON()")

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({selector!r})].map((each) => each.textContent)")


class Chromium(Browser):
    def __init__(self, page):
        self.page, self.faults, self.requests = page, [], []
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, path, width=1100, dark=False):
        self.page.set_viewport_size({"width": width, "height": HEIGHT})
        self.page.emulate_media(color_scheme="dark" if dark else "light")
        self.page.goto(path.as_uri())

    def run(self, expression):
        return self.page.evaluate(expression)

    def move(self, x, y):
        self.page.mouse.move(x, y)

    def drag(self, x, y, to):
        self.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(to, y, steps=3)
        self.page.mouse.up()

    def click(self, x, y, count=1):
        self.page.mouse.click(x, y, click_count=count)

    def press(self, key):
        self.page.keyboard.press(key)

    def check(self):
        """No page raised an error, or asked for anything but itself."""
        assert not self.faults
        assert all(url.startswith("data:") or url.endswith(".html") for url in self.requests)


class Firefox(Browser):
    def __init__(self, client):
        self.client = client

    def open(self, path, width=1100, dark=False):
        self.client.set_pref("layout.css.prefers-color-scheme.content-override", int(not dark))
        framed = path.with_name("framed.html")  # Its window cannot be as narrow as a phone, but a frame can.
        look = f"position:fixed;inset:0;border:0;width:{width}px;height:100%"
        framed.write_text(f'<iframe src="{path.name}" style="{look}"></iframe>')
        self.client.switch_to_frame()
        self.client.navigate(framed.as_uri())
        self.client.switch_to_frame(0)
        # The page may load before its frame has a size, and then draws again.
        self.until("innerWidth && [...document.querySelectorAll('figure > canvas')].every((c) => c.width)")

    def run(self, expression):
        return self.client.execute_script("return window.eval(arguments[0])", [expression], sandbox=None)

    def _mouse(self, x, y):
        return self.client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"}).pointer_move(
            round(x), round(y)
        )

    def move(self, x, y):
        self._mouse(x, y).perform()

    def drag(self, x, y, to):
        self._mouse(x, y).pointer_down().pointer_move(
            round(to), round(y), duration=100
        ).pointer_up().perform()

    def click(self, x, y, count=1):
        self.client.actions.release()  # or it would count on from the last click
        mouse = self._mouse(x, y)
        for _ in range(count):
            mouse.click()
        mouse.perform()

    def press(self, key):
        from marionette_driver.keys import Keys

        code = getattr(Keys, key.replace("Arrow", "ARROW_").upper(), key)
        self.client.actions.sequence("key", "keyboard").key_down(code).key_up(code).perform()

    def check(self):
        assert not self.run("performance.getEntriesByType('resource').length")


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on the PATH")


@contextmanager
def chromium(folder):
    program = _program("chromium", "chromium-browser", "google-chrome")
    quiet = [
        f"--disable-{name}" for name in ("gpu", "quic", "background-networking", "component-update", "sync")
    ]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield Chromium(playwright.chromium.launch(executable_path=program, args=quiet).new_page())


@contextmanager
def firefox(folder):
    program = _program("firefox-esr", "firefox")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"headless": True, "workspace": str(folder), "gecko_log": str(folder / "firefox.log")}
    client = pytest.importorskip("marionette_driver.marionette").Marionette(bin=program, port=port, **options)
    try:
        client.start_session()
        client.set_window_rect(width=1200, height=HEIGHT)
        yield Firefox(client)
    finally:
        client.cleanup()
        client.instance = None  # Its profiles must be collected before Python shuts down.
        gc.collect()
