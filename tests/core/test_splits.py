"""A split changes no holder's wealth, so it must reach neither a model nor a trade."""

from dataclasses import replace

import numpy as np
import pytest

from metagate.core.bars import Bars
from metagate.core.splits import adjust_for_splits
from metagate.core.timeframes import HOUR, Timeframe
from metagate.data import read_bars
from metagate.data.oddities import find_oddities

PRICES = ("open", "high", "low", "close")


def share(count=300):
    path = (100 * np.exp(np.random.default_rng(0).normal(0, 0.004, count + 1).cumsum())).round(2)
    opened, close = path[:-1], path[1:]
    high, low = np.maximum(opened, close) + 0.1, np.minimum(opened, close) - 0.1
    time, spread = np.arange(count) * HOUR, np.full(count, 4)
    return Bars(time, opened, high, low, close, np.ones(count), spread, "ACME", Timeframe.H1, 3)


def unadjusted(bars, row, ratio):
    """As the bars were quoted, if each share became `ratio` shares at `row`."""
    factor = np.where(np.arange(len(bars)) < row, ratio, 1)
    return replace(bars, **{name: getattr(bars, name) * factor for name in PRICES})


@pytest.mark.parametrize("ratio", [1.5, 2, 2.5, 3, 4, 7, 20, 50, 1 / 2, 1 / 8, 1 / 10, 1 / 17])
def test_a_split_is_taken_out_and_named(ratio):
    adjusted, (caveat,) = adjust_for_splits(unadjusted(share(), 100, ratio))
    for name in PRICES:
        assert getattr(adjusted, name) == pytest.approx(getattr(share(), name), abs=1e-3)
    assert adjusted.spread[[0, -1]].tolist() == [np.ceil(round(4 / ratio, 6)), 4]
    assert "1970-01-05T04:00:00" in caveat


def test_two_splits_compound_and_the_night_s_own_move_stays():
    moved = unadjusted(share(), 100, 1.02)
    adjusted, _ = adjust_for_splits(unadjusted(unadjusted(moved, 100, 4), 200, 1 / 10))
    assert adjusted.close == pytest.approx(moved.close, abs=1e-3)


@pytest.mark.parametrize(("ratio", "keep"), [(1.25, False), (1 / 1.75, False), (2, True)])
def test_a_jump_that_may_be_news_is_kept_but_never_in_silence(ratio, keep):
    quoted = unadjusted(share(), 100, ratio)
    bars, (caveat,) = adjust_for_splits(quoted, keep=keep)
    assert (bars.close == quoted.close).all()
    assert "books it in full" in caveat


def test_a_penny_stock_s_tick_is_no_split():
    prices = np.tile([0.01, 0.02], 150)
    assert adjust_for_splits(replace(share(), digits=2, **dict.fromkeys(PRICES, prices)))[1] == []


def test_apple_s_four_for_one(shared):
    quoted = read_bars(shared / "data/field/aapl_split.csv")
    assert any("(4 for 1)" in oddity for oddity in find_oddities(quoted))
    assert adjust_for_splits(quoted)[0].close.tolist() == [126.079, 124.764, 128.248, 128.027]
