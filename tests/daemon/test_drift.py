"""Live results are held against the expected ones, in ATRs."""

from dataclasses import replace

import numpy as np
import pytest

from metagate.core.expectation import expectation, z_score
from metagate.core.manifest import Expectation
from metagate.core.rule import BUY, FLAT, Rule
from metagate.daemon.risk.drift import is_underperforming
from metagate.data import read_bars
from metagate.simulator.markets import generate
from metagate.simulator.terminal import SimulatedAccount

TESTED_TRADES = 300


@pytest.mark.parametrize("demo", [True, False])
def test_results_far_below_expectation_stop_real_money_until_resume(make_rig, demo):
    expected = Expectation(trades=500, mean=0, deviation=1, mean_atrs=20, deviation_atrs=2)
    rig = make_rig({"allow_real_money": True}, account=SimulatedAccount(demo=demo))
    rig.start(outcome="proven", expected=expected, rule=Rule(stay_gate=0.3))
    for _ in range(5):
        assert not rig.heard("underperforming")
        rig.next_bar(BUY).next_bar(FLAT)

    assert len(rig.heard("underperforming")) == 1
    assert bool(rig.start().next_bar(BUY).exposure) == demo
    assert rig.command("resume").exposure == [0.1]


def trades(bars, seed, mean_bars):
    """The result and entry ATR of trades on random sides that pay a basis point each."""
    draw = np.random.default_rng(seed)
    ends = 100 + draw.geometric(1 / mean_bars, len(bars)).cumsum()
    ends = ends[ends < len(bars)]
    entries, exits = bars.open[ends[:-1]], bars.open[ends[1:]]
    atr = np.convolve(bars.high - bars.low, np.ones(100) / 100)[ends[:-1] - 1]
    return draw.choice([-1, 1], len(atr)) * (exits - entries) - 1e-4 * entries, atr


def halts(net, atr, shortfall_deviations=0.0):
    """The number of halts, each followed by `resume`, and the number of live trades."""
    expected = expectation(net[:TESTED_TRADES], atr[:TESTED_TRADES])
    live = net - shortfall_deviations * expected.deviation_atrs * atr
    count, scores = 0, []
    for trade in zip(live[TESTED_TRADES:].tolist(), atr[TESTED_TRADES:].tolist(), strict=True):
        scores = [*scores[-299:], z_score(expected, *trade)]
        if scores[-1] < 0 and is_underperforming(scores):
            count, scores = count + 1, []
    return count, len(net) - TESTED_TRADES


def trades_per_halt(samples, shortfall_deviations=0.0):
    count, total = np.sum([halts(*sample, shortfall_deviations) for sample in samples], axis=0)
    return total / max(count, 1)


def test_a_twentyfold_price_halts_no_more_often_and_a_shortfall_is_caught():
    bars = generate(8_000)
    growth = np.geomspace(1, 20, len(bars))
    bars = replace(bars, **{c: getattr(bars, c) * growth for c in ("open", "high", "low", "close")})
    samples = [trades(bars, seed, 3) for seed in range(4)]

    assert trades_per_halt(samples) > 2_000
    assert trades_per_halt(samples, 0.5) < 100


@pytest.mark.slow
def test_real_markets_halt_falsely_less_than_once_in_2000_trades(shared):
    markets = [read_bars(path) for path in sorted(shared.glob("data/bars/*.csv"))]
    samples = [trades(bars, seed, hold) for bars in markets for seed, hold in enumerate((2, 6, 24))]
    samples = [sample for sample in samples if len(sample[0]) > TESTED_TRADES]

    assert trades_per_halt(samples) > 2_000
    assert trades_per_halt(samples, 0.5) < 100
    assert trades_per_halt(samples, 1.0) < 30
