"""Features of closed bars.

Sums run over whole points, where they are exact. So the daemon's short history and the tester's
long one give the same float32 row, bit for bit. To add a family, add a function to `FAMILIES`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.bars import Bars, Floats, Ints, to_points
from core.errors import InputError, suggestion
from core.extension import Extension
from core.manifest import FeatureSpec

Rows = NDArray[np.float32]

VOLATILITY_BARS = 100
_CHUNK_ROWS = 16_384  # keeps the float64 intermediates in the processor's cache


class Window:
    """The bars behind a run of rows. Row 0 is the bar at `first`."""

    def __init__(self, bars: Bars, first: int, digits: int) -> None:
        self.bars, self.first, self.digits = bars, first, digits
        self.close = to_points(bars.close, digits)
        self._ends = np.arange(first + 1, len(bars) + 1)[:, None]

    def now(self, series: Ints) -> Ints:
        """Each row's own value, as a column."""
        return series[self.first :, None]

    def sums(self, series: Ints, periods: Ints) -> Ints:
        """One column a period: the sum of each row's latest values, its own included."""
        totals = np.zeros(len(series) + 1, np.int64)
        series.cumsum(out=totals[1:])  # may wrap around; the differences are exact all the same
        sums: Ints = totals[self.first + 1 :, None] - totals[self._ends - periods]
        return sums


class Family(NamedTuple):
    compute: Callable[[Window, Ints], Floats]  # one column a period
    lookback: Callable[[int], int]  # the bars that a row needs, given the longest period


def _mean_gap(window: Window, periods: Ints) -> Floats:
    """The rolling mean of the close, minus the close."""
    gap: Ints = window.sums(window.close, periods) - periods * window.now(window.close)
    return gap / (periods * 10.0**window.digits)


FAMILIES: dict[str, Family] = {
    "mean_gap": Family(_mean_gap, lambda period: period),
}


class Features:
    """Computes the columns that a `FeatureSpec` names."""

    def __init__(self, spec: FeatureSpec, extension: Extension | None = None) -> None:
        for name in spec.families.keys() - FAMILIES.keys():
            raise InputError(f"There is no feature family {name!r}. {suggestion(name, FAMILIES)}")
        self.spec = spec
        self._families = [(FAMILIES[name], np.array(ps)) for name, ps in spec.families.items()]
        self.names = [f"{name}_{p}" for name, periods in spec.families.items() for p in periods]
        needs = [family.lookback(int(periods.max())) for family, periods in self._families]
        #: Closed bars behind one decision, the newest included.
        self.lookback = max(VOLATILITY_BARS + 1, *needs)

    def rows(self, bars: Bars) -> Rows:
        """One row for each bar from the first with a full lookback, `lookback - 1`, on."""
        rows = np.empty((max(len(bars) - self.lookback + 1, 0), len(self.names)), np.float32)
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = bars[start : start + _CHUNK_ROWS + self.lookback - 1]
            rows[start : start + _CHUNK_ROWS] = self._compute(chunk, self.lookback - 1)
        return rows

    def newest(self, bars: Bars) -> Rows:
        """The last bar's row alone."""
        return self._compute(bars, len(bars) - 1)

    def _compute(self, bars: Bars, first: int) -> Rows:
        window = Window(bars, first, self.spec.digits)
        columns = [family.compute(window, periods) for family, periods in self._families]
        return np.concatenate(columns, axis=1, dtype=np.float32)


def volatility(bars: Bars, first: int) -> Floats:
    """The mean true range, in price units, at each bar from `first` on. Stops scale with it."""
    start = first - VOLATILITY_BARS
    before = bars.close[start:-1]
    reach = np.maximum(bars.high[start + 1 :], before) - np.minimum(bars.low[start + 1 :], before)
    totals = np.zeros(len(reach) + 1, np.int64)
    to_points(reach, bars.digits).cumsum(out=totals[1:])
    return (totals[VOLATILITY_BARS:] - totals[:-VOLATILITY_BARS]) * (bars.point / VOLATILITY_BARS)
