"""The features of closed bars that a bundle names: built in, related and the user's own."""

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Bars, Floats, Mask, to_points
from metagate.core.errors import InputError, suggestion
from metagate.core.extension import Extension
from metagate.core.feature_families import FAMILIES, Role, Window
from metagate.core.manifest import FeatureSpec, MarketHours
from metagate.core.related import bars_in_one, feature_names, related_features
from metagate.core.thin_times import ThinTimes
from metagate.core.timeframes import HOUR

Rows = NDArray[np.float32]

MAX_FEATURES = 200
ATR_BARS = 100
_CHUNK_ROWS = 4_096  # keeps the float64 intermediates in the processor's cache


class Features:
    """Computes the columns that a `FeatureSpec` names."""

    def __init__(
        self, spec: FeatureSpec, extension: Extension | None = None, thin: ThinTimes | None = None
    ) -> None:
        """With `thin`, features see the market's clock, and not the dips of its thin times."""
        for name in spec.families.keys() - FAMILIES.keys():
            raise InputError(f"There is no feature family {name!r}. {suggestion(name, FAMILIES)}")
        self.spec, self._thin = spec, thin or ThinTimes(MarketHours(), HOUR)
        self.hours = self._thin.hours
        self._families = [(FAMILIES[name], np.array(ps)) for name, ps in spec.families.items()]
        self._custom = [extension.features[name] for name in spec.custom] if extension else []
        self.names = [f"{name}_{p}" for name, periods in spec.families.items() for p in periods]
        self.roles = [family.role for family, periods in self._families for _ in periods]
        self._own_columns = len(self.names)
        for *directions, context in map(feature_names, spec.related):
            self.names += [*directions, context]
            self.roles += [Role.DIRECTION] * len(directions) + [Role.CONTEXT]
        self.names += spec.custom
        self.roles += [Role.UNKNOWN] * len(spec.custom)
        if not 0 < len(set(self.names)) == len(self.names) <= MAX_FEATURES:
            raise InputError(
                f"There must be 1 to {MAX_FEATURES} features, and no two with one name. "
                "Correct training.features or training.extension."
            )
        needs = [family.lookback(int(periods.max())) for family, periods in self._families]
        needs += [bars_in_one(r.timeframe, self._thin.bar_seconds) for r in spec.related.values()]
        #: Closed bars behind one decision, the newest included.
        self.lookback = max(ATR_BARS + 1, *needs, *spec.custom.values()) + self._thin.reach

    def rows(self, bars: Bars) -> Rows:
        """One row for each bar that has a full lookback, starting with bar `lookback - 1`."""
        rows = np.empty((max(len(bars) - self.lookback + 1, 0), len(self.names)), np.float32)
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = bars[start : start + _CHUNK_ROWS + self.lookback - 1]
            rows[start : start + _CHUNK_ROWS] = self._compute(chunk, self.lookback - 1)
        return rows

    def newest(self, bars: Bars) -> Rows:
        """The last bar's row alone."""
        return self._compute(bars, len(bars) - 1)[None]

    def missing(self, rows: Rows) -> Mask:
        """For each row, whether a related feature or one of the user's has no value.

        Such a row gets no signal.
        """
        return np.asarray(np.isnan(rows[:, self._own_columns :]).any(axis=1))

    def _compute(self, bars: Bars, first: int) -> Rows:
        bars = self._thin.without_dips(bars)
        window = Window(bars, first, self.spec.digits, self.hours.clock)
        columns = [family.compute(window, periods) for family, periods in self._families]
        for name, related in self.spec.related.items():
            columns.append(self._related(name, related.digits, bars, first))
        for feature in self._custom:
            values = np.atleast_1d(feature(bars)[window.rows])
            columns.append(np.where(np.isfinite(values), values, np.nan).clip(-1e30, 1e30))
        return np.concatenate(columns, axis=-1, dtype=np.float32)

    def _related(self, name: str, digits: int, bars: Bars, first: int) -> Floats:
        if name not in bars.related:
            raise InputError(f"These features need the bars of the related {name}.")
        related = bars.related[name]
        start = max(first + 1 - bars_in_one(related.timeframe, bars.timeframe.seconds), 0)
        values = related_features(related, bars[start:], digits)[first - start :]
        return values[0] if first == len(bars) - 1 else values


def atr(bars: Bars, first: int) -> Floats:
    """The average true range, in price units, at each bar from `first` on. Stops scale with it."""
    start = first - ATR_BARS
    before = bars.close[start:-1]
    reach = np.maximum(bars.high[start + 1 :], before) - np.minimum(bars.low[start + 1 :], before)
    totals = np.zeros(len(reach) + 1, np.int64)
    to_points(reach, bars.digits).cumsum(out=totals[1:])
    return (totals[ATR_BARS:] - totals[:-ATR_BARS]) * (bars.point / ATR_BARS)
