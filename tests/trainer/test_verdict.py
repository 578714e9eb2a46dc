"""The judge, given signals whose worth is known."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from metagate.core.timeframes import DAY, HOUR
from metagate.simulator.markets import generate
from metagate.trainer.causal.folds import time_blocks
from metagate.trainer.validation import timing
from metagate.trainer.validation.verdict import judge
from tests.trainer.making import prepared

BARS, FIRST = 20_000, 500


def verdict_of(bars, side, tried=1, **settings):
    """Holds `side` from each bar's close."""
    history, _ = prepared(bars, training={"features": {"clock": [24]}}, **settings)
    return judge(history, (0.5 + 0.4 * side, np.abs(side) * 1.0), FIRST, tried, "")[1]


def knowing(bars, skill, seed=0, span=12):
    """A side for each `span` bars, which with the chance `skill` knows where they will go."""
    random, starts = np.random.default_rng(seed), np.arange(len(bars)) // span * span
    truth = np.sign(bars.close[np.minimum(starts + span, len(bars) - 1)] - bars.close[starts])
    guess, knows = random.choice((-1, 1), len(bars)), random.random(len(bars)) < skill
    return np.where(knows[starts], truth, guess[starts])


def shifted(bars, **shifts):
    moved = {name: (getattr(bars, name) + by).round(5) for name, by in shifts.items()}
    bars = replace(bars, **moved)
    prices = np.stack([bars.open, bars.high, bars.low, bars.close])
    return replace(bars, high=prices.max(axis=0), low=prices.min(axis=0))


@pytest.fixture(scope="module")
def bars():
    return generate(BARS)


def test_skill_is_proven_with_the_expected_result_of_a_trade(bars):
    verdict = verdict_of(bars, knowing(bars, 0.25))

    assert verdict.outcome == "proven"
    assert 0 < verdict.effect.low < verdict.effect.value < verdict.effect.high
    expected = verdict.expected
    assert expected.mean * expected.trades == pytest.approx(verdict.unseen["net"])


def test_luck_is_unproven_and_says_how_much_more_data_it_needs(bars):
    verdict = verdict_of(bars, knowing(bars, 0, span=48))

    assert verdict.outcome == "unproven"
    assert "would be needed" in verdict.reasons[-1]


def test_skill_that_costs_eat_up_is_losing(bars):
    verdict = verdict_of(bars, knowing(bars, 0.25), costs={"commission_points": 500})

    assert verdict.outcome == "losing"
    assert verdict.effect.t > verdict.effect.t_needed


def test_free_trading_is_never_proven():
    bars = generate(BARS, spread_points=0)
    verdict = verdict_of(bars, knowing(bars, 0.5), costs={"spread_points": 0})

    assert verdict.outcome == "unproven"
    assert "free" in verdict.reasons[-1]


def test_an_edge_that_a_usual_commission_would_erase_needs_the_commission_stated():
    bars = generate(BARS, timeframe="M1", spread_points=1)
    slight, ample = knowing(bars, 0.12, span=2), knowing(bars, 1, span=48)
    unknown = verdict_of(bars, slight)

    assert 0 < unknown.expected.mean < 5 * bars.point
    assert unknown.outcome == "unproven"
    assert "costs.commission_points" in unknown.reasons[-1]
    assert verdict_of(bars, slight, costs={"commission_points": 0}).outcome == "proven"
    assert verdict_of(bars, ample).outcome == "proven"


def test_being_mostly_long_in_a_rising_market_is_not_timing(bars):
    rise = np.arange(BARS) * 8e-5
    rising = shifted(bars, open=rise - 8e-5, high=rise, low=rise, close=rise)
    sides = (np.maximum(knowing(bars, 0, seed, span=48), 0) for seed in range(8))
    verdicts = [verdict_of(rising, side) for side in sides]

    assert min(verdict.unseen["sharpe"] for verdict in verdicts) > 2
    assert abs(np.mean([verdict.effect.t for verdict in verdicts])) < 1


def test_buying_what_is_left_of_the_rollover_dip_is_not_proven(bars):
    hour = bars.time % DAY // HOUR
    deep = np.random.default_rng(0).random(BARS) < 0.5
    dipped = shifted(bars, open=-0.002 * np.roll(deep & (hour == 0), 1))
    verdict = verdict_of(dipped, 1 * (deep & (hour == 0)))

    assert verdict.unseen["trades"] == 0
    assert verdict.outcome == "unproven"


def test_one_lucky_week_proves_nothing(bars):
    jump = np.clip(np.arange(BARS) - 19_201, 0, 100) * 1e-3
    lucky = shifted(bars, open=np.r_[0, jump[:-1]], high=jump, low=jump, close=jump)
    side = knowing(bars, 0, seed=13, span=24)
    side[19_200:19_310] = 1
    verdict = verdict_of(lucky, side)

    assert verdict.effect.t > verdict.effect.t_needed
    assert verdict.outcome == "unproven"
    assert "best week" in verdict.reasons[2]


def test_an_edge_that_has_gone_is_no_longer_proven(bars):
    side = np.r_[knowing(bars, 0.5)[:16_800], knowing(bars, 0)[16_800:]]
    verdict = verdict_of(bars, side)

    assert verdict.outcome == "unproven"
    assert "faded" in verdict.reasons[2]


def test_each_thing_tried_raises_the_bar(bars):
    once, often = (verdict_of(bars, knowing(bars, 0.15), tried) for tried in (1, 10_000))

    assert (once.outcome, often.outcome) == ("proven", "unproven")
    assert once.effect.t_needed == pytest.approx(2.34, abs=0.02)


@pytest.mark.parametrize("side", [0, 1])
def test_a_position_that_never_changes_has_no_timing_to_prove(bars, side):
    assert verdict_of(bars, np.full(BARS, side)).outcome == "unproven"


def test_residuals_match_scikit_learn_on_the_same_blocks():
    random = np.random.default_rng(0)
    covariates, targets = random.normal(size=(3_000, 4)), random.normal(size=(3_000, 2))
    targets += covariates[:, :2]
    expected = [
        targets[test]
        - Ridge(fit_intercept=False).fit(covariates[fit], targets[fit]).predict(covariates[test])
        for fit, test in time_blocks(3_000, 10, 100)
    ]

    residuals = timing._residuals(covariates.astype(np.float32), targets)

    np.testing.assert_allclose(residuals, np.concatenate(expected), atol=1e-4)
