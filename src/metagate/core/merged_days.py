"""Some histories have each daily bar merged into the first intraday bar of its day.

That bar then shows the high, low and volume of hours that are still to come, which a model would
learn as an edge. Nothing here depends on the bars' time zone.
"""

from dataclasses import replace

import numpy as np

from metagate.core.bars import Bars, Ints
from metagate.core.timeframes import DAY, FIRST_MONDAY, WEEK, Timeframe, to_iso

_MISMATCH = 0.25  # of the bar's range; the daily bar often comes from another feed
# A true bar matches the day after it now and then, but not this often at one time of day.
_FEWEST, _WITHIN = 10, 4 * WEEK
_SATURDAY_NOON = FIRST_MONDAY + 5 * DAY + DAY // 2  # so that clocks change between two weeks


def find_merged_days(bars: Bars) -> Ints:
    """The rows to distrust: where matches are frequent, all that week's at their time of day."""
    matches = bars.time[_matching_their_day(bars)]
    merged = []
    for time_of_day in np.unique(matches % DAY):
        times = matches[matches % DAY == time_of_day]
        firsts = np.flatnonzero(times[_FEWEST - 1 :] - times[: 1 - _FEWEST] <= _WITHIN)
        merged += times[np.unique(firsts[:, None] + np.arange(_FEWEST))].tolist()
    if not merged:
        return np.zeros(0, np.int64)
    slots = _week_and_time_of_day(np.array(merged))
    return np.flatnonzero(np.isin(_week_and_time_of_day(bars.time), slots))


def without_merged_days(bars: Bars, rows: Ints) -> Bars:
    """Those bars span only their open and close, and have the volume of the bar before."""
    if not len(rows):
        return bars
    high, low, volume = bars.high.copy(), bars.low.copy(), bars.volume.copy()
    high[rows] = np.maximum(bars.open[rows], bars.close[rows])
    low[rows] = np.minimum(bars.open[rows], bars.close[rows])
    volume[rows] = np.where(rows > 0, bars.volume[rows - 1], 0)
    return replace(bars, high=high, low=low, volume=volume)


def describe_merged_days(bars: Bars, rows: Ints) -> str:
    first, last = (to_iso(bars.time[row])[:10] for row in rows[[0, -1]])
    return (
        f"From {first} to {last}, the first bar of a day often shows the high and low of the whole "
        "day, which nobody knew yet. Training and tests use only the open and close of those bars."
    )


def _matching_their_day(bars: Bars) -> Ints:
    """The rows whose high and low are nearly those of all the other bars of the next 24 hours."""
    a_day = DAY // bars.timeframe.seconds
    if bars.timeframe.seconds > Timeframe.H8.seconds or len(bars) <= a_day:
        return np.zeros(0, np.int64)
    ranges = bars.high - bars.low
    totals = ranges.cumsum()
    usual = (totals[a_day - 1 : -1] - totals[:-a_day]) / (a_day - 1)
    # A day's range is about the root of its count of bars times that of one bar.
    rows = np.flatnonzero(ranges[:-a_day] > usual * max(a_day**0.5 / 2, 1.2))
    ends = bars.time.searchsorted(bars.time[rows] + DAY)
    rows, ends = rows[ends > rows + 2], ends[ends > rows + 2]
    edges = np.column_stack((rows + 1, ends)).ravel()
    mismatch = np.abs(np.maximum.reduceat(bars.high, edges)[::2] - bars.high[rows])
    mismatch += np.abs(np.minimum.reduceat(bars.low, edges)[::2] - bars.low[rows])
    matches: Ints = rows[mismatch <= _MISMATCH * ranges[rows]]
    return matches


def _week_and_time_of_day(time: Ints) -> Ints:
    return (time - _SATURDAY_NOON) // WEEK * DAY + time % DAY
