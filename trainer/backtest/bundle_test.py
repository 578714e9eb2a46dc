"""Sets a bundle against bars: which of them, at what costs, and with what result."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import numpy as np

from metagate.core.bars import Bars, Floats
from metagate.core.bundle import Bundle
from metagate.core.costs import Costs, whole_points
from metagate.core.errors import InputError
from metagate.core.quotes import Quotes
from metagate.core.restrictions import calendar_caveats
from metagate.core.settings import CostSettings, Market
from metagate.core.timeframes import HOUR, WEEK, to_datetime, to_iso
from metagate.core.weekend import HISTORY_SECONDS, monday_of
from metagate.trainer.backtest.results import Result
from metagate.trainer.backtest.tester import Tester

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
    """Of a long history, so that another week of bars seldom changes what past trades cost."""
    first, last = -(-bars.time[0] // _YEAR), bars.time[-1] // _YEAR
    start, stop = bars.time.searchsorted([first * _YEAR, last * _YEAR])
    return bars[start:stop] if last - first >= 2 and stop - start > len(bars) / 2 else bars


def pricing_caveats(quotes: Quotes) -> list[str]:
    caveat = (
        "Orders wait for the thin time at each bar's open to end. These bars do not show that "
        "price, so the open stands in for it, with a wider spread at the start of the week."
    )
    return [caveat] * quotes.approximate


@dataclass(frozen=True)
class BundleTest:
    """One bundle on one stretch of bars. `backtest` and `replay` both start from here."""

    bundle: Bundle
    market: Market
    tester: Tester
    first: int  # the first of the tester's bars that trades; those before it warm up

    @classmethod
    def of(
        cls,
        bundle: Bundle,
        bars: Bars,
        market: Market,
        start: datetime | None = None,
        until: datetime | None = None,
        *,
        once: bool = False,
    ) -> Self:
        """From the end of the bundle's training, unless `start` says otherwise."""
        manifest, lookback = bundle.manifest, bundle.features.lookback
        bundle.check_fits(bars.symbol, bars.timeframe)
        if len(bars) <= lookback:
            raise InputError(
                f"There are {len(bars):,} bars, and this bundle needs {lookback:,} before its "
                "first trade. Export a longer history."
            )
        start = start or manifest.last_bar + timedelta(seconds=1)
        first = max(bars.index_of(start), lookback)
        stop = bars.index_of(until) if until else len(bars)
        if first >= stop:
            raise InputError(
                f"No bars are left to trade from {start:%Y-%m-%d %H:%M}"
                f"{f' until {until:%Y-%m-%d %H:%M}' if until else ''}. The bars allow a test from "
                f"{to_iso(bars.time[lookback])} to {to_iso(bars.time[-1])}, and the training ended "
                f"at {manifest.last_bar.isoformat()}. Give newer bars or other dates, train with "
                "--until, or use walk-forward."
            )
        costs = resolve_costs(market.costs, bars, manifest.costs)
        limits = market.risk.limits(manifest.costs.spread_floor, bars.point)
        if limits.weekend_from:  # the weeks before show when the market usually closes
            since = monday_of(int(bars.time[first])) - HISTORY_SECONDS
            lookback = max(lookback, first - int(bars.time.searchsorted(since)))
        tester = Tester(bars[first - lookback : stop], costs, limits, manifest.hours, once=once)
        return cls(bundle, market, tester.avoiding(bundle.unfamiliar(tester.bars)), lookback)

    @cached_property
    def signals(self) -> tuple[Floats, Floats]:
        return self.bundle.signals(self.tester.bars)

    def backtest(self) -> Result:
        return self.tester.run(self.bundle.manifest.rule, *self.signals, self.first)

    def caveats(self) -> list[str]:
        """What a reader of the result must know."""
        manifest, bars = self.bundle.manifest, self.tester.bars
        start, end = to_datetime(bars.time[self.first]), to_datetime(bars.time[-1])
        caveats = []
        if start <= manifest.last_bar and end >= manifest.first_bar:
            caveats.append(
                f"The bundle was trained on the bars from {manifest.first_bar:%Y-%m-%d} to "
                f"{manifest.last_bar:%Y-%m-%d}, so the trades between those dates are no evidence."
            )
        if bars.clock != manifest.clock:
            caveats.append(
                f"These bars are in {bars.clock} time, the bundle's were in {manifest.clock} time."
            )
        caveats += pricing_caveats(self.tester.quotes) + calendar_caveats(bars, self.first)
        if manifest.settings.get("risk.blackouts") and not bars.blackouts:
            caveats.append("The bundle was trained with risk.blackouts, which is not set now.")
        if changed := [
            key for key in self.market.moved_on_from(manifest.settings) if key.startswith("rule.")
        ]:
            caveats.append(
                "The bundle's own rule was used. These settings differ from it, and count only "
                f"in a new training: {', '.join(changed)}."
            )
        return caveats
