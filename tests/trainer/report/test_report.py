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
from metagate.core.settings import Market
from metagate.core.timeframes import Timeframe, to_datetime
from metagate.simulator.markets import generate, write_export
from metagate.trainer.backtest.bundle_test import BundleTest
from metagate.trainer.report import Subject, report, studies
from metagate.trainer.validation.evidence import FINDINGS
from tests.browser import HOSTILE, check_page
from tests.bundles import ALWAYS, NEVER, logistic_model, manifest

SECTIONS = [
    *("Result on unseen bars", "Against no gate, and against chance", "As costs rise", "By hour"),
    *("By year", "Timing, beyond being in the market", "Candidates", "Which features matter"),
]
REVERTING = logistic_model((900, 0)), logistic_model((0, 500))


def subject(bars, trained_bars=1, models=REVERTING, **fields):
    """A backtest over all of `bars`."""
    last_bar = to_datetime(bars.time[trained_bars - 1])
    described = manifest(
        last_bar, timeframe=bars.timeframe, first_bar=datetime(1980, 1, 1), **fields
    )
    market = Market(symbol="EURUSD", timeframe=bars.timeframe)
    trial = BundleTest.of(Bundle(described, *models), bars, market, datetime(1980, 1, 1))
    return Subject.of_trial("Backtest", trial, trial.backtest(), ModelRegistry(Path("nowhere")))


def tile(html, name):
    return float(re.search(rf"{name}</dt><dd[^>]*>([^<]*)", html)[1].replace(",", ""))


@pytest.mark.slow
def test_each_command_s_report_has_every_section_and_its_own_figures(cli, tmp_path, browser):
    file = write_export(generate(5_000, edge=1), tmp_path / "EURUSD_H1.csv")
    split = f"{to_datetime(metagate.read_bars(file).time[4_500]):%Y-%m-%d}"
    source = ("--bars", file, "--json")
    trained = cli("train", *source, "--models", "m", "--until", split).json
    folder = tmp_path / trained["path"]
    told = {
        "b.html": cli("backtest", *source, "--models", "m", "--report", "b.html").json,
        "r.html": cli("replay", *source, "--models", "m", "--report", "r.html").json,
        "w.html": cli("walk-forward", *source, "--from", split, "--report", "w.html").json,
        folder / REPORT: ModelRegistry(folder.parent).manifest(folder.name).verdict.unseen
        | trained,
    }
    for name, summary in told.items():
        page = check_page(browser, (tmp_path / name).as_uri())
        verdict, *sections = page.locator("h2").all_inner_texts()
        assert verdict.lower().startswith(summary["verdict"])
        assert sections == SECTIONS
        assert tile(page.content(), "Trades") == summary["trades"]
        assert tile(page.content(), "Net, in points") == pytest.approx(summary["net"] * 1e5, abs=1)

    (folder / FINDINGS).write_bytes(b"{")
    assert cli("backtest", *source, "--models", "m", "--report", "b.html").status == 0


def test_training_bars_count_in_no_figure():
    bars = generate(3_000, edge=1)
    partly, wholly = subject(bars, 2_000), subject(bars, 3_000)
    later = partly.traded.trades[partly.traded.trades["entry_bar"] >= 2_000]

    assert tile(report(partly), "Trades") == len(later) < len(partly.traded.trades)
    assert tile(report(partly), "Net, in points") == pytest.approx(later["net"].sum() * 1e5, abs=1)
    assert "No result" in report(wholly)
    assert "<dd" not in report(wholly)


def test_the_breakdowns_add_up_and_the_costs_are_those_that_the_tester_charged():
    bars = generate(9_000, seed=2)
    rule = manifest(datetime(2000, 1, 1)).rule._replace(stop_multiple=1.0)
    costly = subject(bars, costs=Costs(12e-5, 7e-5, 2e-5), rule=rule)
    result, trades = costly.traded, costly.traded.trades
    by_rule = np.isin(trades["reason"], range(9))
    mid_moves = trades["side"] * (bars.open[trades["exit_bar"]] - bars.open[trades["entry_bar"]])

    gross = trades["net"] + studies.costs_paid(costly.tester, result)
    assert gross[by_rule] == pytest.approx(mid_moves[by_rule], abs=1e-9)
    assert len(studies.by_year(result)) == 2
    assert sum(studies.by_year(result).values()) == pytest.approx(trades["net"].sum())
    assert studies.by_hour(result).sum() == pytest.approx(trades["net"].sum())


def test_random_entries_trade_as_much_but_miss_the_edge():
    real = subject(generate(6_000, edge=1), models=(logistic_model((0, -900)), ALWAYS))
    flipped = subject(generate(6_000, edge=1), models=(logistic_model((0, 900)), ALWAYS))
    best = max(real, flipped, key=lambda one: one.traded.equity[-1])
    runs = list(studies.random_entries(best, best.traded))

    assert max(run.equity[-1] for run in runs) < best.traded.equity[-1]
    assert np.mean([len(run.trades) for run in runs]) == pytest.approx(len(best.traded.trades), 0.1)


def test_daily_bars_get_the_pricing_remark_and_names_stay_text(tmp_path, browser):
    rule = manifest(datetime(2000, 1, 1)).rule._replace(pause_from=86_100, pause_until=3_600)
    verdict = Verdict(outcome="losing", reasons=[HOSTILE], basis=HOSTILE)
    daily = subject(generate(3_000, timeframe=Timeframe.D1), rule=rule, verdict=verdict)
    (tmp_path / "r.html").write_text(report(replace(daily, symbol=HOSTILE)), encoding="utf-8")

    text = check_page(browser, (tmp_path / "r.html").as_uri()).inner_text("main")
    assert text.count(HOSTILE) == 3
    assert "priced at the bar's open" in text
    assert "but at least 10;" in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bars", [102, 103, 160])
@pytest.mark.parametrize("models", [(ALWAYS, NEVER), (ALWAYS, ALWAYS)])
def test_a_few_bars_and_no_trade_or_one_still_make_a_report(bars, models):
    few = subject(generate(bars), models=models, costs=Costs())
    assert tile(report(few), "Trades") == len(few.traded.trades)


@pytest.mark.slow
def test_three_million_bars_make_a_small_report_that_keeps_the_worst_moment():
    long = subject(generate(3_000_000, timeframe=Timeframe.M1))
    long.traded.equity[1_234_567] = 1e3
    html = report(long)
    assert len(html) < 10_000_000
    assert "100000000.0" in html
