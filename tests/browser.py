"""Opens a page in Chromium as a reader would."""

import shutil
from contextlib import contextmanager

import pytest

HOSTILE = """</svg></title>'"><script>alert(1)</script><img src=//x.invalid/a>{{7*7}}""" + "W" * 60
PHONE, DESKTOP = 360, 1280
COLLIDING_LABELS = """[...document.querySelectorAll("text.x + text.x")].filter(
    label => label.getBBox().x < label.previousSibling.getBBox().width
        + label.previousSibling.getBBox().x
).map(label => label.textContent)"""


@contextmanager
def chromium():
    api = pytest.importorskip("playwright.sync_api", reason="install the `dev` dependency group")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("put chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def check_page(browser, url):
    """The page fetches nothing else, logs no error, and fits a phone and a desktop."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
    page.goto(url)
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(COLLIDING_LABELS) == []
    assert page.locator("script, img").count() == 0
    assert not faults
    return page
