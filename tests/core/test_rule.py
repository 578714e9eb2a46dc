import math
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metagate.core.costs import swap_nights, whole_points
from metagate.core.rule import (
    BUY,
    FLAT,
    SELL,
    Limits,
    Reason,
    Rule,
    decide,
    distance_points,
    entry_level,
    in_pause,
)
from metagate.core.timeframes import DAY, HOUR, to_seconds

NOON = to_seconds(datetime(2024, 1, 9, 12))
ARTICLE = Rule(pause_from=DAY - 300, pause_until=HOUR)
sides, chances = st.sampled_from([BUY, FLAT, SELL]), st.floats(0, 1)
rules = st.tuples(chances, chances, chances, st.integers(0, 9), st.booleans()).map(
    lambda fields: Rule(*fields)
)


def ask(p_buy, p_gate, held=FLAT, *, rule=ARTICLE, age=0, barred=FLAT, at=NOON, bar=HOUR, **limits):
    return decide(
        rule, Limits(**limits), p_buy, p_gate, rule.enter_gate, held, age, barred, at, bar
    )


@pytest.mark.parametrize(
    ("p_buy", "p_gate", "held", "target"),
    [
        (0.6, 0.5, FLAT, BUY),
        (0.5, 0.5, FLAT, SELL),
        (0.9, 0.49, FLAT, FLAT),
        (0.1, 0.49, BUY, BUY),
        (0.1, 0.5, BUY, FLAT),
        (0.1, 0.9, SELL, SELL),
    ],
)
def test_the_published_rule(p_buy, p_gate, held, target):
    assert ask(p_buy, p_gate, held)[0] == target


def test_a_position_leaves_on_a_shut_gate_or_at_its_time_limit():
    rule = Rule(stay_gate=0.3, max_age_bars=5)

    assert ask(0.9, 0.3, BUY, rule=rule, age=4) == (BUY, FLAT, Reason.HOLD)
    assert ask(0.9, 0.29, BUY, rule=rule) == (FLAT, FLAT, Reason.GATE_SHUT)
    assert ask(0.9, 0.9, BUY, rule=rule, age=5) == (FLAT, FLAT, Reason.TIME_LIMIT)


def test_the_pause_spans_midnight_and_drops_decisions_only_below_d1():
    midnight = NOON + 12 * HOUR
    paused = [in_pause(ARTICLE, midnight + s) for s in (-301, -300, HOUR - 1, HOUR)]

    assert paused == [False, True, True, False]
    assert ask(0.1, 0.9, BUY, at=midnight)[0] == BUY
    assert ask(0.1, 0.9, BUY, at=midnight, bar=DAY)[0] == FLAT


def test_a_flat_weekend_leaves_before_the_bar_that_would_pass_its_time():
    def target(hour, bar):
        at = to_seconds(datetime(2024, 1, 12, hour))
        return ask(0.9, 0.9, BUY, at=at, bar=bar, weekend_from=4 * DAY + 22 * HOUR)[0]

    assert [target(21, HOUR), target(22, HOUR)] == [BUY, FLAT]
    assert [target(16, 4 * HOUR), target(20, 4 * HOUR)] == [BUY, FLAT]


@given(rules, chances, chances, sides, sides)
def test_an_entry_needs_an_open_gate_and_takes_the_main_models_side(rule, p_buy, p_gate, held, bar):
    target, still_barred, _ = ask(p_buy, p_gate, held, rule=rule, barred=FLAT if held else bar)

    if target not in (FLAT, held):
        assert p_gate >= rule.enter_gate
        assert target == (BUY if p_buy > 0.5 else SELL) != still_barred
        assert held == FLAT or rule.reverse


@given(rules, chances, sides)
def test_nan_changes_nothing(rule, chance, held):
    assert ask(math.nan, chance, held, rule=rule)[0] == held
    assert ask(chance, math.nan, held, rule=rule)[0] == held


@given(st.floats(0.01, 99), st.floats(0, 9), st.integers(2, 10**7), st.integers(0, 999))
def test_a_stop_is_always_a_positive_price_below_the_bid(multiple, volatility, bid, spread):
    assert 0 < distance_points(multiple, volatility, 1e-5, bid, spread) < bid


def test_a_week_has_seven_nights_of_swap_and_three_fall_on_one():
    assert swap_nights(NOON, NOON + 7 * DAY, 3) == 7
    nights = [swap_nights(NOON + n * DAY, NOON + (n + 1) * DAY, 3) for n in range(7)]
    assert nights == [1, 3, 1, 1, 0, 0, 1]


def test_a_small_cost_does_not_round_to_nothing():
    assert [whole_points(cost, 0.01) for cost in (0, 0.001, 0.026)] == [0, 1, 3]


def test_a_dearer_trade_needs_a_stronger_signal():
    rule = Rule(enter_gate=0.5, cost_weight=10, charges=0.0001)

    assert entry_level(rule, spread=0.0, atr=0.001) == pytest.approx(2 / 3)  # odds of 1 + 1
    assert entry_level(rule, spread=0.0002, atr=0.001) == pytest.approx(4 / 5)  # of 1 + 3
    assert entry_level(rule._replace(ignores_spread=True), 0.0002, 0.001) == pytest.approx(2 / 3)
    assert entry_level(rule, spread=0.0002, atr=0.0) == 1
    assert entry_level(Rule(enter_gate=0.5), spread=9.0, atr=0.001) == 0.5


@given(chances, st.floats(0, 1e3), st.floats(0, 1), st.floats(0, 1), st.floats(1e-9, 1))
def test_costs_never_lower_the_entry_level(enter, weight, narrow, extra, atr):
    rule = Rule(enter_gate=enter, cost_weight=weight)
    cheap, dear = (entry_level(rule, spread, atr) for spread in (narrow, narrow + extra))

    assert enter - 1e-12 <= cheap <= dear + 1e-12 <= 1 + 1e-12
