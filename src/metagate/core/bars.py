"""The one form in which bars travel, whatever they were read from."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from metagate.core.timeframes import Timeframe, to_iso, to_seconds

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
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
    samples: Samples | None = None  # real quotes, if any are known; a slice of bars keeps them all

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


def to_points(prices: Floats, digits: int) -> Ints:
    """Whole points, in which sums and comparisons are exact."""
    points: Ints = np.rint(prices * 10.0**digits).astype(np.int64)
    return points
