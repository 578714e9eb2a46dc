import csv
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import metagate
from metagate.core.bundle import Bundle
from metagate.core.costs import Costs
from metagate.core.manifest import Verdict
from metagate.core.registry import REPORT, ModelRegistry
from metagate.core.rule import Reason
from metagate.core.settings import Market
from metagate.core.timeframes import Timeframe, to_datetime, to_iso
from metagate.simulator.markets import generate, write_export
from metagate.trainer.backtest.bundle_test import BundleTest
from metagate.trainer.report import Subject, report, studies
from metagate.trainer.validation.evidence import FINDINGS
from tests.browser import HOSTILE, cells, check_page, tiles, traces
from tests.bundles import ALWAYS, NEVER, logistic_model, manifest

REVERTING = logistic_model((900, 0)), logistic_model((0, 500))


def subject(bars, trained=None, models=REVERTING, **fields):
    """A backtest over all of `bars`, by a bundle that was trained on the `trained` ones."""
    trained = trained or range(1)
    first, last = (to_datetime(bars.time[trained[end]]) for end in (0, -1))
    described = manifest(last, timeframe=bars.timeframe, first_bar=first, **fields)
    market = Market(symbol="EURUSD", timeframe=bars.timeframe)
    test = BundleTest.of(Bundle(described, *models), bars, market, datetime(1980, 1, 1))
    return Subject.of_test("Backtest", test, test.backtest(), ModelRegistry(Path("nowhere")))


def open_report(browser, folder, about):
    (folder / "report.html").write_text(report(about), encoding="utf-8")
    return check_page(browser, (folder / "report.html").as_uri())


def value(text):
    return float(text.replace(",", ""))


def tile(html, name):
    return value(re.search(rf"{name}</dt><dd[^>]*>([^<]*)", html)[1])


@pytest.mark.slow
def test_each_command_s_report_opens_with_its_own_figures(cli, tmp_path, browser):
    file = write_export(generate(5_000, edge=1), tmp_path / "EURUSD_H1.csv")
    split = f"{to_datetime(metagate.read_bars(file).time[4_500]):%Y-%m-%d}"
    source = ("--bars", file, "--json")
    trained = cli("train", *source, "--models", "m", "--until", split).json
    folder = tmp_path / trained["path"]
    tested = (*source, "--models", "m", "--report")
    told = {
        "b.html": cli("backtest", *tested, "b.html", "--trades", "b.csv").json,
        "r.html": cli("replay", *tested, "r.html").json,
        folder / REPORT: ModelRegistry(folder.parent).manifest(folder.name).verdict.unseen
        | trained,
        "w.html": cli("walk-forward", *source, "--from", split, "--report", "w.html").json,
    }
    pages = {name: check_page(browser, (tmp_path / name).as_uri()) for name in told}
    for name, summary in told.items():
        figures = tiles(pages[name])
        assert pages[name].inner_text("#verdict h2").endswith(summary["verdict"])
        assert value(figures["Trades"]) == summary["trades"]
        assert value(figures["Net, in points"]) == pytest.approx(summary["net"] * 1e5, abs=1)
        if name != folder / REPORT:
            assert value(figures["Profit, USD"]) == summary["profit"]
            assert f"{abs(summary['profit']):,.2f} USD" in pages[name].inner_text("#result h2")
        assert value(figures["Sharpe ratio"]) == pytest.approx(summary["sharpe"], abs=0.006)

    with (tmp_path / "b.csv").open() as lines:
        written = [
            (row["exit_time"][:16].replace("T", " "), float(row["exit_price"]))
            for row in csv.DictReader(lines)
        ]
    assert [(row[3], float(row[5])) for row in cells(pages["b.html"], "#trades")][::-1] == written
    windows = cells(pages["w.html"], "#windows")
    assert len(windows) == told["w.html"]["trainings"]
    assert {row[5] for row in windows} <= {"proven", "unproven", "losing"}
    assert ["retraining", "0 6 * * sat"] in cells(pages["w.html"], "#settings")
    assert sum(value(row[8]) for row in cells(pages["b.html"], "#trades")) == pytest.approx(
        told["b.html"]["profit"]
    )
    assert sum(value(row[3]) for row in windows) == told["w.html"]["trades"]

    (folder / FINDINGS).write_bytes(b"{")
    assert cli("backtest", *tested, "b.html").status == 0


def test_a_losing_test_of_a_proven_bundle_opens_with_the_loss_and_its_worst_trade_can_be_found(
    browser, tmp_path
):
    proven = Verdict(outcome="proven", reasons=[])
    losing = subject(generate(9_000), verdict=proven, costs=Costs(50e-5))
    trades, bars = losing.result.trades, losing.result.bars
    worst = trades[trades["net"].argmin()]
    page = open_report(browser, tmp_path, losing)

    assert page.locator(".lead.bad h2").inner_text().startswith("Lost")
    assert len(cells(page, "#trades")) < len(trades)
    page.click("#trades th:has-text('Points')")
    assert value(cells(page, "#trades")[0][7]) == pytest.approx(worst["net"] * 1e5, abs=0.1)
    page.click("#trades tbody tr")
    exits = next(trace for trace in traces(page, ".candles .chart") if trace["name"] == "exit")
    assert (to_iso(bars.time[worst["exit_bar"]]), worst["exit_price"]) in zip(
        exits["x"], exits["y"], strict=True
    )


def test_bars_before_and_after_the_training_window_are_both_out_of_sample(browser, tmp_path):
    spanning = subject(generate(3_000, edge=1), range(1_000, 2_900))
    entries = spanning.result.trades["entry_bar"]
    before, after = (entries < 1_000).sum(), (entries >= 2_900).sum()
    page = open_report(browser, tmp_path, spanning)

    assert page.inner_text(".lead:not(.good) h2").endswith("partly on training bars")
    assert value(tiles(page)["Trades"]) == len(entries)
    counts = [value(row[1]) for row in cells(page, "#periods")]
    assert counts == [before, len(entries) - before - after, after, before + after]
    gated = studies.BaselineResults(spanning).gated().trades["entry_bar"]
    assert {*gated} >= {*entries[entries < 1_000]}
    assert not ((gated >= 1_000) & (gated < 2_900)).any()


def test_a_test_wholly_on_training_bars_is_compared_with_nothing():
    html = report(subject(generate(3_000, edge=1), range(3_000)))

    assert "on training bars" in html
    assert "random runs" not in html


def test_the_breakdowns_add_up_and_the_costs_are_those_that_the_tester_charged():
    bars = generate(9_000, seed=2)
    rule = manifest(datetime(2000, 1, 1)).rule._replace(stop_multiple=1.0)
    costly = subject(bars, costs=Costs(12e-5, 7e-5, 2e-5, -3e-5, 1e-5), rule=rule)
    result, trades = costly.result, costly.result.trades
    by_rule = ~np.isin(trades["reason"], (Reason.STOP, Reason.TAKE_PROFIT, Reason.END))
    moves = trades["side"] * (bars.open[trades["exit_bar"]] - bars.open[trades["entry_bar"]])
    charged = studies.costs_charged(costly.tester, result)

    assert (trades["net"] + sum(charged.values()))[by_rule] == pytest.approx(
        moves[by_rule], abs=1e-9
    )
    assert {*(charged["swap"] * 1e5).round()} >= {3, 0, -1}
    years = studies.by_period(result.times, result.equity, "Y")
    assert len(years) == 2
    assert sum(years.values()) == pytest.approx(trades["net"].sum())
    assert studies.by_hour(result).sum() == pytest.approx(trades["net"].sum())


def test_random_entries_trade_as_much_but_miss_the_edge():
    real = subject(generate(6_000, edge=1), models=(logistic_model((0, -900)), ALWAYS))
    flipped = subject(generate(6_000, edge=1), models=(logistic_model((0, 900)), ALWAYS))
    best = max(real, flipped, key=lambda one: one.result.equity[-1])
    runs = list(studies.BaselineResults(best).random_entries())

    assert max(run.equity[-1] for run in runs) < best.result.equity[-1]
    assert np.mean([len(run.trades) for run in runs]) == pytest.approx(len(best.result.trades), 0.1)


def test_names_and_reasons_stay_text(tmp_path, browser):
    verdict = Verdict(outcome="losing", reasons=[HOSTILE], basis=HOSTILE)
    daily = subject(generate(3_000, timeframe=Timeframe.D1), verdict=verdict)
    page = open_report(browser, tmp_path, replace(daily, symbol=HOSTILE, caveats=[HOSTILE]))

    assert page.inner_text("#verdict").count(HOSTILE) == 2
    assert HOSTILE in page.inner_text("#result")
    assert cells(page, "#trades")[0][6] == f"{HOSTILE} D1"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bars", [102, 103, 160])
@pytest.mark.parametrize("models", [(ALWAYS, NEVER), (ALWAYS, ALWAYS)])
def test_a_few_bars_and_no_trade_or_one_still_make_a_report(bars, models):
    few = subject(generate(bars), models=models, costs=Costs())
    assert tile(report(few), "Trades") == len(few.result.trades)


@pytest.mark.slow
def test_a_report_on_three_million_bars_is_small_and_shows_its_worst_trade_bar_by_bar(
    browser, tmp_path
):
    long = subject(generate(3_000_000, timeframe=Timeframe.M1))
    worst = long.result.trades[long.result.trades["net"].argmin()]
    page = open_report(browser, tmp_path, long)

    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert max(traces(page)[1]["y"]) == pytest.approx(long.result.equity.max() * 1e5)
    page.click("#trades th:has-text('Points')")
    page.click("#trades tbody tr")
    around = long.result.bars.time[worst["entry_bar"] - 30 : worst["entry_bar"] + 1]
    assert traces(page, ".candles .chart")[0]["x"][:31] == [*map(to_iso, around)]
