from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metagate.core.errors import InputError
from metagate.core.feature_families import FAMILIES, Role
from metagate.core.features import Features
from metagate.core.manifest import FeatureSpec
from metagate.core.thin_times import ThinTimes
from metagate.simulator.markets import generate
from metagate.trainer.hours.thin import find_hours
from tests.quoted import as_bars, quotes
from tests.trainer.making import with_other_future


def features(digits=5, **families):
    return Features(FeatureSpec(families=families, digits=digits))


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=12)
@given(
    periods=st.lists(st.integers(1, 600), min_size=1, max_size=4, unique=True),
    scale=st.sampled_from([(0.5, 5), (150.0, 3), (50_000.0, 2), (90_000.0, 8), (20.0, 0)]),
    seed=st.integers(0, 1000),
)
def test_the_daemons_short_window_gives_the_testers_row_bit_for_bit(family, periods, scale, seed):
    price, digits = scale
    bars = generate(5_000, seed=seed, price=price, digits=digits)
    own = features(digits, **{family: periods})
    rows = own.rows(bars)

    assert np.isfinite(rows).all()
    for row in (
        0,
        4_095,
        4_096,
        len(rows) - 1,
        *np.random.default_rng(seed).integers(4_000, size=8),
    ):
        assert own.newest(bars[row : row + own.lookback]).tobytes() == rows[row].tobytes()


@pytest.mark.parametrize(
    ("timeframe", "zone"), [("M15", "Europe/London"), ("H1", "UTC"), ("H4", "UTC")]
)
def test_the_two_windows_agree_around_thin_times_and_changes_of_the_clock(timeframe, zone):
    bars = as_bars(quotes(zone), timeframe)
    spec = FeatureSpec(families=dict.fromkeys(FAMILIES, (2, 240)), digits=5)
    own = Features(spec, thin=ThinTimes(find_hours(bars), bars.timeframe.seconds))
    bars = bars[max(bars.index_of(datetime(2019, 3, 7)) - own.lookback, 0) :][: own.lookback + 600]

    newest = [own.newest(bars[row : row + own.lookback]) for row in range(601)]

    assert np.concatenate(newest).tobytes() == own.rows(bars).tobytes()


def test_later_bars_change_no_earlier_row():
    bars, own = generate(1_000), features(**dict.fromkeys(FAMILIES, (3, 50)))
    changed = with_other_future(bars, generate(1_000, seed=1), 700)
    settled = 700 - own.lookback + 1

    assert np.array_equal(own.rows(bars)[:settled], own.rows(changed)[:settled])
    assert not np.array_equal(own.rows(bars)[settled], own.rows(changed)[settled])


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_matches_a_plain_calculation(family):
    bars = generate(900)
    close, volume = pd.Series(bars.close), pd.Series(bars.volume + 1)
    squares = (close.diff() / close.rolling(2).max()) ** 2
    move = np.sqrt(squares.rolling(240).mean()) * close
    mean, low, high = close.rolling(24).mean(), close.rolling(24).min(), close.rolling(24).max()
    reach = pd.Series(bars.high - bars.low + bars.point)
    middle = pd.Series(bars.high + bars.low) / 2
    expected = {
        "mean_gap": mean - close,
        "stretch": (close - mean) / move,
        "momentum": close.diff(24) / move,
        "cross": (close.rolling(6).mean() - mean) / move,
        "channel": 2 * (close - low) / (high - low) - 1,
        "midpoint": (close - middle.rolling(24).mean()) / move,
        "close_location": 2
        * (close - middle).rolling(24).sum()
        / (reach - bars.point).rolling(24).sum(),
        "unrest": squares.rolling(24).mean() / squares.rolling(240).mean(),
        "range": reach.rolling(24).mean() / reach.rolling(240).mean(),
        "volume": volume.rolling(24).mean() / volume.rolling(240).mean(),
        "clock": pd.Series(pd.to_datetime(bars.time, unit="s").hour),
    }[family]
    own = features(**{family: (24,)})

    np.testing.assert_allclose(own.rows(bars)[:, 0], expected[own.lookback - 1 :], 1e-5, 1e-8)


def test_directions_flip_with_the_chart_and_contexts_do_not():
    bars, own = generate(600, price=100.0, digits=4), features(4, **dict.fromkeys(FAMILIES, (9,)))
    flipped = replace(bars, close=200 - bars.close, high=200 - bars.low, low=200 - bars.high)

    for role, one, other in zip(own.roles, own.rows(bars).T, own.rows(flipped).T, strict=True):
        assert np.corrcoef(one, other)[0, 1] * (-1 if role is Role.DIRECTION else 1) > 0.99


def test_a_market_at_a_standstill_gives_finite_rows():
    bars = generate(400)
    flat = np.full(400, 1.1)
    still = replace(bars, open=flat, high=flat, low=flat, close=flat, volume=flat * 0)

    assert np.isfinite(features(**dict.fromkeys(FAMILIES, (5,))).rows(still)).all()


def test_an_unknown_family_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'stretch'"):
        features(strech=(5,))
