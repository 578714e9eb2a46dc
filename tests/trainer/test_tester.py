"""Fills worked out on paper. Prices are whole points, and a bar's true range is 10."""

import numpy as np
import pytest

from metagate.core.costs import Costs
from metagate.core.rule import Limits, Rule
from metagate.core.settings import CostSettings
from metagate.core.timeframes import DAY, HOUR
from metagate.simulator.markets import generate
from metagate.trainer.backtest import tester
from metagate.trainer.backtest.assumed_costs import resolve_costs
from tests.trainer.randomised import random_rule, random_signals

FIRST = 130  # a Monday, 10:00
QUIET = (1000, 1005, 995, 1000)


def trade(p_buy, *shapes, costs=Costs(2), **rule):  # noqa: B008
    bars = generate(FIRST + len(shapes), digits=0, spread_points=0)
    rows = np.array([QUIET] * FIRST + list(shapes), float)
    bars.open, bars.high, bars.low, bars.close = rows.T
    signal = np.r_[np.zeros(FIRST - 1), p_buy, [p_buy[-1]] * (len(shapes) + 1 - len(p_buy))]
    testing = tester.Tester(bars, costs, Limits())
    return testing.run(Rule(**rule), signal, np.ones(len(bars)), FIRST)


def fills(result):
    keys = ("side", "entry_price", "exit_price", "exit_reason", "net")
    return [tuple(row[key] for key in keys) for row in result.rows()]


def test_a_decision_fills_at_the_next_open_and_a_buy_pays_the_ask():
    result = trade([1, 0, 0], (1010, 1020, 1010, 1020), (1030, 1030, 1030, 1030), QUIET, QUIET)

    assert fills(result) == [("buy", 1012, 1030, "opposite", 18), ("sell", 1000, 1002, "end", -2)]
    assert result.equity.tolist() == [8, 18, 16, 16]
    assert result.rows()[0]["entry_time"] == "2015-01-12T10:00:00"


def test_a_stop_fills_at_its_price_even_in_the_entry_bar_and_bars_the_side():
    result = trade([1], (1000, 1000, 980, 1000), QUIET, stop_multiple=2.0)

    assert fills(result) == [("buy", 1002, 980, "stop", -22)]


def test_a_gap_past_the_stop_fills_at_the_open():
    result = trade([1], QUIET, (950, 1000, 950, 1000), stop_multiple=2.0)

    assert fills(result) == [("buy", 1002, 950, "stop", -52)]


def test_a_shorts_stop_is_triggered_by_the_ask():
    assert fills(trade([0], (1000, 1019, 1000, 1000), stop_multiple=2.0))[0][3] == "end"
    assert fills(trade([0], (1000, 1020, 1000, 1000), stop_multiple=2.0))[0][2:4] == (1022, "stop")


def test_a_bar_that_reaches_both_levels_counts_as_the_stop():
    levels = {"stop_multiple": 2.0, "take_profit_multiple": 2.0}

    assert fills(trade([1], (1000, 1050, 950, 1000), **levels))[0][3] == "stop"
    assert fills(trade([1], (1000, 1050, 990, 1000), **levels))[0][2:4] == (1020, "take_profit")


def test_commission_slippage_and_swap_are_paid():
    costs = Costs(2, commission=3, slippage=1, swap_long=-0.5)

    result = trade([1], *[QUIET] * 72, costs=costs)  # over Wednesday night

    assert fills(result) == [("buy", 1003, 999, "end", -4 - 3 - 5 * 0.5)]
    assert result.equity[[0, 14]].tolist() == [-6, -6.5]


def test_the_summary_adds_up():
    bars = [(1000, 1000, 1000, 1000), (1032,) * 4, (1032,) * 4, (1040,) * 4]
    summary = trade([1, 0, 0], *bars).summary()

    assert (summary["net"], summary["max_drawdown"]) == (20, 10)
    assert (summary["win_rate"], summary["profit_factor"]) == (0.5, 3)


def test_the_spread_floor_is_the_median_recorded_or_a_default_and_zero_must_be_asked_for():
    bars = generate(5, price=2.0, spread_points=0)
    assert resolve_costs(CostSettings(), bars).spread_floor == pytest.approx(24e-5)
    assert resolve_costs(CostSettings(spread_points=0), bars).spread_floor == 0

    bars.spread[:] = [0, 0, 4, 6, 50]
    assert resolve_costs(CostSettings(), bars).spread_floor == pytest.approx(6e-5)


@pytest.mark.parametrize("seed", range(40))
def test_passing_over_the_bars_that_change_nothing_changes_no_trade(seed, monkeypatch):
    bars, random = generate(1_200, seed=seed), np.random.default_rng(seed)
    limits = Limits(weekend_from=int(random.choice([0, 4 * DAY + 20 * HOUR])))
    testing = tester.Tester(bars, Costs(1e-4, slippage=1e-5), limits, once=True)
    rule, signals = random_rule(random), random_signals(random, len(bars))
    quick = testing.trades(rule, *signals, FIRST, len(bars))

    monkeypatch.setattr(
        "metagate.trainer.backtest.fills.next_active_bar", lambda *arguments: arguments[4]
    )

    assert len(quick) > 5
    assert testing.trades(rule, *signals, FIRST, len(bars)).tolist() == quick.tolist()
