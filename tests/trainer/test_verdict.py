"""The judge, given signals whose worth is known."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from metagate.core.timeframes import DAY, HOUR
from metagate.simulator.markets import generate
from metagate.trainer.validation import timing
from metagate.trainer.validation.conditions import FALSE_PROOF_CHANCE, t_needed
from metagate.trainer.validation.verdict import PROBATION_WEEKS, Judge
from tests.trainer.making import prepared

BARS, FIRST = 20_000, 500


def judge_of(bars, side, tried=1, **settings):
    """Holds `side` from each bar's close."""
    dataset, _ = prepared(bars, training={"features": {"clock": [24]}}, **settings)
    return Judge(dataset, (0.5 + 0.4 * side, np.abs(side) * 1.0), FIRST, tried)


def verdict_of(*arguments, **settings):
    return judge_of(*arguments, **settings).verdict("", "peek")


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
    assert 0 < verdict.net_interval[0] < verdict.unseen["net"] < verdict.net_interval[1]
    expected = verdict.expected
    assert expected.mean * expected.trades == pytest.approx(verdict.unseen["net"])


def test_a_slight_skill_is_unproven_and_says_how_much_more_data_it_needs(bars):
    verdict = verdict_of(bars, knowing(bars, 0.05, span=48))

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
    jump = np.clip(np.arange(BARS) - 19_201, 0, 100) * 2e-2
    lucky = shifted(bars, open=np.r_[0, jump[:-1]], high=jump, low=jump, close=jump)
    side = knowing(bars, 0.06, seed=7, span=24)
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
    assert 2.33 < once.effect.t_needed < 3 < 5 < often.effect.t_needed


@pytest.mark.parametrize("side", [0, 1])
def test_a_position_that_never_changes_has_no_timing_to_prove(bars, side):
    assert verdict_of(bars, np.full(BARS, side)).outcome == "unproven"


def test_good_timing_is_not_enough_when_the_profit_could_be_luck(bars):
    side = knowing(bars, 0.25)
    points = verdict_of(bars, side).expected.mean / bars.point
    verdict = verdict_of(bars[:], side, costs={"commission_points": 0.9 * points})

    assert verdict.effect.t > verdict.effect.t_needed
    assert verdict.net_interval[0] < 0 < verdict.unseen["net"]
    assert verdict.outcome == "unproven"
    assert "not clearly above zero" in verdict.reasons[2]


def test_the_profit_must_be_clearer_among_many_markets_however_good_the_timing(bars):
    side = knowing(bars, 0.5)
    free = verdict_of(bars, side)
    error = (free.net_interval[1] - free.unseen["net"]) / 1.645
    costs = {
        "commission_points": (free.unseen["net"] - 2.2 * error) / free.expected.trades / bars.point
    }
    alone, among = (judge_of(bars, side, tried, costs=costs) for tried in (1, 1_000))

    assert "proven" in alone.outcomes
    assert "proven" not in among.outcomes
    assert (effect := among.verdict("", "").effect).t > effect.t_needed


def test_a_result_too_good_to_be_true_names_the_feature(bars):
    verdict = verdict_of(bars, knowing(bars, 1, span=1))

    assert verdict.outcome == "unproven"
    assert "the feature peek" in verdict.reasons[2]


def test_a_later_week_never_redraws_an_earlier_verdict(bars):
    side = knowing(bars, 0.15)
    whole = judge_of(bars, side)
    stops = whole.looks[10::16]

    assert {"proven", "unproven"} <= set(whole.outcomes)
    assert [verdict_of(bars[:stop], side[:stop]).outcome for stop in stops] == whole.outcomes[
        10::16
    ]


@pytest.mark.parametrize("seed", range(8))
def test_a_market_on_the_threshold_changes_verdict_at_most_twice_in_half_a_year(bars, seed):
    proven = np.array(judge_of(bars, knowing(bars, 0.1, seed)).outcomes) == "proven"

    assert np.convolve(np.diff(proven), np.ones(PROBATION_WEEKS)).max() <= 2


@pytest.mark.parametrize("tried", [1, 10])
def test_luck_crosses_the_boundary_no_more_often_than_allowed_over_all_looks(tried):
    weeks = np.arange(1, 1_001)
    t = np.random.default_rng(0).normal(size=(4_000, len(weeks))).cumsum(axis=1) / np.sqrt(weeks)
    ever = (t >= t_needed(120 * weeks, tried)).any(axis=1).mean()

    assert FALSE_PROOF_CHANCE / tried / 4 < ever < FALSE_PROOF_CHANCE / tried


def test_residuals_match_scikit_learn_fitted_on_the_earlier_blocks():
    random = np.random.default_rng(0)
    covariates, weights = random.normal(size=(3_000, 27)), random.uniform(size=2_000)
    target, ridge = covariates[:, 0] + random.normal(size=3_000), timing.ForwardRidge(30)

    for block in (slice(0, 1_000), slice(1_000, 2_000)):
        ridge.learn(covariates[block], target[block], weights[block])

    plain = Ridge(30 * weights.mean(), fit_intercept=False)
    expected = plain.fit(covariates[:2_000], target[:2_000], weights).predict(covariates)
    np.testing.assert_allclose(ridge.predict(covariates), expected, atol=1e-9)


def test_steady_timing_is_not_proven_if_rare_wild_moves_take_its_profit():
    bars = generate(BARS)
    side = knowing(bars, 0.3)
    against = np.zeros(BARS)
    shocks = np.flatnonzero(bars.time % DAY == 12 * HOUR)[30::10]
    profit = judge_of(bars, side).result.trades["net"].sum()
    against[shocks] = -side[shocks - 1] * profit / len(shocks)
    after = against.cumsum()
    opening, close = bars.open + after - against, bars.close + after
    high = np.maximum(bars.high + after, opening)
    low = np.minimum(bars.low + after, opening)
    shocked = replace(bars, open=opening, high=high, low=low, close=close)

    plain, wild = (verdict_of(own, side, rule={"stop_multiple": 0}) for own in (bars, shocked))

    assert plain.outcome == "proven"
    assert wild.effect.t > wild.effect.t_needed
    assert wild.outcome == "unproven"


def test_a_short_spell_of_sure_trades_does_not_pass_for_timing_ever_after():
    p_buy, p_gate = np.full(12_000, 0.5001), np.zeros(12_000)
    p_buy[600:750], p_gate[600:750] = 0.99, 1
    statistics = []
    for seed in range(20):
        dataset, _ = prepared(generate(12_000, seed=seed))
        result = dataset.tester.run(dataset.rule, p_buy, p_gate, 400)
        gains = timing.measure_timing(dataset, result, p_buy).gains
        statistics.append(gains.sum() / np.sqrt(gains @ gains))

    assert np.abs(statistics).max() < 3
    assert np.std(statistics) < 1.3
