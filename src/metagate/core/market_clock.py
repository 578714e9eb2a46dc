"""The market's own clock, on which its week opens at the same time all year.

Brokers stamp the same market's bars in many zones. On this clock they all agree.
"""

from datetime import datetime, timedelta
from functools import lru_cache
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from metagate.core.bars import Ints
from metagate.core.manifest import MarketClock
from metagate.core.timeframes import FIRST_SUNDAY, WEEK

Time = TypeVar("Time", int, Ints)


def week_of(times: Time) -> Time:
    """A new week begins on Sunday, when markets are closed and clocks are changed."""
    return (times - FIRST_SUNDAY) // WEEK


def market_time(clock: MarketClock, times: Ints) -> Ints:
    """Bar times, oldest first, as the market's clock shows them."""
    if not len(times) or (clock.market_zone == clock.bars_zone and not clock.changes):
        return times + clock.shift
    weeks = week_of(times)
    first = int(weeks[0])
    return times + _shifts(clock, first, int(weeks[-1]))[weeks - first]


def shift_at(clock: MarketClock, time: int) -> int:
    """The seconds by which the market's clock is ahead of the bars' at one time."""
    week = week_of(time)
    return int(_shifts(clock, week, week)[0])


@lru_cache(256)
def _shifts(clock: MarketClock, first_week: int, last_week: int) -> Ints:
    weeks = range(first_week, last_week + 1)
    shifts = np.full(len(weeks), clock.shift)
    for since, shift in clock.changes:
        shifts[max(week_of(since) - first_week, 0) :] = shift
    for zone, sign in ((clock.market_zone, 1), (clock.bars_zone, -1)):
        shifts += sign * _summer_time(zone, weeks)
    return shifts


@lru_cache(16)
def _summer_time(zone: str, weeks: range) -> Ints:
    """The seconds of daylight saving in each week."""
    wednesday, info = datetime(1970, 1, 7), ZoneInfo(zone)
    savings = (info.dst(wednesday + timedelta(weeks=week)) for week in weeks)
    return np.array([saving.total_seconds() if saving else 0 for saving in savings], np.int64)
