import numpy as np
import pytest

from metagate.core.timeframes import to_iso
from metagate.html import _environment, scripts
from metagate.html.candles import Panel, TradeMarks, candle_chart
from metagate.html.charts import Band, Bar, Series, columns, plot, ranking
from metagate.html.formats import number
from metagate.simulator.markets import generate
from metagate.trainer.report.thinning import merged_candles
from tests.browser import HOSTILE, check_page, traces, wait_until

PAGE = '{% extends "base.html" %}{% block body %}<section>{{ charts|join }}</section>{% endblock %}'


def open_charts(browser, folder, *charts, **options):
    template = _environment("metagate.html").from_string(PAGE)
    file = folder / "page.html"
    file.write_text(template.render(charts=charts, served=False, scripts=scripts), "utf-8")
    return check_page(browser, file.as_uri(), **options)


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234567.8, "1,234,568"), (0.000123456, "0.0001235"), (-0.0, "0"), (10.0, "10"), (None, "-")],
)
def test_numbers_keep_their_whole_digits(value, text):
    assert number(value) == text


def test_every_kind_of_chart_draws_and_names_stay_text(browser, tmp_path):
    bars = [Bar(HOSTILE, -1.0), Bar("b", 2.0, "", 1.0, 3.5), Bar("c", float("nan"))]
    lines = [Series(HOSTILE, [0, 86_400], [1, float("nan")]), Series("", [0], [2], "c1", "dots")]
    page = open_charts(
        browser,
        tmp_path,
        plot(lines, HOSTILE, bands=[Band("window", 0, 9_000)], legend="town"),
        ranking(bars, "effect"),
        columns(bars, "net", "hour"),
        timezone_id="Asia/Tokyo",
    )

    assert traces(page)[0]["x"] == ["1970-01-01T00:00:00", "1970-01-02T00:00:00"]
    assert page.locator("figcaption").first.inner_text().split("\n")[:2] == ["town:", HOSTILE]
    assert "b: 2 (1 to 3.5)" in page.locator(".annotation-text").all_text_contents()


def test_candles_show_the_bars_and_trades_at_any_zoom(browser, tmp_path):
    bars = generate(5_000)
    entered, left = bars.time[[100, 4_990]], [int(bars.time[105]), np.nan]
    prices = bars.open[[100, 4_990]]
    marks = TradeMarks(
        [1, -1], entered.tolist(), prices, left, [bars.open[105], np.nan], prices, [5, 0]
    )
    scores = Panel("Score", [Series("score", bars.time[-50:], np.linspace(0, 1, 50))])
    chart = candle_chart(merged_candles(bars, entered, 2_000), marks, "points", panels=[scores])
    page = open_charts(browser, tmp_path, chart, timezone_id="America/New_York")

    def drawn():
        return {trace["name"]: trace for trace in traces(page)}

    newest = drawn()[""]
    for name in ("open", "high", "low", "close"):
        assert newest[name] == pytest.approx(getattr(bars, name)[-len(newest["x"]) :], abs=1e-9)
    assert (drawn()["sell"]["x"], drawn()["buy"]["x"]) == ([to_iso(entered[1])], [])

    box = page.locator(".chart").bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 700, box["y"] + 100, steps=4)
    page.mouse.up()
    wait_until(page, lambda: drawn()[""]["x"] != newest["x"])
    assert drawn()[""]["x"][0] < newest["x"][0] < drawn()[""]["x"][-1] < newest["x"][-1]

    page.click("button[value=all]")
    whole = drawn()[""]
    assert len(whole["x"]) < 300
    assert (min(whole["low"]), max(whole["high"])) == pytest.approx(
        (bars.low.min(), bars.high.max())
    )

    page.evaluate(
        "([a, b]) => document.querySelector('.candles').showTimes(a, b)",
        [int(entered[0]), int(left[0])],
    )
    assert drawn()[""]["x"] == [*map(to_iso, bars.time[70:136])]
    assert drawn()["exit"]["text"] == [f"exit at {bars.open[105]:.5f}: +5 points"]
