from datetime import date, datetime

import numpy as np
import pytest

from metagate.core.timeframes import DAY, HOUR, WEEK, to_datetime, to_seconds
from metagate.core.weekend import flat_bars, flat_time, monday_of
from metagate.data import read_bars

FRIDAY_22H = 4 * DAY + 22 * HOUR


def flat_in_week_of(day, *, closes_at=24, days=5, last_week_closes_at=None):
    week = monday_of(to_seconds(datetime.fromisoformat(day)))
    times = np.arange(week - 4 * WEEK, week, HOUR)
    times = times[((times - week) % WEEK < days * DAY) & (times % DAY < closes_at * HOUR)]
    if last_week_closes_at:
        times = times[times < week - 3 * DAY + last_week_closes_at * HOUR]
    return f"{to_datetime(flat_time(FRIDAY_22H, week, times, HOUR)):%a %H:%M}"


@pytest.mark.parametrize(
    ("day", "market", "flat"),
    [
        ("2025-02-14", {}, "Fri 22:00"),
        ("2025-02-14", {"closes_at": 18}, "Fri 17:45"),
        ("2025-02-14", {"closes_at": 22}, "Fri 21:45"),
        ("2025-02-14", {"last_week_closes_at": 12}, "Fri 22:00"),
        ("2025-03-14", {"closes_at": 18}, "Fri 16:45"),  # New York's clocks have just changed
        ("2025-04-18", {}, "Thu 22:45"),  # Good Friday
        ("2025-11-28", {}, "Wed 22:45"),  # the day after Thanksgiving
        ("2020-12-25", {}, "Wed 23:45"),
        ("2020-12-25", {"days": 7}, "Fri 22:00"),
    ],
)
def test_it_is_flat_before_the_usual_close_and_before_a_holiday(day, market, flat):
    assert flat_in_week_of(day, **market) == flat


def test_no_bar_is_flat_without_the_setting():
    assert not flat_bars(0, np.arange(0, 9 * WEEK, HOUR), HOUR).any()


def test_the_last_bar_of_every_week_of_real_oil_is_flat(shared):
    bars = read_bars(shared / "data" / "field" / "CRUDOIL_H1.csv")
    is_last = np.diff(bars.time) > 40 * HOUR
    days = [to_datetime(time).date() for time in bars.time[:-1][is_last].tolist()]

    flat = flat_bars(FRIDAY_22H, bars.time, HOUR)

    assert date(2025, 11, 28) in days
    assert [day for day, is_flat in zip(days, flat[:-1][is_last], strict=True) if not is_flat] == []
    assert not flat[bars.time < to_seconds(datetime(2025, 11, 21, 22))].any()
