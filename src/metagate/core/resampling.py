"""Builds a market's bars from those of a shorter timeframe, without making trading look cheaper."""

from dataclasses import replace

import numpy as np

from metagate.core.bars import Bars, Samples
from metagate.core.quote_samples import SAMPLE, SAMPLE_SECONDS
from metagate.core.quotes import border_spreads
from metagate.core.timeframes import DAY, Timeframe

_NO_SPREAD = np.iinfo(np.int64).max


def can_build(timeframe: Timeframe, shorter: Timeframe) -> bool:
    """Whether each shorter bar lies within one of `timeframe`. A week may span two months."""
    return timeframe is shorter or min(timeframe.seconds, DAY) % shorter.seconds == 0


def built_from(shorter: Bars, timeframe: Timeframe) -> Bars:
    """The whole bars of `timeframe`, with the shorter bars' opens as their quotes.

    A bar records only its smallest spread, so a long one hides what an order pays at its open. It
    also hides the price after a thin time, for which the orders of daily bars wait.
    """
    if timeframe is shorter.timeframe:
        return shorter
    # A spread of zero is unknown, and must not pass for the smallest spread.
    recorded = replace(shorter, spread=np.where(shorter.spread > 0, shorter.spread, _NO_SPREAD))
    bars = recorded.resampled(timeframe)
    bars.spread[bars.spread == _NO_SPREAD] = 0
    if shorter.timeframe.seconds < DAY:
        bars.samples = samples_at_opens(shorter)[shorter.time % SAMPLE_SECONDS == 0]
    return bars[(bars.time >= shorter.time[0]) & (bars.end_time <= shorter.end_time[-1])]


def samples_at_opens(bars: Bars) -> Samples:
    samples = np.empty(len(bars), SAMPLE)
    samples["time"], samples["bid"] = bars.time, bars.open
    samples["spread"] = border_spreads(bars.spread) * bars.point
    return samples
