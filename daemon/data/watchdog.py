"""Alerts when a market has stopped deciding, whatever the cause."""

import math

from metagate.core.clock import Clock
from metagate.core.settings import Market
from metagate.core.timeframes import DAY, HOUR, MINUTE, WEEK, Timeframe
from metagate.daemon.data.feed import Feed
from metagate.daemon.runtime.logs import Alarm
from metagate.daemon.state.records import Decision

_PATIENCE_SECONDS = 2 * MINUTE
_SILENCE_CHECK_SECONDS = 15 * MINUTE
_LONGEST_CLOSURE = 5 * DAY
_UNUSABLE_BAR = "The newest bar cannot be used."
_NO_QUOTES = (
    "No quote has come for hours, at a time when this market is usually open. Unless it is a "
    "holiday, check the symbol in the terminal."
)


class Watchdog:
    def __init__(self, feed: Feed, market: Market, clock: Clock) -> None:
        self._feed, self._clock = feed, clock
        self._bar_seconds = market.timeframe.longest_seconds
        self._forming, self._forming_since = 0, 0.0
        self._overdue_since = math.inf
        self._decision: Decision | None = None
        self._check_silence_at = -math.inf
        self._silent_after: int | None = None  # the server time after which quotes went missing
        self.alarm = Alarm("not_deciding", market.name)

    def check(self, decision: Decision | None) -> None:
        """Call this after each look at the bars, with the latest decision."""
        now = self._clock.monotonic()
        if self._feed.forming != self._forming:
            self._forming, self._forming_since = self._feed.forming, now
        if decision is not self._decision:  # any stall after this is a new one, with its own alert
            self._decision, self._overdue_since = decision, math.inf
        cause = self._why_overdue(decision) or self._why_no_bar(now)
        self._overdue_since = min(self._overdue_since, now) if cause else math.inf
        if now - self._overdue_since < _PATIENCE_SECONDS:
            self.alarm.report(_NO_QUOTES if self._quotes_are_missing(now) else "")
        elif self.alarm.message in ("", _NO_QUOTES):  # one alert is enough, though counts change
            self.alarm.report(f"It has stopped deciding. {cause}")

    def _why_overdue(self, decision: Decision | None) -> str:
        feed = self._feed
        if feed.history_fault or not decision:
            return feed.history_fault or _UNUSABLE_BAR
        if (
            feed.server_time < decision.fill_time <= feed.forming
            and feed.quote_age_seconds > MINUTE
        ):
            return "The terminal's quotes are behind its bars."
        if feed.server_time < decision.fill_time:
            return (
                "The server's clock went back, so it waits for a bar that it has not yet decided."
            )
        return _UNUSABLE_BAR if feed.forming > decision.fill_time else ""

    def _why_no_bar(self, now: float) -> str:
        """Without a quote to tell the time, only our own clock shows that a bar is due."""
        is_due = now - self._forming_since > self._bar_seconds - MINUTE
        if is_due and self._feed.quote_fault:
            return "Its quotes are ignored, and no new bar comes."
        return ""

    def _quotes_are_missing(self, now: float) -> bool:
        silence = self._feed.silent_seconds
        if silence < 2 * HOUR:
            return False
        if self._silent_after != self._feed.server_time and now >= self._check_silence_at:
            self._check_silence_at = now + _SILENCE_CHECK_SECONDS
            if silence > _LONGEST_CLOSURE or self._is_usually_open(silence):
                self._silent_after = self._feed.server_time
        return self._silent_after == self._feed.server_time

    def _is_usually_open(self, silence: float) -> bool:
        """Did the last two silent hours have bars in each of the two weeks before?"""
        last_quote = self._feed.server_time
        hour = int(last_quote + silence) // HOUR * HOUR
        history = self._feed.peek(Timeframe.H1, 3 * WEEK // HOUR)
        if not history or hour - 2 * HOUR <= last_quote:
            return False
        earlier = {hour - hours * HOUR - weeks * WEEK for hours in (1, 2) for weeks in (1, 2)}
        return earlier <= set(history.closed.time.tolist())
