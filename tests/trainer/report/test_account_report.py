from datetime import timedelta

import pytest

import metagate
from metagate.core.timeframes import to_datetime
from metagate.simulator.markets import generate
from tests.api.test_account import lively_market
from tests.browser import cells, check_page, tiles, traces, wait_until


def value(text):
    return float(text.replace(",", ""))


def test_an_account_s_report_has_its_figures_and_finds_its_worst_trade(tmp_path, browser):
    models, file = tmp_path / "models", tmp_path / "account.html"
    bars = [lively_market(models, "EURUSD"), lively_market(models, "USDJPY", "M15", seed=1)]
    result = metagate.backtest_account(bars, models, volume=0.1, drawdown=500, report=file)
    told, worst = result.summary(), min(result.rows(), key=lambda row: row["profit"])

    page = check_page(browser, file.as_uri())

    figures = tiles(page)
    shown = [value(figures[name]) for name in ("Profit, USD", "Drawdown, USD", "Trades")]
    assert shown == [told[key] for key in ("profit", "max_drawdown_money", "trades")]
    assert traces(page)[1]["y"][-1] == pytest.approx(told["profit"])
    profits = {row[0]: value(row[3]) for row in cells(page, "#markets")}
    assert profits == {name: own["profit"] for name, own in told["markets"].items()}
    assert len(cells(page, "#suggestion")) == 2

    page.click("#trades th:has-text('Profit')")
    page.click("#trades tbody tr")
    assert value(cells(page, "#trades")[0][8]) == worst["profit"]
    chart = f"details[data-market={worst['market']}][open] .chart"

    def exits():
        marks = [trace for trace in traces(page, chart) or [] if trace["name"] == "exit"]
        return [point for trace in marks for point in zip(trace["x"], trace["y"], strict=True)]

    wait_until(page, lambda: (worst["exit_time"], worst["exit_price"]) in exits())
    page.click("details:not([open]) summary")
    wait_until(page, lambda: page.locator("details .js-plotly-plot").count() == 2)


@pytest.mark.slow
def test_an_account_walked_forward_lists_each_market_s_windows(tmp_path, browser):
    bars = [generate(5_000, edge=1, symbol=symbol) for symbol in ("EURUSD", "GBPUSD")]
    start, file = to_datetime(bars[0].time[4_000]), tmp_path / "account.html"
    result = metagate.walk_forward_account(bars, start=start, every=timedelta(20), report=file)

    page = check_page(browser, file.as_uri())

    for name, own in result.summary()["markets"].items():
        windows = cells(page, f"details[data-market={name}] .sortable")
        assert len(windows) == own["trainings"]
        assert sum(value(row[3]) for row in windows) == own["trades"]
        assert ["retraining", "every 20 days"] in cells(page, f"[data-market={name}] .settings")
