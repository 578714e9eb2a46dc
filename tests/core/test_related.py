"""Other symbols and timeframes: only what was known, and the same from a short history."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metagate
from metagate.core.errors import InputError
from metagate.core.related import aligned, is_stale, related_features
from metagate.core.related_market import RelatedMarket
from metagate.core.timeframes import DAY, HOUR, Timeframe, to_iso
from metagate.data.related import check_same_clock, find_file
from metagate.simulator.markets import generate

MONDAY = datetime(2024, 1, 1)


@pytest.mark.parametrize(
    ("name", "symbol", "timeframe"),
    [
        ("GBPUSD", "GBPUSD", "H1"),
        ("d1", "", "D1"),
        ("US_500 H4", "US_500", "H4"),
        ("A_M15", "A", "M15"),
    ],
)
def test_names(name, symbol, timeframe):
    assert RelatedMarket.named(name, Timeframe.H1) == (symbol, timeframe)


def test_a_daily_bar_is_first_seen_at_the_close_of_its_last_hour():
    hours = generate(200, start=MONDAY)
    days = hours.resampled(Timeframe.D1)

    seen = aligned(days, hours)

    assert np.isnan(seen.close[:23]).all()
    assert seen.close[23] == seen.close[46] == hours.close[23]
    assert to_iso(seen.time[121]) == "2024-01-05T00:00:00"  # on Monday, Friday's
    assert not is_stale(days, hours)[23:].any()


def test_a_monthly_bar_ends_with_its_month():
    days = generate(70, start=MONDAY, timeframe="D1", weekends=False)

    seen = aligned(days.resampled(Timeframe.MN1), days)

    assert seen.close[[30, 58, 59]].tolist() == days.close[[30, 30, 59]].tolist()


def test_a_missing_bar_is_stale_once_it_is_due():
    hours = generate(200, start=MONDAY)
    days = hours.resampled(Timeframe.D1)

    assert np.flatnonzero(is_stale(hours[np.arange(200) != 50], hours)).tolist() == [50]
    without_wednesday = is_stale(days[np.arange(len(days)) != 2], hours)
    assert np.flatnonzero(without_wednesday[23:]).tolist() == [*range(71 - 23, 95 - 23)]


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from(["M15", "H1", "H4", "D1"]))
def test_no_bar_that_ends_later_changes_a_row(seed, timeframe):
    random = np.random.default_rng(seed)
    own = generate(1_800, seed=seed, start=MONDAY)
    related = generate(7_200, seed=1, start=MONDAY, timeframe="M15").resampled(Timeframe(timeframe))
    related = related[random.random(len(related)) > 0.03]
    bar = int(random.integers(1_500, 1_800))
    known = related[related.end_time <= own.end_time[bar]][-49:]

    short = related_features(known, own[bar - 23 : bar + 1], 5)[-1]

    np.testing.assert_array_equal(short, related_features(related, own, 5)[bar])


def test_the_check_for_look_ahead_covers_related_bars():
    bars = generate(600).with_related({"GBPUSD": generate(600, seed=1)})
    metagate.feature(lookback=1)(lambda bars: bars.related["GBPUSD"].close).check(bars)
    peeking = metagate.feature(lookback=1)(lambda bars: np.roll(bars.related["GBPUSD"].close, -1))

    with pytest.raises(InputError, match="looks ahead"):
        peeking.check(bars)


class TestClocks:
    own, other = generate(9_000, start=MONDAY), generate(9_000, seed=1, start=MONDAY)

    def test_a_stated_zone(self):
        with pytest.raises(InputError, match="is in UTC time"):
            check_same_clock(replace(self.other, clock="UTC"), self.own, "GBPUSD")

    def test_weeks_that_open_and_close_earlier(self):
        with pytest.raises(InputError, match="opens and closes 2 h earlier"):
            check_same_clock(replace(self.other, time=self.other.time - 2 * HOUR), self.own, "X")

    def test_other_dates_of_daylight_saving(self):
        week = (self.other.time - self.other.time[0]) // (7 * DAY)
        time = self.other.time - HOUR * np.isin(week, (10, 11, 12, 43))

        with pytest.raises(InputError, match="in 4 of"):
            check_same_clock(replace(self.other, time=time), self.own, "X")

    def test_a_market_with_no_weekend_shows_it_in_its_moves(self):
        own = generate(3_000, weekends=False)

        with pytest.raises(InputError, match="same moves 3 h later"):
            check_same_clock(replace(own, time=own.time + 3 * HOUR), own, "X")

    def test_shorter_hours_are_no_other_clock(self):
        check_same_clock(self.other[self.other.time % DAY >= HOUR], self.own, "X")
        check_same_clock(self.other[self.other.time % DAY >= 16 * HOUR], self.own, "X")


def test_files_are_found_by_name_and_two_that_fit_are_refused(tmp_path):
    for name in ("GBPUSD_M15", "GBPUSD_H1", "GBPUSD_D1", "GBPUSDm_H4", "XAU_H1_a", "XAU_H1_b"):
        (tmp_path / f"{name}.csv").touch()

    assert find_file("GBPUSD", Timeframe.H4, [tmp_path]).name == "GBPUSD_H1.csv"
    assert find_file("GBPUSD", Timeframe.M5, [tmp_path]) is None
    with pytest.raises(InputError, match="Both"):
        find_file("XAU", Timeframe.H1, [tmp_path])


@pytest.mark.parametrize("timeframe", [Timeframe.M15, Timeframe.H1])
def test_moves_that_come_early_in_only_some_months_are_refused(timeframe):
    own = generate(24_000, timeframe=Timeframe.M15, start=MONDAY).resampled(timeframe)
    rows = np.arange(len(own))
    rows[: len(own) // 4] += 2 * HOUR // timeframe.seconds
    early = replace(own, open=own.open[rows], close=own.close[rows])

    check_same_clock(own, own, "X")
    with pytest.raises(InputError, match=r"from 2024-01-01 to .* 2 h earlier"):
        check_same_clock(early, own, "X")


def test_of_the_real_pairs_only_the_one_with_shifted_months_is_refused(shared):
    own, sound, shifted = (
        metagate.read_bars(shared / f"data/book/{symbol}_H1.csv")
        for symbol in ("EURUSD", "USDCHF", "GBPUSD")
    )

    check_same_clock(sound, own, "USDCHF")
    with pytest.raises(InputError, match="in part of its history: from 2019"):
        check_same_clock(shifted, own, "GBPUSD")
