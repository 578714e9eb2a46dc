"""The one form in which bars travel, whatever they were read from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from metagate.core.blackouts import Blackouts
from metagate.core.timeframes import FIRST_SUNDAY, Timeframe, to_iso, to_seconds

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Samples = NDArray[np.void]  # of `quote_samples.SAMPLE`

COLUMNS = ("time", "open", "high", "low", "close", "volume", "spread")
SERVER_CLOCK = "server"


@dataclass(slots=True, eq=False)
class Bars:
    """Closed bid bars, oldest first, one array per column."""

    time: Ints  # of the open, in seconds on `clock`
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    spread: Ints  # in points; 0 where unknown
    symbol: str  # empty if the source does not say
    timeframe: Timeframe
    digits: int
    clock: str = SERVER_CLOCK  # or a zone such as "UTC", where the source says so
    # A slice of bars keeps all of these.
    samples: Samples | None = None  # real quotes, if any are known
    related: Mapping[str, "Bars"] = field(default_factory=dict)  # by name in `training.related`
    blackouts: Blackouts | None = None

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        span = f", {to_iso(self.time[0])} to {to_iso(self.time[-1])}" if len(self) else ""
        return f"Bars({len(self):,} of {self.symbol or 'an unnamed symbol'} {self.timeframe}{span})"

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in COLUMNS})

    @property
    def point(self) -> float:
        return 10.0**-self.digits

    @property
    def end_time(self) -> Ints:
        """When each bar's time is over."""
        if self.timeframe is Timeframe.MN1:
            return bar_opens(self.time + self.timeframe.longest_seconds, self.timeframe)
        return self.time + self.timeframe.seconds

    def with_related(self, related: Mapping[str, "Bars"]) -> Self:
        """These bars with those of other symbols, by their names in `training.related`."""
        return replace(self, related=dict(related))

    def resampled(self, timeframe: Timeframe) -> Self:
        """As the terminal builds the bars of a longer timeframe. The last may be incomplete."""
        if timeframe is self.timeframe:
            return self
        opens = bar_opens(self.time, timeframe)
        firsts = np.flatnonzero(np.diff(opens, prepend=opens[0] - 1))
        return replace(
            self,
            time=opens[firsts],
            open=self.open[firsts],
            high=np.maximum.reduceat(self.high, firsts),
            low=np.minimum.reduceat(self.low, firsts),
            close=self.close[np.append(firsts[1:], len(self)) - 1],
            volume=np.add.reduceat(self.volume, firsts),
            spread=np.minimum.reduceat(self.spread, firsts),
            timeframe=timeframe,
        )

    def to_frame(self) -> "pd.DataFrame":
        """Indexed by time, in a form that `read_bars` takes back."""
        import pandas as pd

        time = pd.to_datetime(self.time, unit="s", utc=self.clock == "UTC").rename("time")
        frame = pd.DataFrame({name: getattr(self, name) for name in COLUMNS[1:]}, index=time)
        frame.attrs = {"symbol": self.symbol}
        return frame

    def index_of(self, moment: datetime) -> int:
        """The first bar that opens at `moment` or later."""
        return int(np.searchsorted(self.time, to_seconds(moment)))

    def between(self, start: datetime | None, until: datetime | None) -> Self:
        """The bars that open from `start` on and before `until`."""
        return self[self.index_of(start) if start else 0 : self.index_of(until) if until else None]


def bar_opens(time: Ints, timeframe: Timeframe) -> Ints:
    """When the bar that holds each of these times opens. Weeks open on Sunday."""
    if timeframe is Timeframe.MN1:
        months = time.astype("datetime64[s]").astype("datetime64[M]")
        return months.astype("datetime64[s]").astype(np.int64)
    return time - (time - FIRST_SUNDAY) % timeframe.seconds


def to_points(prices: Floats, digits: int) -> Ints:
    """Whole points, in which sums and comparisons are exact."""
    points: Ints = np.rint(prices * 10.0**digits).astype(np.int64)
    return points
