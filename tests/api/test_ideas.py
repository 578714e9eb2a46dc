"""A trader's own rules and related markets, from the settings to the trades."""

from dataclasses import replace

import numpy as np
import pytest

import metagate
from metagate.core.rule import BUY
from metagate.simulator.markets import generate, write_export

SLOW = pytest.mark.slow


def led_by(leader, share, seed):
    """A market that follows the leader's last move by this share of its own usual move."""
    own = generate(len(leader), seed=seed)
    usual = np.convolve(np.abs(own.close - own.open), np.full(50, 1 / 50))[: len(own) - 1]
    added = np.r_[0, share * usual * np.sign(leader.close - leader.open)[:-1]].cumsum().round(5)
    opens, closes = (own.open + np.r_[0, added[:-1]]).round(5), (own.close + added).round(5)
    high = np.maximum(own.high + added, np.maximum(opens, closes)).round(5)
    low = np.minimum(own.low + added, np.minimum(opens, closes)).round(5)
    return replace(own, open=opens, high=high, low=low, close=closes)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=SLOW) for n in (1, 2, 3))])
def test_a_lead_is_proven_with_the_related_market_and_not_without(cli, tmp_path, seed):
    leader = generate(10_000, seed=100 + seed, symbol="GBPUSD")
    write_export(leader, tmp_path / "GBPUSD_H1.csv")
    write_export(led_by(leader, 0.25, seed), tmp_path / "EURUSD_H1.csv")
    source = ("--bars", "EURUSD_H1.csv", "--models", "models", "--json")
    until = ("--until", "2016-07-01")

    alone = cli("train", *source, *until).json
    beside = cli("train", *source, *until, "--set", "training.related=GBPUSD").json
    tested, traded = cli("backtest", *source).json, cli("replay", *source).json

    assert (alone["verdict"], beside["verdict"]) == ("unproven", "proven")
    assert beside["effect"]["tried"] == 2
    assert tested["net"] > 0
    assert traded == tested


def test_every_rule_is_in_the_bundle_and_shapes_its_trades(tmp_path):
    bars, events = generate(5_000, edge=0.9), tmp_path / "events.csv"
    days = np.unique(bars.time.astype("datetime64[s]").astype("datetime64[D]"))
    events.write_text("time,currency\n" + "".join(f"{day} 12:10,USD\n" for day in days))
    rule = {
        "sides": "sell",
        "entry_hours": "10:00-18:00",
        "entry_days": "mon-thu",
        "close_at_session_end": True,
        "max_hold_bars": 3,
        "trailing_multiple": 1,
        "skip_unfamiliar": True,
    }
    risk = {"risk.blackouts": events}
    trained = metagate.train(bars[:4_000], tmp_path / "m", settings={"rule": rule} | risk)

    tested = metagate.backtest(bars, tmp_path / "m", settings=risk)

    for trades in (trained.trades_frame(), tested.trades_frame()):
        entered, left = trades.entry_time.dt, trades.exit_time.dt
        assert set(trades.side) == {"sell"}
        assert {10, 11, 13} <= set(entered.hour) <= {10, 11, 13, 14, 15, 16, 17}
        assert set(entered.day_of_week) == {0, 1, 2, 3}
        assert (entered.date == left.date).all()
        assert (left.hour.max(), (left.hour - entered.hour).max()) == (18, 3)
        assert {"stop", "session_end", "time_limit"} <= set(trades.exit_reason)
    assert trained.manifest.familiar
    assert metagate.replay(bars, tmp_path / "m", settings=risk).rows() == tested.rows()
    assert "trained with risk.blackouts" in str(metagate.backtest(bars, tmp_path / "m").caveats)


@pytest.mark.parametrize(
    "recipe", ["default", pytest.param("article-fast", marks=pytest.mark.slow)]
)
def test_a_label_of_ones_and_zeros_trades_long_only(tmp_path, recipe):
    @metagate.label(horizon=2)
    def rises(bars):
        return np.r_[bars.close[2:] > bars.close[:-2] + 0.0003, np.nan, np.nan]

    bars, few = generate(4_000, edge=1), {"training.article.candidates": 2}
    trained = metagate.train(bars, tmp_path, label=rises, recipe=recipe, settings=few)

    assert trained.manifest.rule.only_side == BUY
    assert set(trained.trades_frame().side) == {"buy"}
    with pytest.raises(metagate.InputError, match=r"rule\.sides"):
        metagate.train(bars, tmp_path, label=rises, settings={"rule.sides": "sell"})


def test_related_bars_from_python_reach_built_in_and_own_features():
    @metagate.feature(lookback=1)
    def ratio(bars):
        return bars.close / bars.related["GBPUSD"].close

    own, other = generate(1_500), generate(1_500, seed=1)
    settings = {"training.related": ["GBPUSD", "H4", "EURUSD"]}

    frame = metagate.compute_features(
        own.with_related({"GBPUSD": other}), features=[ratio], settings=settings
    )

    assert frame.ratio.iloc[-1] == np.float32(own.close[-1] / other.close[-1])
    assert {"momentum_1_GBPUSD", "unrest_6_H4"} <= set(frame)
    assert "momentum_1_EURUSD" not in frame
    with pytest.raises(metagate.InputError, match="GBPUSD H1 has no bars"):
        metagate.compute_features(own, settings=settings)
