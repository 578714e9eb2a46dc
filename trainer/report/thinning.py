"""Makes millions of bars fit in a page, without losing what a reader would look for."""

from dataclasses import replace

import numpy as np

from metagate.core.bars import Bars, Ints
from metagate.core.candles import Candles
from metagate.html.charts import Series

_MARGIN_BARS = 60  # single bars kept on each side of an entry or an exit


def thinned(series: Series, stretches: int) -> Series:
    """Only the lowest and highest point of each stretch, so that no peak or trough is lost."""
    x, y = np.asarray(series.x), np.asarray(series.y)
    if len(y) <= 2 * stretches:
        return series
    width = -(-len(y) // stretches)
    starts = np.arange(0, len(y) - width + 1, width)
    blocks, rest = y[: len(starts) * width].reshape(-1, width), len(y) - width
    ends = [0, len(y) - 1, rest + y[rest:].argmin(), rest + y[rest:].argmax()]
    kept = np.unique(np.r_[starts + blocks.argmin(1), starts + blocks.argmax(1), ends])
    return series._replace(x=x[kept].tolist(), y=y[kept].tolist())


def merged_candles(bars: Bars, close_up: Ints, most: int) -> Candles:
    """With more than `most` bars, neighbours are merged into longer candles.

    The newest bars stay single, and so do those around the times in `close_up`. If there is not
    room for all of those, the first ones in `close_up` are kept.
    """
    if len(bars) <= most:
        return Candles.of(bars)
    is_start = np.zeros(len(bars), bool)
    is_start[:: -(-len(bars) // (most // 2))] = True
    is_start[-(most // 8) :] = True
    for bar in bars.time.searchsorted(close_up[: most * 3 // 8 // (2 * _MARGIN_BARS + 1)]):
        is_start[max(bar - _MARGIN_BARS, 0) : bar + _MARGIN_BARS + 1] = True
    starts = np.flatnonzero(is_start)
    ends = np.r_[starts[1:], len(bars)]
    merged = replace(
        bars[starts],
        high=np.maximum.reduceat(bars.high, starts),
        low=np.minimum.reduceat(bars.low, starts),
        close=bars.close[ends - 1],
    )
    return Candles.of(merged)._replace(lengths=(ends - starts).tolist())
