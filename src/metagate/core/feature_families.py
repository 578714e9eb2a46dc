"""The built-in families of features. To add one, add a function to `FAMILIES`.

Sums run over whole numbers, where they are exact. So the daemon's short history and the tester's
long one give the same float32 row, bit for bit.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from metagate.core.bars import Bars, Floats, Ints, to_points
from metagate.core.manifest import MarketClock
from metagate.core.market_clock import market_time
from metagate.core.timeframes import FIRST_MONDAY, HOUR

USUAL_BARS = 240  # what scale-free features count as the usual size of a move
_RETURN_UNIT = 1e7  # fine enough for a minute's move, while 10,000 squares still fit an int64


class Window:
    """The bars behind a run of feature rows. Row 0 belongs to the bar at `first`.

    The daemon pays for each numpy call on every bar, so families share what they can. For a single
    row, a column is a plain number, which spares numpy the broadcasting.
    """

    def __init__(self, bars: Bars, first: int, digits: int, clock: MarketClock) -> None:
        self.clock = clock
        self.bars, self.digits, self.single = bars, digits, first == len(bars) - 1
        self.rows: Any = first if self.single else np.s_[first:, None]
        self.close = to_points(bars.close, digits)
        self.now: Ints = self.close[self.rows]
        self._ends = len(bars) if self.single else np.arange(first + 1, len(bars) + 1)[:, None]

    def sums(self, totals: Ints, periods: Ints) -> Ints:
        """For each row and period, the sum of that many latest values, the row's own included."""
        sums: Ints = totals[self._ends] - totals[self._ends - periods]
        return sums

    def earlier(self, periods: Ints) -> Ints:
        """For each row and period, the close that many bars earlier."""
        return self.close[self._ends - 1 - periods]

    def mean_gap(self, periods: Ints) -> Floats:
        """The mean of the close, minus the close, in points."""
        gap: Ints = self.sums(self.close_totals, periods) - periods * self.now
        return gap / periods

    @cached_property
    def close_totals(self) -> Ints:
        return _totals(self.close)

    @cached_property
    def ranges(self) -> Ints:
        return to_points(self.bars.high - self.bars.low, self.digits)

    @cached_property
    def midpoint_totals(self) -> Ints:
        """Running totals of high plus low, which is twice the midpoint."""
        return _totals(to_points(self.bars.high + self.bars.low, self.digits))

    @cached_property
    def square_totals(self) -> Ints:
        """Running totals of squared returns. Adding 1 keeps a flat market's variance above 0."""
        close = self.bars.close
        returns = (close[1:] - close[:-1]) * _RETURN_UNIT / np.maximum(close[1:], close[:-1])
        return _totals((returns * returns + 1).astype(np.int64), missing=1)

    @cached_property
    def variance(self) -> Floats:
        return self.usual(self.square_totals)

    @cached_property
    def move(self) -> Floats:
        """The usual move from close to close, in points."""
        scale: Floats = self.bars.close[self.rows] * (10.0**self.digits / _RETURN_UNIT)
        return np.sqrt(self.variance) * scale

    def usual(self, totals: Ints) -> Floats:
        usual: Floats = (totals[self._ends] - totals[self._ends - USUAL_BARS]) / USUAL_BARS
        return usual

    def against_usual(self, series: Ints, periods: Ints) -> Floats:
        totals = _totals(series + 1)
        return self.sums(totals, periods) / (periods * self.usual(totals))


def _totals(series: Ints, missing: int = 0) -> Ints:
    """Running totals from zero. They may wrap around; their differences are exact all the same."""
    totals = np.zeros(len(series) + 1 + missing, np.int64)
    np.add.accumulate(series, out=totals[1 + missing :])
    return totals


class Role(Enum):
    DIRECTION = auto()  # changes sign if the chart is turned upside down
    CONTEXT = auto()  # does not
    CYCLE = auto()  # a context that ends where it began
    UNKNOWN = auto()


class Family(NamedTuple):
    compute: Callable[[Window, Ints], Floats]  # one column for each period
    lookback: Callable[[int], int]  # the bars that a row needs, given the longest period
    role: Role


def _mean_gap(window: Window, periods: Ints) -> Floats:
    """The rolling mean of the close, minus the close."""
    return window.mean_gap(periods) / 10.0**window.digits


def _stretch(window: Window, periods: Ints) -> Floats:
    """How far the close is above its mean, in usual moves."""
    return window.mean_gap(periods) / -window.move


def _momentum(window: Window, periods: Ints) -> Floats:
    """The change of the close, in usual moves."""
    return (window.now - window.earlier(periods)) / window.move


def _cross(window: Window, periods: Ints) -> Floats:
    """How far the mean of the latest quarter is above that of the period, in usual moves."""
    return (window.mean_gap((periods + 3) // 4) - window.mean_gap(periods)) / window.move


def _channel(window: Window, periods: Ints) -> Floats:
    """Where the close is between the lowest close, -1, and the highest, 1."""
    high, low = (_extremes(pick, window, periods) for pick in (np.maximum, np.minimum))
    place: Floats = (window.now - low - (high - window.now)) / np.maximum(high - low, 1)
    return place


def _extremes(pick: np.ufunc, window: Window, periods: Ints) -> Ints:
    extremes: Ints
    if window.single:
        extremes = pick.accumulate(window.close[::-1])[periods - 1]
        return extremes
    extremes = np.empty((len(window.now), len(periods)), np.int64)
    running, span = window.close, 1  # the extreme of `span` bars; each step can double that
    for column in np.argsort(periods):
        while step := min(span, periods[column] - span):
            running, span = pick(running[step:], running[:-step]), span + step
        extremes[:, column] = running[-len(extremes) :]
    return extremes


def _midpoint(window: Window, periods: Ints) -> Floats:
    """How far the close is above the mean of the bars' midpoints, in usual moves."""
    doubled = window.sums(window.midpoint_totals, periods)
    above: Floats = (2 * periods * window.now - doubled) / (2 * periods * window.move)
    return above


def _close_location(window: Window, periods: Ints) -> Floats:
    """Where the bars closed between their lows, -1, and their highs, 1."""
    above = 2 * window.sums(window.close_totals, periods)
    above -= window.sums(window.midpoint_totals, periods)
    location: Floats = above / np.maximum(window.sums(_totals(window.ranges), periods), 1)
    return location


def _unrest(window: Window, periods: Ints) -> Floats:
    """The variance of returns, against the usual."""
    ratio: Floats = window.sums(window.square_totals, periods) / (periods * window.variance)
    return ratio


def _range(window: Window, periods: Ints) -> Floats:
    """The mean distance from low to high, against the usual."""
    return window.against_usual(window.ranges, periods)


def _volume(window: Window, periods: Ints) -> Floats:
    """The mean volume, against the usual."""
    return window.against_usual(window.bars.volume.astype(np.int64), periods)


def _clock(window: Window, periods: Ints) -> Floats:
    """The hours into a cycle of that many, on the market's clock: 24 is its day, 168 its week."""
    time = market_time(window.clock, window.bars.time)
    hours: Floats = (time[window.rows] - FIRST_MONDAY) / HOUR
    return hours % periods


def _with_usual_bars(period: int) -> int:
    return max(period, USUAL_BARS) + 1


FAMILIES: dict[str, Family] = {
    "mean_gap": Family(_mean_gap, lambda period: period, Role.DIRECTION),
    "stretch": Family(_stretch, _with_usual_bars, Role.DIRECTION),
    "momentum": Family(_momentum, _with_usual_bars, Role.DIRECTION),
    "cross": Family(_cross, _with_usual_bars, Role.DIRECTION),
    "channel": Family(_channel, lambda period: period, Role.DIRECTION),
    "midpoint": Family(_midpoint, _with_usual_bars, Role.DIRECTION),
    "close_location": Family(_close_location, lambda period: period, Role.DIRECTION),
    "unrest": Family(_unrest, _with_usual_bars, Role.CONTEXT),
    "range": Family(_range, _with_usual_bars, Role.CONTEXT),
    "volume": Family(_volume, _with_usual_bars, Role.CONTEXT),
    "clock": Family(_clock, lambda period: 1, Role.CYCLE),
}
