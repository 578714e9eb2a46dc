"""Brokers fill the years before their intraday history with daily bars, on any timeframe."""

import numpy as np

from metagate.core.bars import Bars
from metagate.core.timeframes import DAY, Timeframe, to_iso

_FEWEST_BARS = 5


def count_daily_filler(bars: Bars) -> int:
    """How many of the first bars are daily ones. A later holiday's single bar does not count."""
    if bars.timeframe.seconds > Timeframe.H4.seconds or len(bars) <= _FEWEST_BARS:
        return 0
    alone = np.diff(bars.time) >= DAY
    alone[1:] &= alone[:-1].copy()
    # The filler ends where the bars that are alone in their day most outnumber the others.
    lead = np.where(alone, 1, -1).cumsum()
    return int(lead.argmax()) + 1 if lead.max() >= _FEWEST_BARS else 0


def describe_daily_filler(bars: Bars, count: int) -> str:
    return (
        f"The first {count:,} bars, up to {to_iso(bars.time[count - 1])[:10]}, are daily bars, "
        "with which brokers fill old history. Training and tests leave them out."
    )
