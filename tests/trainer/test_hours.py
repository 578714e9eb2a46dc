"""Thin times are found from the bars, whatever clock they are in."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from metagate.core.market_clock import market_time
from metagate.core.rule import Rule
from metagate.core.thin_times import ThinTimes
from metagate.core.timeframes import DAY, HOUR, WEEK, to_seconds
from metagate.data import read_bars
from metagate.simulator.markets import generate
from metagate.trainer.hours.thin import find_hours
from tests.quoted import as_bars, as_samples, in_zone, quotes
from tests.trainer.making import prepared

ZONES = ("UTC", "Europe/London", "Etc/GMT-3", "America/Chicago", "Asia/Kolkata", "Australia/Sydney")


def thin_times(bars, **options):
    return ThinTimes(find_hours(bars, **options), bars.timeframe.seconds)


def skipped(bars):
    return thin_times(bars).skipped(bars.time)


def thin_hours(bars, weekday=2):
    on_day = (bars.time // DAY + 3) % 7 == weekday
    return sorted(set((bars.time[skipped(bars) & on_day] % DAY // HOUR).tolist()))


def with_opens_moved(bars, points_by_hour):
    by_hour = np.zeros(24)
    by_hour[list(points_by_hour)] = list(points_by_hour.values())
    return replace(bars, open=bars.open + by_hour[bars.time % DAY // HOUR] * bars.point)


@pytest.fixture(scope="module")
def hourly():
    return generate(20_000, seed=3)


def test_the_rollover_and_the_weeks_edges_are_thin_even_if_no_column_shows_it(hourly):
    assert [thin_hours(hourly, day) for day in (0, 2, 4)] == [[0, 1, 2], [0, 1], [0, 1, 23]]


@pytest.mark.parametrize("zone", ZONES)
def test_another_clock_gives_the_same_rows_steps_and_costs(hourly, zone):
    (own, _), (other, _) = prepared(hourly[:9_000]), prepared(in_zone(hourly[:9_000], zone))
    window = range(own.first, 9_000)

    assert np.array_equal(other.market_time, hourly.time[:9_000])
    assert other.columns.tobytes() == own.columns.tobytes()
    assert np.array_equal(other.steps(window), own.steps(window))
    assert np.array_equal(other.tester.quotes.spread_within, own.tester.quotes.spread_within)


def test_thin_times_are_told_on_the_bars_own_clock(hourly):
    in_july = thin_times(in_zone(hourly, "UTC")).in_words(to_seconds(datetime(2016, 7, 6)))

    assert in_july[::4] == ["Mon 20:40 to Mon 23:00", "Fri 20:00 to Mon 00:00"]


def test_a_clock_found_in_summer_follows_the_change_to_winter():
    bars = generate(4_000, start=datetime(2023, 6, 5))
    in_utc = in_zone(bars, "UTC")

    assert np.array_equal(market_time(find_hours(in_utc[:1_000]).clock, in_utc.time), bars.time)


def test_a_broker_that_changed_its_zone_has_the_same_thin_times_before_and_after(hourly):
    earlier = np.arange(len(hourly)) < 120 * 50
    changed = replace(hourly, time=hourly.time - 2 * HOUR * earlier)

    assert np.array_equal(skipped(changed), skipped(hourly))


def test_more_weeks_change_nothing():
    bars = as_bars(quotes("Europe/London"), "H1")

    assert len({find_hours(bars[: -120 * weeks]) for weeks in range(1, 27)}) == 1


@pytest.mark.parametrize("zone", ["server", "UTC"])
def test_shares_are_thin_at_the_edges_of_their_session_only(zone):
    own = as_bars(quotes(shares=True), "M5")
    minutes = own.time[skipped(in_zone(own, zone))] % DAY // 60

    assert {divmod(minute, 60) for minute in minutes.tolist()} == {(16, 30), (16, 45), (22, 45)}


def test_a_market_without_weekends_rolls_over_where_its_quotes_jump():
    bars = generate(5_000, weekends=False)

    assert thin_hours(bars) == [0, 1]
    jumps = np.random.default_rng(0).normal(0, 3e-4, len(bars)) * (bars.time % DAY == 21 * HOUR)
    assert thin_hours(replace(bars, open=bars.open + jumps)) == [21, 22]


def test_a_dip_at_any_other_hour_is_thin(hourly):
    assert thin_hours(with_opens_moved(hourly, {13: -40})) == [0, 1, 13]
    assert thin_hours(with_opens_moved(hourly, {13: -40, 14: -40})) == [0, 1, 13, 14]
    assert thin_hours(with_opens_moved(hourly, {0: -90, 1: -70, 2: -40})) == [0, 1, 2]


def test_a_drift_over_hours_stays_tradable(hourly):
    valley = {hour: -30 * (4 - abs(hour - 12)) for hour in range(9, 16)}

    assert thin_hours(with_opens_moved(hourly, valley)) == [0, 1]


def test_an_hour_of_wide_spreads_is_thin_whether_bars_or_quotes_show_it(hourly):
    wide = hourly.time % DAY == 9 * HOUR
    assert thin_hours(replace(hourly, spread=np.where(wide, 90, 10))) == [0, 1, 9]

    market = quotes()
    seen = market.assign(spread=np.where(market.index.hour == 9, 90, 10))[-96 * 15 :]
    assert thin_hours(replace(as_bars(market, "H1"), samples=as_samples(seen))) == [0, 1, 9]


def test_the_first_bar_after_a_holiday_is_thin(hourly):
    bars = hourly[np.r_[:1_205, 1_212:5_000]]

    assert skipped(bars)[1_204:1_207].tolist() == [False, True, False]


@pytest.mark.parametrize("count", [2, 30, 500, 3_000, 9_000])
def test_a_short_history_falls_back_on_midnight(count):
    thin = thin_times(generate(count, timeframe="M1", start=datetime(2024, 3, 6, 9)))
    midnight = to_seconds(datetime(2024, 4, 3))

    assert thin.at(midnight + HOUR * np.arange(-1, 3)).tolist() == [False, True, True, False]


def test_a_daily_order_waits_for_the_thin_time_the_pause_and_a_late_session():
    bars = generate(600, timeframe="D1")
    monday, thin = int(bars.time[0]), thin_times(bars)
    tuesday, session = monday + DAY, monday + DAY + 16 * HOUR

    assert not skipped(bars).any()
    assert thin.next_order_time(Rule(), monday, monday) == monday + 3 * HOUR
    assert thin.next_order_time(Rule(), tuesday, tuesday) == tuesday + 2 * HOUR
    assert thin.next_order_time(Rule(), session, session) == session + HOUR // 2
    assert thin_times(bars, pause=(HOUR, 9 * HOUR)).end(bars.time[1:2]) == tuesday + 9 * HOUR


def test_a_sundays_few_hours_are_no_daily_bar_to_trade_on():
    bars = as_bars(quotes("UTC"), "D1")

    assert np.array_equal(skipped(bars), (bars.time - 3 * DAY) % WEEK == 0)


@pytest.mark.parametrize("name", ["GBPUSD_H1", "XAUUSD_H1", "EURUSD_M15"])
def test_real_bars_have_the_same_thin_times_in_any_clock(shared, name):
    bars = read_bars(shared / "data" / "bars" / f"{name}.csv")

    assert 0.04 < skipped(bars).mean() < 0.12
    for zone in ("UTC", "Europe/London"):
        assert np.array_equal(skipped(in_zone(bars, zone)), skipped(bars))
