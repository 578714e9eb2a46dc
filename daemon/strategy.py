"""One market at work: its feed, its bundle and its latest decision."""

import math

from metagate.core.bars import Bars
from metagate.core.bundle import Bundle
from metagate.core.features import volatility
from metagate.core.manifest import Outcome
from metagate.core.rule import FLAT, Limits, decide
from metagate.core.settings import Market
from metagate.daemon.data.feed import Feed
from metagate.daemon.runtime.logs import Trouble
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Decision


class Desk:
    def __init__(self, market: Market, feed: Feed, journal: Journal) -> None:
        self.market, self.name, self.feed, self._journal = market, market.name, feed, journal
        self.state = journal.market(market.name)
        self.decision = next(iter(journal.decisions(market.name, 1)), None)
        self.bundle: Bundle | None = None
        self.bundle_fault = "It has no model yet."  # why its bundle must not enter, if so
        self.newest_outcome: Outcome | None = None  # of the market's latest training
        self.trouble = Trouble("market_failing", market.name)
        self.paper_position = (FLAT, 0)  # a dry run's side and entry bar
        self._limits: Limits | None = None

    @property
    def limits(self) -> Limits:
        if self._limits is None:
            typical_spread = self.bundle.manifest.costs.spread_floor if self.bundle else 0.0
            self._limits = self.market.risk.limits(typical_spread, self.feed.spec.point)
        return self._limits

    def use(self, bundle: Bundle) -> None:
        """It decides from the next bar not yet decided. An open position passes to it."""
        self.bundle, self.bundle_fault, self._limits = bundle, "", None
        self.feed.hurry()

    def decide(self, held: int, entry_bar: int) -> bool:
        """Decide on the newest closed bar. False if that is done already, or cannot be yet."""
        bundle = self.bundle
        needed = bundle.features.lookback if bundle else 1
        # A position's age is counted in these bars too.
        wanted = max(needed, bundle.manifest.rule.max_age_bars if bundle else 0)
        bars = self.feed.closed_bars(needed, wanted)
        if bars is None or bundle is None:
            return False
        if self.decision and bars.time[-1] <= self.decision.bar_time:
            return False
        self._lapse()
        self.decision = self._decision(bundle, bars, held, entry_bar)
        self._journal.put(self.decision)
        return True

    def note(self, outcome: str) -> None:
        """Record what became of the latest target."""
        if self.decision and self.decision.outcome != outcome:
            self.decision.outcome = outcome
            self._journal.put(self.decision)

    def _lapse(self) -> None:
        if self.decision and self.decision.to_enter:
            self.decision.to_enter = False
            self._journal.put(self.decision)

    def _decision(self, bundle: Bundle, bars: Bars, held: int, entry_bar: int) -> Decision:
        p_buy, p_gate = bundle.signal(bars)
        age_bars = len(bars) - int(bars.time.searchsorted(entry_bar)) if held else 0
        target, barred, reason = decide(
            bundle.manifest.rule,
            self.limits,
            p_buy,
            p_gate,
            held,
            age_bars,
            self.state.barred,
            self.feed.forming,
            bars.timeframe.seconds,
        )
        to_enter = target not in (FLAT, held)
        decision = Decision(
            market=self.name,
            bar_time=int(bars.time[-1]),
            fill_time=self.feed.forming,
            first_tick=self.feed.first_tick(),
            bundle=bundle.manifest.id,
            p_buy=None if math.isnan(p_buy) else p_buy,
            p_gate=None if math.isnan(p_gate) else p_gate,
            held=held,
            target=target,
            reason=reason.name.lower(),
            volatility=volatility(bars, len(bars) - 1).item() if to_enter else 0.0,
            to_enter=to_enter,
        )
        if barred != self.state.barred:
            self.state.barred = barred
            self._journal.put(self.state)
        return decision
