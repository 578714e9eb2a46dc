import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metagate.core.bar_checks import are_calm, price_jumps, sound_bars, unsound_bars
from metagate.core.bars import Bars
from metagate.core.timeframes import DAY, HOUR, Timeframe
from metagate.data import read_bars
from metagate.simulator.markets import generate

PRICES = ("open", "high", "low", "close")


def walk(count=100):
    path = (1.1 * np.exp(np.random.default_rng(0).normal(0, 1e-3, count + 1).cumsum())).round(5)
    opened, close = path[:-1].copy(), path[1:].copy()
    high, low = np.maximum(opened, close) + 3e-4, np.minimum(opened, close) - 3e-4
    time, zeros = np.arange(count) * HOUR, np.zeros(count, np.int64)
    return Bars(time, opened, high, low, close, zeros * 1.0, zeros, "EURUSD", Timeframe.H1, 5)


@pytest.mark.parametrize("row", [0, 50, 99])
@pytest.mark.parametrize(
    ("columns", "factor", "reason"),
    [
        (["low"], 0, "zero"),
        (["close"], np.nan, "missing"),
        (["high"], np.inf, "missing"),
        (["high"], 0.99, "enclose"),
        (["high"], 10, "absurd"),
        (["high"], 1.5, "absurd"),
        (["low"], 0.1, "absurd"),
    ],
)
def test_one_bad_price_costs_only_its_own_bar(row, columns, factor, reason):
    bars = walk()
    for name in columns:
        getattr(bars, name)[row] *= factor
    kept, dropped = sound_bars(bars)
    ((why, times),) = dropped.items()
    assert (len(kept), times.tolist(), reason in why) == (99, [row * HOUR], True)


def test_a_whole_bar_at_ten_times_the_price_is_absurd_but_a_lasting_move_is_a_jump():
    spike, split = walk(), walk()
    for name in PRICES:
        getattr(spike, name)[50] *= 10
        getattr(split, name)[50:] /= 10
    assert [times.tolist() for times in sound_bars(spike)[1].values()] == [[50 * HOUR]]
    assert sound_bars(split)[1] == {}
    assert np.flatnonzero(price_jumps(split)).tolist() == [50]


@pytest.mark.parametrize(("row", "shift"), [(0, 30), (50, 30), (50, -30), (98, 30), (99, 30)])
def test_one_bad_time_costs_only_its_own_bar(row, shift):
    bars = walk()
    bars.time[row] += shift * DAY
    kept, _ = sound_bars(bars, latest_time=100 * HOUR if row > 90 else np.inf)
    assert kept.time.tolist() == np.delete(walk().time, row).tolist()


@given(st.lists(st.tuples(st.sampled_from(PRICES), st.integers(0, 9), st.floats())), st.data())
def test_whatever_is_kept_is_positive_ordered_and_in_time(edits, data):
    bars = walk(10)[: data.draw(st.integers(0, 10))]
    bars.time[:] = [data.draw(st.integers(0, 20)) for _ in bars.time]
    for name, row, value in edits:
        getattr(bars, name)[row : row + 1] = value
    with np.errstate(over="ignore"):
        kept, dropped = sound_bars(bars)
    assert len(kept) + sum(map(len, dropped.values())) == len(bars)
    assert (np.diff(kept.time) > 0).all()
    assert ((kept.low > 0) & (kept.low <= kept.close) & (kept.close <= kept.high)).all()


@pytest.mark.parametrize("name", ["book/EURCHF_H1", "book/USDCHF_H1", "bars/ADAUSD_H1"])
def test_real_shocks_are_sound(shared, name):
    path = shared / f"data/{name}.csv"
    bars = read_bars(path)
    assert len(bars) == len(path.read_bytes().splitlines()) - 1
    assert sound_bars(bars)[1] == {}


def test_the_rules_need_numpy_alone():
    code = "import sys, metagate.core.bar_checks; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow", "scipy"} & set(loaded)


@pytest.mark.parametrize("seed", range(5))
def test_calm_bars_are_never_unsound(seed):
    draw = np.random.default_rng(seed)
    clean = generate(50, seed=seed)
    assert are_calm(clean, clean.close[-1])
    for _ in range(200):
        bars = clean[np.arange(50)]
        column = getattr(bars, draw.choice(["time", "open", "high", "low", "close"]))
        factors = [0, -1, 0.1, 0.999, 1.001, 1.2, 10] + [np.nan, np.inf] * (column is not bars.time)
        column[draw.integers(50)] *= draw.choice(factors)

        if are_calm(bars, clean.close[-1]):
            assert not unsound_bars(bars)
            assert not price_jumps(bars).any()
