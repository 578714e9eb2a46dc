"""Decides which of a symbol's quotes to believe.

A quote near the one before, in time and in price, is believed at once. Any other must be borne out
by the terminal's bars, so that a real gap or a change of the server's clock is accepted too.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from metagate.core.bar_checks import ALWAYS_ABSURD, NEVER_ABSURD, absurd_ratio, price_ratio
from metagate.core.clock import Clock
from metagate.core.timeframes import DAY, HOUR, MINUTE
from metagate.daemon.broker.records import BarHistory, Quote
from metagate.daemon.data.history import is_calm, sound_history

NO_PRICE = "The terminal's quote is zero or crossed, so it is ignored."
FALSE_TIME = (
    "A quote is stamped far from the time that was expected, so it is ignored. If this lasts, "
    "check this computer's clock."
)
FALSE_PRICE = "A quote is absurdly far from the prices before it, so it is ignored."
NO_BARS = "The terminal has no bars to check its quote against, so the quote is not used yet."

BARS_FOR_A_QUOTE = 100  # against which a surprising quote is judged
SLACK_SECONDS = 5 * MINUTE  # by which a server time may miss the one expected
WATCHING_SECONDS = 30  # after a longer gap between polls, a changed quote may already be old
EASTMOST_ZONE = 15 * HOUR  # with an hour to spare
# How long ticks must keep coming to confirm a new time, a crash, or a new scale of prices.
_NEW_CLOCK_SECONDS, CRASH_SECONDS, _NEW_SCALE_SECONDS = 5, MINUTE, 10 * MINUTE


class _Seen(NamedTuple):
    quote: Quote
    monotonic: float
    utc: float


class QuoteFilter:
    def __init__(self, clock: Clock, recent_bars: Callable[[], BarHistory | None]) -> None:
        self._clock, self._recent_bars = clock, recent_bars
        self.fault = ""  # why the latest quote is not believed, if so
        self._believed: _Seen | None = None
        self._fresh: _Seen | None = None  # the last quote that was seen to arrive
        self._doubted: _Seen | None = None  # the first of the quotes with this fault
        self._look_again_at = -math.inf
        self._never_checked = True  # until the terminal has given bars to compare a quote with

    @property
    def doubted_seconds(self) -> float:
        return self._clock.monotonic() - self._doubted.monotonic if self._doubted else 0.0

    @property
    def latest_time(self) -> float:
        """The server's clock cannot be later than this."""
        if fresh := self._fresh:
            elapsed = self._seconds_since(fresh)
            summer_time = HOUR if elapsed > HOUR else 0  # it begins while markets are closed
            return fresh.quote.time + elapsed + summer_time + SLACK_SECONDS
        by_host = self._clock.time() + EASTMOST_ZONE
        if believed := self._believed:
            return max(by_host, believed.quote.time + self._seconds_since(believed) + SLACK_SECONDS)
        return by_host

    def believes(self, quote: Quote) -> bool:
        seen = _Seen(quote, self._clock.monotonic(), self._clock.time())
        before, doubted = self._believed, self._doubted
        if before and quote == before.quote and not (self.fault or self._never_checked):
            self._believed = seen  # most polls find no new tick
            return True
        is_usual = (
            before is not None
            and not self._never_checked
            and self.is_on_time(quote)
            and _is_near(quote, before.quote.bid, NEVER_ABSURD)
        )
        if not quote.is_valid:
            fault = NO_PRICE
        elif is_usual:
            fault = ""
        elif self.fault and seen.monotonic < self._look_again_at:
            return False
        else:
            self._look_again_at = seen.monotonic + 1
            fault = self._fault_by_bars(quote)

        # A doubt that began with a tick from further ahead says nothing about this one.
        if fault != self.fault or (doubted and quote.time < doubted.quote.time):
            self.fault, self._doubted = fault, seen if fault else None
        if fault:
            return False
        if not (is_usual or self.is_on_time(quote)):
            self._fresh = None
        last = None if doubted else before
        watched = last and seen.monotonic - last.monotonic <= WATCHING_SECONDS
        if last and watched and 0 < quote.time - last.quote.time <= SLACK_SECONDS:
            self._fresh = seen
        self._believed = seen
        return True

    def is_on_time(self, quote: Quote) -> bool:
        earliest = self._believed.quote.time - SLACK_SECONDS if self._believed else 0
        return earliest <= quote.time <= self.latest_time

    def _fault_by_bars(self, quote: Quote) -> str:
        history = self._recent_bars()
        latest_time = max(quote.time, self.latest_time)
        if history and not is_calm(history, latest_time):
            history = sound_history(history, latest_time)[0]
        if not history or not len(history.closed):
            return self._fault_without_bars(quote)
        if self._never_checked:  # Quotes were believed for want of bars, and prove nothing.
            self._never_checked, self._believed = False, None
        if not self._bars_bear_out_time(quote, history):
            return FALSE_TIME
        return "" if self._bars_bear_out_price(quote, history) else FALSE_PRICE

    def _fault_without_bars(self, quote: Quote) -> str:
        if not self.is_on_time(quote):
            return FALSE_TIME
        has_lasted = self._has_lasted(quote, CRASH_SECONDS)
        if self._believed:
            limit = ALWAYS_ABSURD if has_lasted else NEVER_ABSURD
            return "" if _is_near(quote, self._believed.quote.bid, limit) else FALSE_PRICE
        # Nothing bears this quote out. If bars stay away, stops and time limits still need one.
        if self.fault == NO_BARS and has_lasted:
            self._never_checked = True
            return ""
        return NO_BARS

    def _bars_bear_out_time(self, quote: Quote, history: BarHistory) -> bool:
        if quote.time < history.forming - DAY:
            return False
        if self.is_on_time(quote):
            return True
        last_closed, bar_seconds = history.closed.time[-1], history.closed.timeframe.longest_seconds
        if quote.time >= history.forming + bar_seconds:
            return False
        if self._believed and not self._has_lasted(quote, _NEW_CLOCK_SECONDS):
            return False
        if self._believed and quote.time <= self.latest_time + DAY:  # a change of time zone
            return True
        # A false tick makes a bar of its own, far from the rest. Otherwise our own clock is wrong.
        return bool(last_closed > self.latest_time or history.forming - last_closed <= bar_seconds)

    def _bars_bear_out_price(self, quote: Quote, history: BarHistory) -> bool:
        limit, last_close = absurd_ratio(history.closed), float(history.closed.close[-1])
        known = (last_close, self._believed.quote.bid) if self._believed else (last_close,)
        if any(_is_near(quote, price, limit) for price in known):
            return True
        new_scale = price_ratio(quote.bid, last_close) > ALWAYS_ABSURD
        if not new_scale and _is_near(quote, history.forming_open, limit):  # a gap between bars
            return True
        lasted = self._has_lasted(quote, _NEW_SCALE_SECONDS if new_scale else CRASH_SECONDS)
        return lasted and _is_near(quote, history.forming_close, limit)

    def _has_lasted(self, quote: Quote, seconds: float) -> bool:
        """Have such quotes kept arriving for this long? Rereading one tick does not count."""
        first = self._doubted
        if not first or self.fault == NO_PRICE:
            return False
        return min(self.doubted_seconds, quote.time - first.quote.time) >= seconds

    def _seconds_since(self, seen: _Seen) -> float:
        """The monotonic clock can stand still while the computer sleeps."""
        return max(self._clock.monotonic() - seen.monotonic, self._clock.time() - seen.utc)


def _is_near(quote: Quote, price: float, ratio: float) -> bool:
    return price / ratio <= quote.bid and quote.ask <= price * ratio
