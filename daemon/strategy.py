"""One market at work: its feed, its bundle and its latest decision."""

import math
import re
from collections.abc import Callable

import numpy as np

from metagate.core.bars import Bars
from metagate.core.bundle import Bundle
from metagate.core.clock import Clock
from metagate.core.eligibility import bundle_age_days, has_expired
from metagate.core.features import atr
from metagate.core.registry import TrainingRecord
from metagate.core.rule import (
    BUY,
    FLAT,
    SELL,
    Limits,
    Reason,
    decide,
    entry_level,
    moves_stop,
)
from metagate.core.settings import Market
from metagate.daemon.data.feed import Feed
from metagate.daemon.data.related import RelatedFeed
from metagate.daemon.data.watchdog import Watchdog
from metagate.daemon.practice import PracticeSchedule
from metagate.daemon.risk.calendar import Calendar
from metagate.daemon.risk.restrictions import restriction_on
from metagate.daemon.runtime.logs import Alarm, alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import FORCED_EXITS, PRACTICE, Decision, Position

#: Gives `p_buy` and `p_gate` at the close of the last bar.
SignalSource = Callable[[Market, Bundle, Bars], tuple[float, float]]
NO_MODEL = "It has no model yet."


def model_signal(_market: Market, bundle: Bundle, bars: Bars) -> tuple[float, float]:
    return bundle.signal(bars)


def _missing_features(bundle: Bundle, bars: Bars) -> str:
    features = bundle.features
    values = dict(zip(features.names, features.newest(bars)[0], strict=True))
    names = ", ".join(name for name in features.spec.custom if math.isnan(values[name]))
    return names and f"Your feature {names} has no value, so there is no signal and no entry."


class Strategy:
    """Others may read its attributes, but change them only through its methods."""

    def __init__(
        self,
        market: Market,
        feed: Feed,
        related: RelatedFeed,
        calendar: Calendar,
        journal: Journal,
        signal: SignalSource,
        clock: Clock,
    ) -> None:
        self.market, self.name, self.feed = market, market.name, feed
        self.related, self.calendar = related, calendar
        self._journal, self._signal = journal, signal
        self.state = journal.market(market.name)
        self.decision = next(iter(journal.decisions(market.name, 1)), None)
        self.bundle: Bundle | None = None
        self.bundle_fault = NO_MODEL  # why its bundle must not enter, if so
        self.newest_training: TrainingRecord | None = None
        self._limits: Limits | None = None
        self._missing_features = Alarm("feature_missing", market.name)
        self._practice = PracticeSchedule(self.state, journal)
        self._watchdog = Watchdog(feed, market, clock)

    @property
    def warnings(self) -> list[str]:
        alarms = [self.feed.quote_alarm, self._watchdog.alarm, self._missing_features]
        alarms += self.related.alarm, self.calendar.alarm
        return [alarm.message for alarm in alarms if alarm.message]

    @property
    def limits(self) -> Limits:
        if self._limits is None:
            typical_spread = self.bundle.manifest.costs.spread_floor if self.bundle else 0.0
            self._limits = self.market.risk.limits(typical_spread, self.feed.spec.instrument.point)
        return self._limits

    @property
    def bundle_age_days(self) -> float:
        return bundle_age_days(self.bundle.manifest, self.feed.server_time) if self.bundle else 0.0

    @property
    def bundle_has_expired(self) -> bool:
        bundle = self.bundle
        return bool(bundle and has_expired(bundle.manifest, self.market, self.feed.server_time))

    @property
    def in_thin_time(self) -> bool:
        return self.next_order_time(self.feed.server_time) > self.feed.server_time

    def next_order_time(self, time: int) -> int:
        """The first server time from `time` on that is not in a thin time or the rule's pause."""
        if not self.bundle:
            return time
        first_tick = self.decision.first_tick if self.decision else 0
        return self.bundle.thin_times.next_order_time(self.bundle.manifest.rule, time, first_tick)

    def deploy(
        self, bundle: Bundle | None, newest_training: TrainingRecord | None = None, fault: str = ""
    ) -> None:
        """The bundle decides from the next undecided bar, and takes over an open position.

        With a `fault` it decides only exits.
        """
        self.bundle, self.newest_training, self.bundle_fault = bundle, newest_training, fault
        self._limits = None
        self.feed.fetch_soon()

    def use_points(self, market: Market) -> None:
        """Take the market's settings in the symbol's present points."""
        self.market, self._limits = market, None

    def decide(self, held: int, entry_bar: int, may_practise: bool = False) -> bool:
        """Decide on the newest closed bar. False if that is done already, or cannot be yet."""
        bundle = self.bundle
        needed = bundle.features.lookback if bundle else 1
        # A position's age is counted in these bars too.
        wanted = max(needed, bundle.manifest.rule.max_age_bars if bundle else 0)
        bars = self.feed.closed_bars(needed, wanted)
        self.calendar.review(self.feed.server_time, self.feed.utc_offset)
        if bundle is None:
            return False
        last = self.decision
        is_new = bars is not None and (not last or bars.time[-1] > last.bar_time)
        if last and last.to_enter and (is_new or self.feed.has_gone_back_before(last.fill_time)):
            last.to_enter = False  # a target lives for one bar, whatever the clock does
            self._journal.put(last)
        if bars is not None and is_new and bundle.manifest.features.related:
            bars = self.related.attach(bars, bundle.manifest.features, self.feed.server_time)
            if bars is None:
                self.feed.fetch_soon()
        if bars is not None and is_new:
            self.decision = self._decision(bundle, bars, held, entry_bar)
            if may_practise:
                self._consider_practice(self.decision, bundle)
            if self.decision.to_enter:
                self._allow_one_entry(self.decision, bars)
            self._journal.put(self.decision)
        self._watchdog.check(self.decision)
        return self.decision is not last

    def set_entry_wanted(self, wanted: bool, *, failed_attempt: bool = False) -> None:
        """Record whether an entry may still be sent for the latest decision."""
        if self.decision:
            self.decision.to_enter = wanted
            self.decision.attempts += failed_attempt
            if self.decision.practice:
                self._practice.rest(self.feed.server_time)
            self._journal.put(self.decision)

    def stop_is_settled(self) -> None:
        """Record that the stop needs no more moving for the latest decision."""
        if self.decision:
            self.decision.close = 0.0
            self._journal.put(self.decision)

    def record_outcome(self, outcome: str) -> None:
        """Add to what became of the latest target. What is recorded is never rewritten."""
        decision = self.decision
        if not decision or _without_numbers(outcome) in _without_numbers(decision.outcome):
            return
        later = f" Then {outcome[0].lower()}{outcome[1:]}"
        decision.outcome += later if decision.outcome else outcome
        self._journal.put(decision)

    def position_ended(self, position: Position) -> None:
        if position.state == "shared":
            self.state.halt = (
                f"Someone else traded in our {position.symbol} position {position.id}, so it is "
                "no longer managed. Check its stop or close it, then run `metagate resume`."
            )
            alert("halted", self.name, self.state.halt)
        elif position.exit_reason in FORCED_EXITS and not position.practice:
            self.state.barred = position.side
        self._practice.rest(position.exit_time or self.feed.server_time)
        self._journal.put(self.state)

    def _consider_practice(self, decision: Decision, bundle: Bundle) -> None:
        """Turn a decision to stay out, for want of a strong signal, into a practice trade."""
        gate, p_buy, p_gate = bundle.manifest.practice_gate, decision.p_buy, decision.p_gate
        if p_buy is None or p_gate is None or decision.reason != "gate_shut":
            return
        if self._practice.is_due(p_gate, gate, self.feed.server_time):
            decision.target, decision.reason = BUY if p_buy > 0.5 else SELL, PRACTICE
            decision.practice = decision.to_enter = True

    def _allow_one_entry(self, decision: Decision, bars: Bars) -> None:
        """A broker that moves its history to a later time zone makes a decided bar look new."""
        state, prices = self.state, _prices(bars, -1)
        if prices == state.entry_signal_prices and bars.time[0] <= state.entry_signal_time:
            # If the prices are the same only by chance, the earlier bar is still at its own time.
            earlier = int(bars.time.searchsorted(state.entry_signal_time))
            is_a_twin = earlier < len(bars) - 1 and _prices(bars, earlier) == prices
            if not is_a_twin:
                decision.to_enter = False
                decision.outcome = "Not entered. This bar was already decided, at another time."
        state.entry_signal_time, state.entry_signal_prices = decision.bar_time, prices
        self._journal.put(state)

    def _decision(self, bundle: Bundle, bars: Bars, held: int, entry_bar: int) -> Decision:
        p_buy, p_gate = self._signal(self.market, bundle, bars)
        self._missing_features.report(_missing_features(bundle, bars) if math.isnan(p_buy) else "")
        age_bars = len(bars) - int(bars.time.searchsorted(entry_bar)) if held else 0
        rule, latest_atr = bundle.manifest.rule, atr(bars, len(bars) - 1).item()
        # Without a quote nothing can enter, but the rule still decides exits.
        spread_points = self.feed.spread_points if self.feed.has_quote else 0
        level = entry_level(rule, spread_points * bars.point, latest_atr)
        restriction, in_words = restriction_on(bundle, self.calendar, bars, self.feed.forming)
        target, barred, reason = decide(
            rule,
            self.limits,
            p_buy,
            p_gate,
            level,
            held,
            age_bars,
            self.state.barred,
            self.feed.forming,
            bars.timeframe.seconds,
            bundle.thin_times.skipped(np.array([bars.time[-1], self.feed.forming]))[1],
            restriction,
        )
        trails = moves_stop(rule) and target == held != FLAT and reason is not Reason.THIN_TIME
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
            reason=(restriction if reason is Reason.RESTRICTED else reason).name.lower(),
            atr=latest_atr,
            to_enter=target not in (FLAT, held),
            enter_level=level,
            stay_level=rule.stay_gate,
            restriction=in_words,
            close=float(bars.close[-1]) if trails else 0.0,
            turn_level=min(rule.turn_gate, level),
        )
        if barred != self.state.barred:
            self.state.barred = barred
            self._journal.put(self.state)
        return decision


def _prices(bars: Bars, row: int) -> list[float]:
    return [column.item(row) for column in (bars.open, bars.high, bars.low, bars.close)]


def _without_numbers(text: str) -> str:
    """A reason that recurs with another count or time is still the same reason."""
    return re.sub(r"\d[\d.,:]*", "", text).lower()
