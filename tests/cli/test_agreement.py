"""What was tested is what trades: `backtest` and `replay` write the same trades."""

from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import metagate
from metagate.api.replay import replay_test
from metagate.core.blackouts import Blackouts
from metagate.core.bundle import Bundle
from metagate.core.costs import Costs
from metagate.core.manifest import MarketHours
from metagate.core.quote_samples import sampled
from metagate.core.rule import EVERY_DAY, Rule
from metagate.core.settings import Market
from metagate.core.timeframes import DAY, HOUR, Timeframe, to_datetime, to_seconds
from metagate.simulator.markets import generate, write_export
from metagate.trainer.backtest.bundle_test import BundleTest
from metagate.trainer.hours.thin import find_hours
from tests.bundles import ALWAYS, logistic_model, manifest


def rules_of(**fields):
    """The other fields keep their defaults, which `st.builds` would draw at random."""
    return st.fixed_dictionaries(fields).map(lambda drawn: Rule(**drawn))


rules = rules_of(
    enter_gate=st.sampled_from([0.3, 0.5]),
    turn_gate=st.sampled_from([0.0, 0.5]),
    stay_gate=st.sampled_from([0.0, 0.25]),
    max_age_bars=st.sampled_from([0, 3, 150]),
    reverse=st.booleans(),
    stop_multiple=st.sampled_from([0.0, 0.05, 1.0, 12.0]),
    take_profit_multiple=st.sampled_from([0.0, 0.7]),
    pause_from=st.sampled_from([HOUR, DAY - 300]),
    pause_until=st.just(HOUR),
    cost_weight=st.sampled_from([0.0, 2.0]),
    charges=st.sampled_from([0.0, 1e-4]),
)


@settings(max_examples=60, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    timeframe=st.sampled_from(["M1", "M15", "H1", "H4", "D1", "W1"]),
    quoted=st.sampled_from([(0.57, 4), (1.1, 5), (150.0, 3), (50_000.0, 2), (4_000.0, 0)]),
    rule=rules,
    points=st.tuples(*[st.sampled_from([0, 1, 3.5])] * 3, *[st.sampled_from([0, -1.25, 0.4])] * 2),
    weekend=st.sampled_from([None, "fri 21:30", "fri 22:00"]),
    max_spread=st.sampled_from([None, 3]),
    weekends=st.booleans(),
    thin_times=st.booleans(),
)
def test_any_rule_costs_and_limits(
    seed, timeframe, quoted, rule, points, weekend, max_spread, weekends, thin_times
):
    (price, digits), random = quoted, np.random.default_rng(seed)
    shape = {"timeframe": timeframe, "price": price, "digits": digits, "weekends": weekends}
    bars = generate(
        750 if timeframe == "M1" else 420, seed=seed, start=datetime(2024, 3, 7, 20), **shape
    )
    bars = bars[random.random(len(bars)) > 0.05]  # holes, and with them gaps
    bars.spread = random.choice([0, 2, 3, 400], len(bars), p=[0.3, 0.4, 0.25, 0.05])
    costs = Costs(*(each * bars.point for each in points))
    scale = 2 / np.diff(bars.close).std()
    hours = find_hours(bars) if thin_times else MarketHours()
    if thin_times and seed % 2:  # as if the terminal had given its quotes for most of the bars
        known = bars[random.random(len(bars)) > 0.2]
        late = 3 * HOUR * (bars.timeframe.seconds >= DAY)
        bid = known.close if late else known.open
        times, bids = np.c_[known.time, known.time + late].ravel(), bid.repeat(2)
        bars.samples = sampled(times, bids, bids + 4 * bars.point)
    described = manifest(
        datetime(2001, 1, 1),
        timeframe=timeframe,
        digits=digits,
        rule=rule,
        costs=costs,
        hours=hours,
    )
    bundle = Bundle(described, logistic_model((scale, 0)), logistic_model((scale, -scale / 4), 0.5))
    risk = {
        "max_spread_points": max_spread,
        "flat_weekend_from": None if timeframe == "W1" else weekend,
    }
    market = Market(symbol="EURUSD", timeframe=timeframe, risk=risk)
    trial = BundleTest.of(bundle, bars, market)

    tested, traded = trial.backtest(), replay_test(trial)

    assert traded.rows() == tested.rows()
    assert traded.summary() == tested.summary()
    interpreted = BundleTest.of(bundle, bars, market, once=True).backtest()
    assert (interpreted.rows(), interpreted.summary()) == (tested.rows(), tested.summary())


@pytest.mark.parametrize(("timeframe", "count"), [("M15", 4_000), ("H1", 1_000), ("H4", 400)])
def test_a_market_that_closes_early_is_flat_at_every_weekend_and_at_easter(timeframe, count):
    bars = generate(count, timeframe=timeframe, end=datetime(2024, 4, 13))
    good_friday = bars.time // DAY == to_seconds(datetime(2024, 3, 29)) // DAY
    bars = bars[(bars.time % DAY < 18 * HOUR) & ~good_friday]
    bundle = Bundle(
        manifest(datetime(2024, 3, 21), timeframe=timeframe, rule=Rule()), ALWAYS, ALWAYS
    )
    market = Market(symbol="EURUSD", timeframe=timeframe, risk={"flat_weekend_from": "fri 22:00"})
    trial = BundleTest.of(bundle, bars, market)

    tested, traded = trial.backtest(), replay_test(trial)

    assert traded.rows() == tested.rows()
    exits = [str(row["exit_time"])[:10] for row in tested.rows() if row["exit_reason"] == "weekend"]
    assert exits == ["2024-03-22", "2024-03-28", "2024-04-05", "2024-04-12"]


own_rules = rules_of(
    turn_gate=st.sampled_from([0.0, 0.5]),
    stay_gate=st.sampled_from([0.0, 0.25]),
    max_age_bars=st.sampled_from([0, 4]),
    reverse=st.booleans(),
    stop_multiple=st.sampled_from([0.0, 1.0, 12.0]),
    take_profit_multiple=st.sampled_from([0.0, 2.0]),
    only_side=st.sampled_from([0, 0, 1, -1]),
    entry_from=st.sampled_from([0, 10 * HOUR, 21 * HOUR]),
    entry_until=st.sampled_from([0, 17 * HOUR + 1_800]),
    entry_days=st.sampled_from([EVERY_DAY, 0b0011011]),
    close_at_session_end=st.booleans(),
    trailing_multiple=st.sampled_from([0.0, 0.1, 1.5]),
    break_even_multiple=st.sampled_from([0.0, 0.3]),
)
RELATED = {  # by the market's timeframe
    "M15": ["M5", "M15", "H4"],
    "H1": ["M15", "H1", "D1"],
    "H4": ["H1", "H4", "W1"],
    "D1": ["H4", "D1", "MN1"],
}


@metagate.feature(lookback=30)
def related_change(bars):
    close = bars.related["OTHER1"].close
    return np.r_[np.full(29, np.nan), close[29:] - close[:-29]] * 300


def with_gappy_related(bars, random):
    related = {}
    for number, timeframe in enumerate(map(Timeframe, RELATED[bars.timeframe])):
        count = 70 + (bars.time[-1] - bars.time[0]) // timeframe.seconds
        end = to_datetime(bars.time[-1] + bars.timeframe.seconds)
        other = generate(
            int(count), seed=number, timeframe=timeframe, end=end, weekends=bool(number)
        )
        related[f"OTHER{number}"] = other[random.random(len(other)) > 0.04]
    return bars.with_related(related)


@settings(max_examples=40, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    timeframe=st.sampled_from(list(RELATED)),
    rule=own_rules,
    blackouts=st.sampled_from([None, "no entry", "closes"]),
    related_late_seconds=st.sampled_from([None, 0, 3]),
    unfamiliar=st.booleans(),
    thin_times=st.booleans(),
)
def test_any_mix_of_the_users_own_rules(
    seed, timeframe, rule, blackouts, related_late_seconds, unfamiliar, thin_times
):
    random = np.random.default_rng(seed)
    bars = generate(400, seed=seed, timeframe=timeframe, start=datetime(2024, 3, 4))
    bars = bars[random.random(len(bars)) > 0.03]
    seconds, scale = bars.timeframe.seconds, 2 / np.diff(bars.close).std()
    if seconds >= DAY:
        rule = rule._replace(entry_from=0, entry_until=0, close_at_session_end=False)
    if blackouts:
        events = np.sort(random.integers(bars.time[0], bars.time[-1], 25)) // 900 * 900
        bars.blackouts = Blackouts(events - seconds, events + 900, blackouts == "closes", 0, 0)
    spec, weights = {"families": {"mean_gap": (3, 20)}, "digits": 5}, []
    if related_late_seconds is not None:
        bars, weights = with_gappy_related(bars, random), random.normal(0, 0.1, 19)
        spec["custom"] = {"related_change": 30}
        spec["related"] = {
            name: {"symbol": name, "timeframe": each.timeframe, "digits": 5}
            for name, each in bars.related.items()
        }
    described = manifest(
        datetime(2001, 1, 1),
        timeframe=timeframe,
        features=spec,
        rule=rule,
        costs=Costs(1e-4, slippage=2e-5),
        hours=find_hours(bars) if thin_times else MarketHours(),
        familiar={"mean_gap_20": (-6 / scale, 8 / scale)} if unfamiliar else {},
    )
    main, meta = (
        logistic_model((scale / 4, -scale / 4, *weights)),
        logistic_model((scale, 0, *weights), 1),
    )
    bundle = Bundle(
        described, main, meta, SimpleNamespace(features={"related_change": related_change})
    )
    trial = BundleTest.of(bundle, bars, Market(symbol="EURUSD", timeframe=timeframe))

    tested, traded = trial.backtest(), replay_test(trial, None, related_late_seconds or 0)

    assert len(tested.trades)
    assert traded.rows() == tested.rows()


def coarser(bars, timeframe):
    rules = {"open": "first", "high": "max", "low": "min", "close": "last"}
    frame = bars.to_frame().resample(f"{timeframe.seconds}s").agg(rules).dropna()
    return metagate.read_bars(frame, symbol=bars.symbol)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "name", "timeframe", "until"),
    [
        ("article", "bars/USDJPY_H1", None, "2021-01-01"),
        ("article-fast", "bars/EURUSD_M15", None, "2021-07-01"),
        ("article-fast", "bars/XAUUSD_H1", Timeframe.H4, "2020-01-01"),
        ("article-fast", "bars/EURUSD_M15", Timeframe.H4, "2021-07-01"),
        ("article-fast", "bars/GBPUSD_H1", Timeframe.D1, "2020-01-01"),
        ("article-fast", "bars/XAUUSD_H1", Timeframe.D1, "2020-01-01"),
        # On most real files `default` abstains, which leaves no trade to compare.
        ("default", "bars/EURGBP_H1", None, "2020-01-01"),
        ("default", "bars/EURUSD_M15", None, "2021-07-01"),
        ("default", "book/AUDNZD_H1", None, "2022-01-01"),
        ("default", "book/AUDNZD_H1", Timeframe.H4, "2020-01-01"),
    ],
)
def test_real_bars(shared, cli, tmp_path, recipe, name, timeframe, until):
    path = shared / "data" / f"{name}.csv"
    if timeframe:
        bars = coarser(metagate.read_bars(path), timeframe)
        path = write_export(bars, tmp_path / f"{bars.symbol}_{timeframe}.csv")
    source = ("--bars", path, "--models", "models", "--json")
    assert cli("train", *source, "--until", until, "--recipe", recipe).json["bundle"]

    tested = cli("backtest", *source, "--from", until, "--trades", "tested.csv").json
    traded = cli("replay", *source, "--from", until, "--trades", "traded.csv").json

    assert tested["trades"] > 0
    assert traded == tested
    assert (tmp_path / "traded.csv").read_bytes() == (tmp_path / "tested.csv").read_bytes()
