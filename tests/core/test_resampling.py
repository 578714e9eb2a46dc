from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metagate.core.costs import Costs
from metagate.core.resampling import built_from, can_build
from metagate.core.rule import Limits
from metagate.core.timeframes import HOUR, Timeframe
from metagate.simulator.markets import generate
from metagate.trainer.backtest import tester
from metagate.trainer.hours.thin import find_hours

H1, H4, D1 = Timeframe.H1, Timeframe.H4, Timeframe.D1


def quotes_of(bars):
    return tester.Tester(bars, Costs(bars.point), Limits(), find_hours(bars), once=True).quotes


@pytest.mark.parametrize(
    ("timeframe", "shorter", "possible"),
    [("H4", "H1", True), ("MN1", "H12", True), ("H1", "H4", False), ("H4", "H3", False),
     ("MN1", "W1", False), ("W1", "W1", True), ("D1", "W1", False)],
)  # fmt: skip
def test_a_timeframe_is_built_only_from_bars_that_fit_inside_its_own(timeframe, shorter, possible):
    assert can_build(Timeframe(timeframe), Timeframe(shorter)) is possible


@given(st.integers(0, 30), st.integers(60, 120), st.sampled_from(["H2", "H4", "H12", "D1"]))
def test_every_built_bar_is_whole_and_agrees_with_pandas(first, stop, name):
    hourly, timeframe = generate(120, start=datetime(2020, 1, 6))[first:stop], Timeframe(name)
    groups = hourly.to_frame().resample(f"{timeframe.seconds}s")
    ways = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    expected = groups.agg(ways)[groups.size() == timeframe.seconds // HOUR]

    built = built_from(hourly, timeframe).to_frame()

    assert list(built.index) == list(expected.index)
    assert np.array_equal(built[list(ways)], expected)


def test_an_order_pays_the_spread_at_the_open_and_not_the_long_bars_smallest():
    hourly = generate(2_400, spread_points=10)
    hourly.spread[hourly.time % H4.seconds == 0] = 20
    hourly.spread[hourly.time % H4.seconds == 2 * HOUR] = 0

    built = built_from(hourly, H4)
    quotes = quotes_of(built)

    assert set(built.spread) == {10}
    assert quotes.spread[~quotes.dipped].min() >= 20


def test_bars_that_record_no_spread_are_no_cheaper_once_built():
    built = built_from(generate(2_400, spread_points=0), H4)
    costs = Costs(built.point, spread_share=2e-4)

    quotes = tester.Tester(built, costs, Limits(), find_hours(built), once=True).quotes

    assert quotes.spread.min() >= np.floor(2e-4 * built.open.min() / built.point)


def test_a_daily_order_that_waits_is_priced_by_the_hourly_bar_in_which_it_is_sent():
    hourly = generate(4_800)
    daily = built_from(hourly, D1)
    quotes, tuesday = quotes_of(daily), 101

    assert (quotes.waits, quotes.approximate) == (True, False)
    assert quotes.bid[tuesday] == hourly.open[hourly.time == daily.time[tuesday] + 2 * HOUR]
