"""When to be flat for the weekend, if the market closes before the time that the user set.

The daemon and the tester both work it out here, from the bars of the weeks before.
"""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from dateutil.easter import easter

from metagate.core.bars import Ints, Mask
from metagate.core.market_clock import Time
from metagate.core.timeframes import DAY, FIRST_MONDAY, HOUR, MINUTE, WEEK, to_datetime

HISTORY_SECONDS = 4 * WEEK
_SUNDAY = 6 * DAY
_LAST_MINUTES = 15 * MINUTE  # may bring no tick, and so no chance to close
_ZONES = ("America/New_York", "Europe/London")
# By month and day: the exchanges of New York, London or Frankfurt are shut, or close early.
_HOLIDAYS = {(1, 1), (5, 1), (6, 19), (7, 3), (7, 4), (12, 24), (12, 25), (12, 26), (12, 31)}


def monday_of(time: Time) -> Time:
    """Monday 00:00 of the week that holds `time`."""
    return time - (time - FIRST_MONDAY) % WEEK


def flat_time(weekend_from: int, week: int, bar_times: Ints, bar_seconds: int) -> int:
    """The server time from which to be flat in this week. `weekend_from` counts from Monday."""
    close = _usual_close(week, bar_times, bar_seconds)
    if close >= _SUNDAY:  # it trades through the weekend
        return week + weekend_from
    friday = to_datetime(week + 4 * DAY)
    if _clocks_have_changed(friday):  # the close may then move by an hour of server time
        close -= HOUR
    day = friday.date()
    while _is_holiday(day):
        day, close = day - timedelta(days=1), close - DAY
    return week + (weekend_from if weekend_from < close else close - _LAST_MINUTES)


def flat_bars(weekend_from: int, bar_times: Ints, bar_seconds: int) -> Mask:
    """For each bar, whether holding through it would pass its week's `flat_time`."""
    if not weekend_from:
        return np.zeros(len(bar_times), bool)
    weeks, own = np.unique(monday_of(bar_times), return_inverse=True)
    times = [flat_time(weekend_from, week, bar_times, bar_seconds) for week in weeks.tolist()]
    return np.array(times, np.int64)[own] < bar_times + bar_seconds


def _usual_close(week: int, bar_times: Ints, bar_seconds: int) -> int:
    """In seconds after Monday. A single early close among the last weeks does not count."""
    closes = []
    for monday in range(week - HISTORY_SECONDS, week, WEEK):
        first, stop = bar_times.searchsorted([monday, monday + _SUNDAY])
        if stop > first:
            closes.append(int(bar_times[stop - 1]) + bar_seconds - monday)
    return sorted(closes)[len(closes) // 2] if closes else 5 * DAY


def _clocks_have_changed(now: datetime) -> bool:
    before = now - timedelta(seconds=HISTORY_SECONDS)
    return any(zone.utcoffset(now) != zone.utcoffset(before) for zone in map(ZoneInfo, _ZONES))


def _is_holiday(day: date) -> bool:
    is_thanksgiving_or_next = any(
        each.month == 11 and each.weekday() == 3 and 22 <= each.day <= 28
        for each in (day, day - timedelta(days=1))
    )
    is_good_friday = day == easter(day.year) - timedelta(days=2)
    return is_thanksgiving_or_next or is_good_friday or (day.month, day.day) in _HOLIDAYS
