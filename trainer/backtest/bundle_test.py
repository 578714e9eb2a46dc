"""Sets a bundle against bars: which of them, at what costs, and with what result."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import numpy as np

from metagate.core.bars import Bars, Floats
from metagate.core.bundle import Bundle
from metagate.core.costs import Costs, whole_points
from metagate.core.errors import InputError
from metagate.core.rule import Rule
from metagate.core.settings import CostSettings, Market
from metagate.core.timeframes import DAY, to_datetime, to_iso
from metagate.trainer.backtest.results import Result
from metagate.trainer.backtest.tester import Tester


def resolve_costs(settings: CostSettings, bars: Bars, trained: Costs | None = None) -> Costs:
    """The costs that the user set, and for the rest the bundle's or else the defaults."""
    in_points = {
        "spread_floor": settings.spread_points,
        "commission": settings.commission_points,
        "slippage": settings.slippage_points,
        "swap_long": settings.swap_long_points,
        "swap_short": settings.swap_short_points,
    }
    costs = (trained or Costs(_usual_spread(bars)))._asdict()
    costs |= {
        name: round(points * bars.point, 12)
        for name, points in in_points.items()
        if points is not None
    }
    if settings.triple_swap_day is not None:
        costs["triple_swap_day"] = settings.triple_swap_day
    return Costs(**costs)


def _usual_spread(bars: Bars) -> float:
    recorded = bars.spread[bars.spread > 0]
    spread = np.median(recorded) * bars.point if len(recorded) else np.median(bars.close) * 1e-4
    return round(whole_points(float(spread), bars.point) * bars.point, 12)


def pricing_caveats(bars: Bars, rule: Rule) -> list[str]:
    waits = bars.timeframe.seconds >= DAY and rule.pause_from != rule.pause_until
    return ["Orders are priced at the bar's open; live, they wait out the rollover pause."] * waits


@dataclass(frozen=True)
class BundleTest:
    """One bundle on one stretch of bars. `backtest` and `replay` both start from here."""

    bundle: Bundle
    market: Market
    tester: Tester  # its bars start one lookback before the first that trades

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
                f"{f' until {until:%Y-%m-%d %H:%M}' if until else ''}: they can trade from "
                f"{to_iso(bars.time[lookback])} to {to_iso(bars.time[-1])}, and training ended at "
                f"{manifest.last_bar.isoformat()}. Give newer bars, other dates, or train with "
                "--until."
            )
        costs = resolve_costs(market.costs, bars, manifest.costs)
        limits = market.risk.limits(manifest.costs.spread_floor, bars.point)
        return cls(bundle, market, Tester(bars[first - lookback : stop], costs, limits, once=once))

    @property
    def first(self) -> int:
        return self.bundle.features.lookback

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
                f"The bundle was trained on the bars up to {manifest.last_bar:%Y-%m-%d}, so "
                "results before then are no evidence."
            )
        if bars.clock != manifest.clock:
            caveats.append(
                f"These bars are in {bars.clock} time, the bundle's were in {manifest.clock} time."
            )
        caveats += pricing_caveats(bars, manifest.rule)
        if changed := [
            key for key in self.market.moved_on_from(manifest.settings) if key.startswith("rule.")
        ]:
            caveats.append(
                f"The bundle's own rule was used; {', '.join(changed)} waits for a new training."
            )
        return caveats
