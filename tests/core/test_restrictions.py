"""The user's own rules: sides, sessions, blackouts and stops that move."""

from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from metagate.core.blackouts import Blackouts
from metagate.core.familiar import familiar_ranges
from metagate.core.manifest import MarketHours
from metagate.core.restrictions import restrictions
from metagate.core.rule import BUY, FLAT, SELL, Limits, Restriction, Rule, decide, moved_stop
from metagate.core.settings import Market, RuleSettings
from metagate.core.thin_times import ThinTimes
from metagate.core.timeframes import HOUR, to_seconds

MONDAY = to_seconds(datetime(2024, 1, 8))
# The hour after each midnight is thin, and the market is closed from Friday 22:00.
THIN = (*((day * 1_440, day * 1_440 + 60) for day in range(5)), (4 * 1_440 + 1_320, 10_080))


def hours(day=0, blackouts=None, **settings):
    """A letter for each hour of a day: free, no entry, or flat."""
    rule, times = RuleSettings(**settings).applied_to(Rule()), np.arange(24) + 24 * day
    thin = ThinTimes(MarketHours(thin=THIN), HOUR)
    found = restrictions(rule, blackouts, thin, MONDAY + times * HOUR, False)
    return "".join(
        "." if not each else "n" if each < Restriction.SESSION_END else "F" for each in found
    )


def test_entry_hours_and_days():
    assert hours(entry_hours="10:00-18:00") == "n" * 10 + "." * 8 + "n" * 6
    assert hours(entry_hours="22-2") == ".." + "n" * 20 + ".."
    assert hours(0, entry_days="tue-thu") == hours(4, entry_days="tue-thu") == "n" * 24
    assert hours(3, entry_days="Tuesday, thu") == "." * 24


@pytest.mark.parametrize(
    ("day", "session", "first_flat"),
    [
        (0, "10:00-18:00", 18),
        (0, "10:00-17:30", 17),
        (0, "10:00-24:00", 23),
        (4, "10:00-23:00", 21),
    ],
)
def test_a_session_closes_at_the_last_chance_before_its_end(day, session, first_flat):
    found = hours(day, entry_hours=session, close_at_session_end=True)

    assert found == "F" * 10 + "." * (first_flat - 10) + "F" * (24 - first_flat)


def test_a_blackout_stops_entries_in_it_or_holding_through_it():
    starts, ends = MONDAY + np.array([[14.25, 24.5], [16, 24.75]]) * HOUR
    blackouts = Blackouts(starts, ends, False, 0, 0)

    assert hours(0, blackouts) == "." * 15 + "n" + "." * 8
    assert hours(0, blackouts._replace(closes=True)) == "." * 14 + "FF" + "." * 7 + "F"


@given(
    p_buy=st.floats(0, 1),
    p_gate=st.floats(0, 1),
    held=st.sampled_from([BUY, FLAT, SELL]),
    only_side=st.sampled_from([BUY, FLAT, SELL]),
    restriction=st.sampled_from(Restriction),
)
def test_a_restriction_never_enters_and_never_holds_back_an_exit(
    p_buy, p_gate, held, only_side, restriction
):
    def target(rule, restriction):
        return decide(
            rule, Limits(), p_buy, p_gate, 0.5, held, 1, FLAT, MONDAY, HOUR, False, restriction
        )[0]

    rule = Rule(stay_gate=0.2, reverse=True)
    free, restricted = target(rule, 0), target(rule._replace(only_side=only_side), restriction)

    if restriction >= Restriction.SESSION_END or (
        free != held and (restriction or free == -only_side)
    ):
        assert restricted == FLAT
    else:
        assert restricted == free


def test_a_stop_trails_the_close_and_moves_to_the_entry():
    def moved(held, stop, close, now=None, **rule):
        now = now or close + 2 * (held == SELL)
        return moved_stop(Rule(**rule), held, stop, 1_000, close, now, 2, 10.0, 1.0)

    assert moved(BUY, 900, 1_050, trailing_multiple=3) == 1_020
    assert moved(SELL, 0, 950, trailing_multiple=3) == 982  # from the ask
    assert moved(BUY, 900, 1_050, now=1_010, trailing_multiple=3) == 1_006  # after a gap
    assert moved(BUY, 900, 1_019, break_even_multiple=2) == 900
    assert moved(BUY, 900, 1_020, break_even_multiple=2) == 1_000
    assert moved(BUY, 900, 1_020, break_even_multiple=2, trailing_multiple=1) == 1_010


@given(
    held=st.sampled_from([BUY, SELL]),
    prices=st.tuples(*[st.integers(1, 2_000)] * 4),
    spread=st.integers(0, 50),
    multiples=st.tuples(st.floats(0, 50), st.floats(0, 5)),
)
def test_a_stop_is_never_loosened_nor_moved_past_the_price(held, prices, spread, multiples):
    stop, entry, close, now = prices
    rule = Rule(trailing_multiple=multiples[0], break_even_multiple=multiples[1])

    moved = moved_stop(rule, held, stop, entry, close, now, spread, 10.0, 1.0)

    assert moved > 0
    assert moved == stop or (
        held * (moved - stop) > 0 and held * (now - moved) >= max(2 * spread, 1)
    )


def test_one_past_shock_and_a_rare_flag_do_not_shape_the_familiar_range():
    columns = np.zeros((2, 10_001), np.float32)
    columns[0], columns[:, -1] = np.linspace(-1, 1, 10_001), 50

    assert familiar_ranges(["move", "flag"], columns) == {"move": pytest.approx((-2, 2), abs=0.01)}


@pytest.mark.parametrize(
    ("timeframe", "rule", "message"),
    [
        ("H1", {"entry_hours": "ten to six"}, "10:00-18:00"),
        ("H1", {"entry_hours": "10:00-24:30"}, "10:00-18:00"),
        ("H1", {"entry_hours": "00:00-24:00"}, "shorter than a day"),
        ("H1", {"entry_days": []}, "mon-thu"),
        ("H1", {"close_at_session_end": True}, "needs entry_hours"),
        ("D1", {"entry_hours": "10-18"}, "shorter than D1"),
        ("W1", {"entry_days": "mon"}, "no longer than D1"),
    ],
)
def test_rules_that_mean_nothing_are_refused(timeframe, rule, message):
    with pytest.raises(ValidationError, match=message):
        Market(symbol="EURUSD", timeframe=timeframe, rule=rule)
