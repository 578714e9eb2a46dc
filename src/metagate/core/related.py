"""Other symbols and timeframes, as they were known at the close of each of a market's bars.

One rule aligns them, in training, tests and live trading alike: a related bar counts once its
time is over, and never before.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from metagate.core.bars import COLUMNS, Bars, Floats, Ints, Mask, bar_opens, to_points
from metagate.core.timeframes import Timeframe

_MOMENTUM_BARS, _UNREST_BARS, _USUAL_BARS = np.array([1, 2, 4, 12, 48]), 6, 48
#: The related bars behind one row of the built-in features.
RELATED_LOOKBACK = _USUAL_BARS + 1


def feature_names(name: str) -> list[str]:
    """The last feature measures the related market's volatility, and the others its direction."""
    return [*(f"momentum_{n}_{name}" for n in _MOMENTUM_BARS), f"unrest_{_UNREST_BARS}_{name}"]


def bars_in_one(related: Timeframe, bar_seconds: int) -> int:
    """How many of a market's bars one related bar lasts; 1 if it is no longer than they are."""
    return 1 if related.seconds <= bar_seconds else math.ceil(related.longest_seconds / bar_seconds)


def latest_closed(related: Bars, bars: Bars) -> Ints:
    """At the close of each of `bars`, the row of the newest related bar that is over; or -1."""
    if related.timeframe is Timeframe.MN1:
        return related.time.searchsorted(bar_opens(bars.end_time, Timeframe.MN1)) - 1
    return related.time.searchsorted(bars.end_time - related.timeframe.seconds, side="right") - 1


def is_stale(related: Bars, bars: Bars) -> Mask:
    """For each of `bars`: has its market traded for a whole related bar since the newest ended?

    A weekend that closes both markets makes nothing stale. Each answer needs `bars_in_one` bars.
    """
    earlier = np.arange(len(bars)) + 1 - bars_in_one(related.timeframe, bars.timeframe.seconds)
    newest = aligned(related, bars)
    stale: Mask = bars.time[earlier.clip(0)] >= newest.end_time
    stale |= np.isnan(newest.close)
    return stale


def aligned(related: Bars, bars: Bars) -> Bars:
    """One related bar for each of `bars`: the newest that was over. Before the first it is NaN."""
    rows = latest_closed(related, bars)
    start = max(int(rows[0]), 0) if len(rows) else 0

    def picked(name: str) -> Any:
        values = getattr(related, name)[start : rows.max(initial=-1) + 1]
        return np.r_[np.nan if values.dtype.kind == "f" else 0, values][rows + 1 - start]

    return replace(related, **{name: picked(name) for name in COLUMNS}, samples=None)


def related_features(related: Bars, bars: Bars, digits: int) -> Floats:
    """[bars, features]. A row is NaN where the related bars are stale or too few.

    Sums run over whole points, so a short history and a long one give the same values.
    """
    rows = latest_closed(related, bars)
    known = (rows >= _USUAL_BARS) & ~is_stale(related, bars)
    values = np.full((len(bars), len(_MOMENTUM_BARS) + 1), np.nan)
    if known.any():
        start = rows[known][0] - _USUAL_BARS
        close, rows = to_points(related.close[start : rows[-1] + 1], digits), rows[known] - start
        travelled = np.r_[0, np.abs(np.diff(close)).cumsum()]
        usual_move = (travelled[rows] - travelled[rows - _USUAL_BARS] + 1) / _USUAL_BARS
        moves = close[rows, None] - close[rows[:, None] - _MOMENTUM_BARS]
        recent_move = (travelled[rows] - travelled[rows - _UNREST_BARS]) / _UNREST_BARS
        values[known] = np.column_stack([moves, recent_move]) / usual_move[:, None]
    return values
