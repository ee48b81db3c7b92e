"""Headless Chromium, for the explorer's tests and its benchmark."""

import json
import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlencode

_FLAGS = ["--disable-gpu", "--disable-quic"]
_NAMES = ("chromium", "chromium-browser", "google-chrome")


def _program():
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)


def missing():
    """Why no browser can be driven here, or None if one can."""
    if not find_spec("playwright"):
        return 'the explorer\'s browser tests need playwright: pip install ".[browser]"'
    if not _program():
        return "the explorer's browser tests need chromium on PATH, or named by CHROMIUM"
    return None


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_program(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


class Explorer:
    """The page as its user meets it."""

    def __init__(self, page, url):
        self.page, self.url = page, url

    def home(self):
        self.page.goto(self.url)
        self.page.wait_for_selector("#examples li")
        return self.page

    def example(self, title):
        self.home().get_by_role("button", name=title).click()
        return self.settled()

    def open(self, graph, **call):
        """A stored graph, by its name or its path in the API."""
        address = {"graph": graph.split("/")[-1]} | ({"call": json.dumps(call)} if call else {})
        self.page.goto(f"{self.url}/#{urlencode(address)}")
        return self.settled()

    def settled(self):
        """The headline, once the picture and the charts are drawn."""
        self.page.wait_for_selector("#picture[aria-busy=false]")
        self.page.wait_for_selector("#charts [aria-busy=true]", state="detached")
        return self.page.inner_text("#summary")

    def shows(self, selector, text):
        self.page.locator(selector, has_text=text).first.wait_for()

    def enter(self, selector, text):
        self.page.fill(selector, text)
        self.page.press(selector, "Enter")

    def bring(self, files):
        """Choose files, given as text or bytes by name, and wait for their preview."""
        chosen = [
            {"name": name, "mimeType": "", "buffer": data.encode() if type(data) is str else data}
            for name, data in files.items()
        ]
        self.page.set_input_files("#file", chosen)
        return self.previewed()

    def previewed(self):
        """What the preview says of the files, once it has been read."""
        self.page.wait_for_selector("#preview[aria-busy=false]")
        return self.page.inner_text("#preview-status")

    def store(self):
        """Open the files of the preview."""
        self.page.click("#preview-open .primary")
        return self.settled()

    def downloaded(self, format):
        with self.page.expect_download() as download:
            self.page.click(f"#downloads [value={format}]")
        return Path(download.value.path()).read_text()

    @contextmanager
    def delaying(self, pattern, *, answers=True):
        """Hold back the answers to the requests that match, or else those requests themselves,
        until the block ends. Gives a wait for the first.
        """
        held, is_over = [], False

        def hold(route):
            answer = route.fetch() if answers and not is_over else None
            if is_over:
                release(route, answer)
            else:
                held.append((route, answer))

        def release(route, answer):
            if answer:
                route.fulfill(response=answer)
            else:
                route.continue_()

        def wait():
            for _ in range(1500):
                if held:
                    return held
                self.page.wait_for_timeout(20)
            raise AssertionError(f"no request matched {pattern}")

        self.page.route(pattern, hold)
        yield wait
        is_over = True
        for route, answer in held:
            release(route, answer)

    def colours(self):
        """The colours that fill at least a dot of the scatter, as `#rrggbb`."""
        return set(self.page.evaluate(_COLOURS))


_COLOURS = """() => {
  const canvas = document.querySelector("#scatter canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const counts = d3.rollup(new Uint32Array(data.buffer), (all) => all.length, (pixel) => pixel);
  return [...counts].filter(([, count]) => count > 20)
    .map(([pixel]) => d3.rgb(pixel & 255, (pixel >> 8) & 255, (pixel >> 16) & 255).formatHex());
}"""
