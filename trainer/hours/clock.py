"""Finds the clock on which a market's week always opens at Monday 00:00."""

from itertools import permutations

import numpy as np

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.manifest import MarketClock
from metagate.core.market_clock import market_time
from metagate.core.timeframes import DAY, FIRST_MONDAY, HOUR, WEEK

HALF_HOUR = HOUR // 2
#: One zone for each calendar of daylight saving that markets and brokers commonly follow.
_ZONES = ("UTC", "America/New_York", "Europe/London", "Australia/Sydney")
_SETTLED_WEEKS = 4  # a new opening time that lasts this long is not due to holidays
_ROLLOVER_GAPS = 4.0  # the rollover's gaps between bars, against those of the usual hour


def week_opens(bars: Bars) -> Ints:
    """The bars that follow a weekend or a holiday. It is empty if the market trades at weekends."""
    opens = np.flatnonzero(np.diff(bars.time) > DAY + bars.timeframe.seconds) + 1
    return opens if len(opens) >= np.ptp(bars.time) // WEEK / 2 else opens[:0]


def find_clock(bars: Bars) -> MarketClock:
    if bars.timeframe.seconds > HOUR:  # too coarse to show an hour's change
        return MarketClock()
    opens = bars.time[week_opens(bars)]
    if not len(opens):
        return _by_rollover(bars)
    opens -= opens % HALF_HOUR
    clocks = _candidates()
    if np.median(_past_monday(opens)) < 0:
        # A Sunday open suggests bars in a fixed zone. Put that clock first, so that it wins ties.
        clocks.insert(0, MarketClock(market_zone="America/New_York"))
    clock = min(clocks, key=lambda c: np.count_nonzero(np.diff(market_time(c, opens)) % WEEK))
    (_, shift), *changes = _lasting_shifts(opens, -_past_monday(market_time(clock, opens)))
    return clock._replace(shift=shift, changes=tuple(changes))


def _candidates() -> list[MarketClock]:
    pairs = sorted(permutations(_ZONES, 2), key=lambda pair: _ZONES[-1] in pair)
    return [MarketClock(), *(MarketClock(0, *pair) for pair in pairs)]


def _past_monday(times: Ints) -> Ints:
    """The seconds after the nearest Monday 00:00, negative before it."""
    return (times - FIRST_MONDAY + WEEK // 2) % WEEK - WEEK // 2


def _lasting_shifts(opens: Ints, shifts: Ints) -> list[tuple[int, int]]:
    """When each lasting shift began. Brokers change their zone, and exchanges their hours."""
    starts = np.flatnonzero(np.diff(shifts, prepend=shifts[0] - 1))
    settled = starts[np.diff(starts, append=len(shifts)) >= _SETTLED_WEEKS]
    if not len(settled):
        values, counts = np.unique(shifts, return_counts=True)
        return [(0, int(values[counts == counts.max()].max()))]
    changed = settled[np.diff(shifts[settled], prepend=shifts[settled[0]] - 1) != 0]
    return list(zip(opens[changed].tolist(), shifts[changed].tolist(), strict=True))


def _by_rollover(bars: Bars) -> MarketClock:
    """Without weekends, the day begins where quotes jump from one bar to the next, if anywhere."""
    hourly = np.flatnonzero(bars.time[1:] % HOUR == 0) + 1
    gaps = np.abs(bars.open[hourly] - bars.close[hourly - 1])
    if len(hourly) < 2 * WEEK // HOUR or not gaps.any():
        return MarketClock()
    gaps = np.minimum(gaps, np.quantile(gaps[gaps > 0], 0.98))

    def by_hour(clock: MarketClock) -> Floats:
        hours = market_time(clock, bars.time[hourly]) % DAY // HOUR
        return np.bincount(hours, gaps, 24).astype(np.float64)

    clock = max(_candidates(), key=lambda clock: by_hour(clock).max())
    totals = by_hour(clock)
    if totals.max() < _ROLLOVER_GAPS * np.median(totals):
        return MarketClock()
    return clock._replace(shift=(12 - int(totals.argmax())) % 24 * HOUR - 12 * HOUR)
