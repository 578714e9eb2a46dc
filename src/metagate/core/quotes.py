"""The quotes that orders meet, estimated from bars. The tester and the simulator both use them."""

import math
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.costs import Costs, whole_points
from metagate.core.market_clock import market_time
from metagate.core.thin_times import Mask, ThinTimes
from metagate.core.timeframes import DAY, HOUR

_USUAL_OVER_SMALLEST = 1.15  # a floating spread, against the smallest that a bar records
# What a thin time adds to the spread, in ATRs of one hour. Real bids dip by up to half of it.
_THIN_ATRS, _WEEKS_OPEN_ATRS = 0.75, 2.0


class Quotes(NamedTuple):
    """One value for each bar. Spreads are in points."""

    bid: Floats  # when the bar's order is sent
    spread: Ints  # at that moment
    spread_within: Ints  # later in the bar, where stops and take-profits fill
    usual_spread: Ints  # but for thin times; open positions are marked with it
    #: Bars whose `bid` lies in a dip. Their spread allows for it, and no label uses them.
    dipped: Mask
    source: str  # of the spreads, in words
    #: Whether the bar's open stands in for the price of an order that is sent later.
    approximate: bool


def estimate_quotes(bars: Bars, costs: Costs, thin: ThinTimes, atr: Floats) -> Quotes:
    """`atr` has a value for each bar's close."""
    usual, source = _usual_spreads(bars, costs, thin)
    seconds = bars.timeframe.seconds
    hourly_atr = np.r_[0.0, atr[:-1]] * math.sqrt(HOUR / seconds) / bars.point
    if not costs.spread_floor or not thin.hours.thin:
        hourly_atr[:] = 0
    dipped = thin.skipped(bars.time)

    def widened(where: Mask, atrs: float) -> Ints:
        widening: Ints = np.rint(where * atrs * hourly_atr).astype(np.int64)
        return usual + widening

    if not thin.orders_wait:
        touched = dipped | thin.at(bars.time + seconds)
        spread, within = widened(dipped, _THIN_ATRS), widened(touched, _THIN_ATRS)
        return Quotes(bars.open, spread, within, usual, dipped, source, False)
    # Every open dips, which cancels out of a round trip, but the week's first dips further.
    opens_week = thin.after_break(bars.time) & (seconds == DAY) & bool(thin.hours.thin)
    dipped = dipped | opens_week | np.r_[False, dipped[:-1]]
    spread = np.maximum(widened(opens_week, _WEEKS_OPEN_ATRS), widened(dipped, _THIN_ATRS))
    within = widened(np.ones(len(bars), bool), _THIN_ATRS)
    return Quotes(bars.open, spread, within, usual, dipped, source, True)


def _usual_spreads(bars: Bars, costs: Costs, thin: ThinTimes) -> tuple[Ints, str]:
    floor, recorded = whole_points(costs.spread_floor, bars.point), bars.spread > 0
    if not recorded.any():
        by_price = np.rint(costs.spread_share * bars.open / bars.point).astype(np.int64)
        return np.maximum(
            by_price, floor
        ), "a default" if costs.spread_share else "the least spread"
    spreads = _without_zeros(bars, thin) if floor and not recorded.all() else bars.spread
    # An order meets the quote on the border of two bars, which neither's smallest can exceed.
    border = np.maximum(spreads, np.r_[spreads[:1], spreads[:-1]])
    narrow, wide = np.quantile(bars.spread[recorded], (0.1, 0.9))
    if narrow < wide:
        border = np.rint(border * _USUAL_OVER_SMALLEST).astype(np.int64)
    return np.maximum(border, floor), "the bars"


def _without_zeros(bars: Bars, thin: ThinTimes) -> Ints:
    """A zero is no record. The latest spread that was recorded at the same hour stands in."""
    hour = (market_time(thin.hours.clock, bars.time) % DAY // HOUR).astype(np.int8)
    order = np.argsort(hour, kind="stable")
    hour, spreads = hour[order], bars.spread[order]
    known = (spreads > 0) | (np.diff(hour, prepend=-1) != 0)
    filled = np.empty_like(spreads)
    filled[order] = spreads[np.maximum.accumulate(np.where(known, np.arange(len(bars)), 0))]
    return filled
