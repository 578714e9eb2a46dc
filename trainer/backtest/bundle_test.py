"""Prepares a bundle's backtest: chooses the bars and the costs, and computes the signals."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

from metagate.core.bars import Bars, Floats
from metagate.core.bundle import Bundle
from metagate.core.errors import InputError
from metagate.core.restrictions import calendar_caveats
from metagate.core.settings import Market
from metagate.core.timeframes import to_datetime, to_iso
from metagate.core.weekend import HISTORY_SECONDS, monday_of
from metagate.trainer.backtest.assumed_costs import pricing_caveats, resolve_costs
from metagate.trainer.backtest.results import Result
from metagate.trainer.backtest.tester import Tester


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
            key for key in self.market.changed_since(manifest.settings) if key.startswith("rule.")
        ]:
            caveats.append(
                "This test uses the rule that the bundle was trained with. Your other values for "
                f"{', '.join(changed)} take effect only in a new training."
            )
        return caveats
