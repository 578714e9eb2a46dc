"""The costs that a test assumes, and what its reader must know about them."""

import math

import numpy as np

from metagate.core.bars import Bars
from metagate.core.costs import Costs, whole_points
from metagate.core.quotes import Quotes
from metagate.core.settings import CostSettings
from metagate.core.timeframes import HOUR, WEEK

# For bars that record no spread: a standard account's on a major pair, or more if moves are large.
_LEAST_SPREAD_SHARE, _SPREAD_IN_HOURLY_MOVES = 1.2e-4, 0.12
_YEAR = 52 * WEEK


def resolve_costs(settings: CostSettings, bars: Bars, trained: Costs | None = None) -> Costs:
    """The costs that the user set, and for the rest the bundle's or else the defaults."""
    in_points = {
        "spread_floor": settings.spread_points,
        "commission": settings.commission_points,
        "slippage": settings.slippage_points,
        "swap_long": settings.swap_long_points,
        "swap_short": settings.swap_short_points,
    }
    costs = (trained or _default_costs(bars))._asdict()
    costs |= {
        name: round(points * bars.point, 12)
        for name, points in in_points.items()
        if points is not None
    }
    if settings.spread_points is not None:
        costs["spread_share"] = 0.0
    if settings.triple_swap_day is not None:
        costs["triple_swap_day"] = settings.triple_swap_day
    return Costs(**costs)


def _default_costs(bars: Bars) -> Costs:
    bars = _whole_years(bars)
    if bars.spread.any():
        spread, share = np.median(bars.spread[bars.spread > 0]) * bars.point, 0.0
    else:
        moves = np.abs(np.log(bars.close / bars.open)).mean()
        hourly_move = moves * math.sqrt(HOUR / bars.timeframe.seconds)
        share = float(f"{max(_LEAST_SPREAD_SHARE, _SPREAD_IN_HOURLY_MOVES * hourly_move):.2g}")
        spread = np.quantile(bars.close, 0.1) * share
    if bars.samples is not None and bars.samples["spread"].any():
        seen = bars.samples["spread"]
        spread, share = min(spread, np.median(seen[seen > 0])), 0.0
    floor = round(whole_points(float(spread), bars.point) * bars.point, 12)
    return Costs(floor, spread_share=share)


def _whole_years(bars: Bars) -> Bars:
    """Cut a long history to whole years, so that a new week seldom changes past trades' costs."""
    first, last = -(-bars.time[0] // _YEAR), bars.time[-1] // _YEAR
    start, stop = bars.time.searchsorted([first * _YEAR, last * _YEAR])
    return bars[start:stop] if last - first >= 2 and stop - start > len(bars) / 2 else bars


def pricing_caveats(quotes: Quotes) -> list[str]:
    caveat = (
        "Orders wait for the thin time at each bar's open to end. These bars do not show that "
        "price, so the open stands in for it, with a wider spread at the start of the week."
    )
    return [caveat] * quotes.approximate
