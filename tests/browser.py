"""Opens a page in Chromium as a reader would."""

import shutil
import time
from contextlib import contextmanager
from urllib.parse import urljoin

import pytest

HOSTILE = """</script></title>'"><script>alert(1)</script><a href=//x.invalid>{{7*7}}""" + "W" * 60
PHONE, DESKTOP = 360, 1280
CHARTS_FIT = """[...document.querySelectorAll(".chart:not(details:not([open]) *)")].every(
    chart => Math.abs(chart.querySelector("svg").clientWidth - chart.clientWidth) <= 1)"""
TABLES_THAT_SCROLL_SIDEWAYS = """[...document.querySelectorAll(".scroll")].filter(
    table => table.scrollWidth > table.clientWidth).map(table => table.innerText.slice(0, 60))"""


@contextmanager
def chromium():
    api = pytest.importorskip("playwright.sync_api", reason="install the `dev` dependency group")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("put chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def check_page(browser, url, **options):
    """The page draws its charts, fetches nothing foreign, logs no error, and fits a phone."""
    page, faults = browser.new_page(viewport={"width": PHONE, "height": 800}, **options), []
    own = (url, urljoin(url, "/") if url.startswith("http") else "blob:")
    page.set_default_timeout(120_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    page.goto(url)
    wait_until(page, lambda: faults or page.locator("body[data-drawn]").count())
    assert not faults
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert page.evaluate(CHARTS_FIT)
    assert page.evaluate(TABLES_THAT_SCROLL_SIDEWAYS) == []
    assert page.locator("main script:not([type='application/json']), img, svg a").count() == 0
    page.set_viewport_size({"width": DESKTOP, "height": 800})
    wait_until(page, lambda: page.evaluate(CHARTS_FIT))
    return page


def wait_until(page, condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        page.wait_for_timeout(50)


def traces(page, chart=".chart"):
    """What Plotly was given to draw in the first such chart."""
    return page.locator(chart).first.evaluate("chart => chart.data")


def tiles(page, within="main"):
    """The large figures, by name."""
    names, values = (page.locator(f"{within} {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(names, values, strict=True))


def cells(page, table):
    """The text of a table's body, row by row."""
    return page.locator(f"{table} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )
