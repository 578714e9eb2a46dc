"""The quotes that orders meet, from the best evidence. The tester and the simulator share them."""

import math
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Bars, Floats, Ints, Mask, Samples
from metagate.core.costs import Costs, whole_points
from metagate.core.market_clock import market_time
from metagate.core.thin_times import OPENING_SECONDS, ThinTimes
from metagate.core.timeframes import DAY, HOUR

# A simulated price makes four steps in a bar: the open, the extreme away from the close, the other
# extreme, and the close. Each step begins at a fixed number of tenths into the bar.
STEPS = 4
STEP_TENTHS = (0, 5, 7, 9)
WAITING_TENTHS = (0.0, 9.97, 9.98, 9.99)  # the first quote stands until an order that waits is sent

_USUAL_OVER_SMALLEST = 1.15  # a floating spread, against the smallest that a bar records
# What a thin time adds to the spread, in ATRs of one hour. The bid dips by about half as much.
_THIN_ATRS, _WEEKS_OPEN_ATRS = 0.75, 2.0
_FEWEST_SAMPLES = 5  # at one hour of the day, to say anything about that hour
_MOSTLY = 0.9


class Quotes(NamedTuple):
    """One value for each bar. Spreads are in points."""

    bid: Floats  # when the bar's order is sent
    spread: Ints  # at that moment
    spread_within: Ints  # later in the bar, where stops and take-profits fill
    usual_spread: Ints  # outside thin times; open positions are marked with it
    dipped: Mask  # the bid lies in a dip: the spread allows for that, and no label uses it
    source: str  # of the spreads, in words
    waits: bool  # orders are sent some time after the bar's open
    approximate: bool  # orders wait, and the bar's open stands in for their price


def estimate_quotes(bars: Bars, costs: Costs, thin: ThinTimes, atr: Floats) -> Quotes:
    """`atr` has a value for each bar's close."""
    seconds, floor = bars.timeframe.seconds, whole_points(costs.spread_floor, bars.point)
    bid, dipped, known = bars.open, thin.skipped(bars.time), np.zeros(len(bars), bool)
    usual, source = _from_bars(bars, costs, thin)
    if bars.samples is not None:
        known, samples = _samples_at_orders(bars, bars.samples, thin, ~dipped)
        if known.any():
            usual = np.maximum(_with_samples(bars, thin, usual, known, samples), floor)
            source = f"{known.sum():,} of the terminal's quotes, and {source}"
        if thin.orders_wait:
            bid = bars.open.copy()
            bid[known] = samples["bid"]

    def widened(where: Mask | bool, atrs: float) -> Ints:
        if not floor or not thin.hours.thin:
            return usual
        hourly_atr = np.r_[0.0, atr[:-1]] * math.sqrt(HOUR / seconds) / bars.point
        widening: Ints = np.rint(where * atrs * hourly_atr).astype(np.int64)
        return usual + widening

    if not thin.orders_wait:
        within = widened(dipped | thin.at(bars.time + seconds), _THIN_ATRS)
        return Quotes(bid, widened(dipped, _THIN_ATRS), within, usual, dipped, source, False, False)

    approximate = bool(known.sum() < _MOSTLY * (~dipped).sum())
    # Every open dips, which cancels out of a round trip. It does not where the week's first opens
    # dip further than the rest, or where other bars have their real price.
    opens_week = thin.after_break(bars.time) & (seconds == DAY and bool(thin.hours.thin)) & ~known
    uneven = np.r_[False, dipped[:-1]] | np.logical_or.accumulate(known)
    dipped = dipped | opens_week | (uneven & ~known)
    spread = np.maximum(widened(opens_week, _WEEKS_OPEN_ATRS), widened(dipped, _THIN_ATRS))
    return Quotes(bid, spread, widened(True, _THIN_ATRS), usual, dipped, source, True, approximate)


def border_spreads(smallest: Ints) -> Ints:
    """The spread at each bar's open, from the smallest that it and the bar before recorded."""
    border = np.maximum(smallest, np.r_[smallest[:1], smallest[:-1]])
    narrow, wide = np.quantile(smallest[smallest > 0], (0.1, 0.9)) if smallest.any() else (0, 0)
    return np.rint(border * _USUAL_OVER_SMALLEST).astype(np.int64) if narrow < wide else border


def _from_bars(bars: Bars, costs: Costs, thin: ThinTimes) -> tuple[Ints, str]:
    floor = whole_points(costs.spread_floor, bars.point)
    if bars.spread.any():
        spreads = _without_zeros(bars, thin) if floor and not bars.spread.all() else bars.spread
        return np.maximum(border_spreads(spreads), floor), "the bars"
    if not costs.spread_share:
        return np.full(len(bars), floor, np.int64), "the least spread"
    by_price = np.rint(costs.spread_share * bars.open / bars.point).astype(np.int64)
    return np.maximum(by_price, floor), "a default"


def _without_zeros(bars: Bars, thin: ThinTimes) -> Ints:
    """A spread of zero is unknown, so use the latest one recorded at the same hour of the day."""
    hour = _hours(bars, thin).astype(np.int8)
    order = np.argsort(hour, kind="stable")
    hour, spreads = hour[order], bars.spread[order]
    known = (spreads > 0) | (np.diff(hour, prepend=-1) != 0)
    filled = np.empty_like(spreads)
    filled[order] = spreads[np.maximum.accumulate(np.where(known, np.arange(len(bars)), 0))]
    return filled


def _samples_at_orders(
    bars: Bars, samples: Samples, thin: ThinTimes, trading: Mask
) -> tuple[Mask, Samples]:
    """Which bars have a sample from when their order is sent, and those samples."""
    times = np.append(samples["time"], np.iinfo(np.int64).max // 2)
    sent, late = bars.time, 0
    if thin.orders_wait:  # a sample up to an hour late will do, as it cannot flatter the signal
        first_tick = np.minimum(times[times.searchsorted(bars.time)], bars.time + 3 * DAY)
        sent, late = thin.end(first_tick + OPENING_SECONDS), HOUR
    found = times.searchsorted(sent)
    in_bar = times[found] < bars.time + bars.timeframe.seconds
    known = trading & in_bar & (times[found] - sent <= late)
    return known, samples[found[known]]


def _with_samples(bars: Bars, thin: ThinTimes, usual: Ints, known: Mask, samples: Samples) -> Ints:
    """A bar with no sample also pays the mean excess of sampled spreads at its hour of the day."""
    met, hour = np.rint(samples["spread"] / bars.point).astype(np.int64), _hours(bars, thin)
    met = np.where(met > 0, met, usual[known])  # a spread of zero is unknown
    counts = np.bincount(hour[known], minlength=24)
    excess = np.bincount(hour[known], met - usual[known], 24) / counts.clip(1)
    spreads: Ints = usual + np.rint(excess.clip(0) * (counts >= _FEWEST_SAMPLES)).astype(int)[hour]
    spreads[known] = met
    return spreads


def _hours(bars: Bars, thin: ThinTimes) -> Ints:
    return market_time(thin.hours.clock, bars.time) % DAY // HOUR
