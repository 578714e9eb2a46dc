"""The quality of bars: their span, gaps, spreads and oddities."""

from dataclasses import dataclass
from typing import Any

from metagate.api.arguments import BarsInput, File
from metagate.api.market_data import load_market_data
from metagate.core.bars import Bars
from metagate.core.config import load_config
from metagate.core.errors import InputError
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.core.timeframes import to_iso
from metagate.data.oddities import Gap, Spreads, describe_spreads, find_gaps, find_oddities

_LONGEST_GAPS = 5


@dataclass(frozen=True, eq=False, repr=False)
class BarQuality(Summarised):
    bars: Bars
    spreads: Spreads
    gaps: list[Gap]  # longest first
    oddities: list[str]

    @property
    def longest_gaps(self) -> list[Gap]:
        return self.gaps[:_LONGEST_GAPS]

    def summary(self) -> dict[str, Any]:
        """What `metagate bars --json` prints."""
        bars = self.bars
        return {
            "symbol": bars.symbol or None,
            "timeframe": bars.timeframe,
            "rows": len(bars),
            "first_time": to_iso(bars.time[0]),
            "last_time": to_iso(bars.time[-1]),
            "first_close": float(bars.close[0]),
            "last_close": float(bars.close[-1]),
            "digits": bars.digits,
            "clock": bars.clock,
            "spread_points": self.spreads._asdict(),
            "gaps": len(self.gaps),
            "longest_gaps": [gap._asdict() for gap in self.longest_gaps],
            "oddities": self.oddities,
        }


def describe_bars(
    bars: "BarsInput | None" = None,
    *,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> BarQuality:
    """Describe `bars`, or else the market's archive."""
    loaded = load_config(config, settings).settings
    if bars is None and not market and len(loaded.markets) != 1:
        raise InputError("Name a file, like `metagate bars EURUSD_H1.csv`, or give --market NAME.")
    data = load_market_data(loaded, bars=bars, market=market, symbol=symbol, as_written=True)
    read = data.bars
    oddities = [*data.notes, *find_oddities(read)]
    return BarQuality(read, describe_spreads(read), find_gaps(read), oddities)
