"""One market's quotes and closed bars, checked as they enter.

A bar is closed when a later one exists.
"""

import math

from metagate.core.bars import Bars, Ints
from metagate.core.clock import Clock
from metagate.core.quote_samples import SAMPLE_SECONDS
from metagate.core.settings import Market
from metagate.core.splits import adjust_for_splits
from metagate.core.timeframes import MINUTE, Timeframe, to_iso
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import BarHistory, Quote, SymbolSpecification
from metagate.daemon.data.history import is_calm, sound_history
from metagate.daemon.data.quote_filter import (
    BARS_FOR_A_QUOTE,
    NO_BARS,
    NO_PRICE,
    SLACK_SECONDS,
    WATCHING_SECONDS,
    QuoteFilter,
)
from metagate.daemon.runtime.logs import Alarm, alert

_REFETCH_SECONDS = 10
_BAR_DELAY_SECONDS = 5  # a new bar can show this much later than its first tick
_BLANK_SECONDS = 5  # a symbol that was just selected has no quote or bars for a moment
_MOST_SPARE_BARS = 1_000
_LAST_PRINTABLE_TIME = 253_402_300_799  # the end of the year 9999


class Feed:
    def __init__(
        self,
        broker: Broker,
        market: Market,
        clock: Clock,
        *,
        keep_splits: bool = False,
        refetch: bool = True,
    ) -> None:
        """With `refetch`, it also looks at the bars every few seconds while no new one is due."""
        self._broker, self._clock = broker, clock
        self.symbol, self._timeframe, self._market = market.symbol, market.timeframe, market.name
        self._keep_splits = keep_splits
        self._refetch_seconds = _REFETCH_SECONDS if refetch else math.inf
        self._filter = QuoteFilter(clock, lambda: self.peek(market.timeframe, BARS_FOR_A_QUOTE))
        self.quote_alarm = Alarm("bad_quote", market.name)
        self._reported_bars: set[int] = set()  # the times of the unsound ones
        self._spare_bars = 0  # asked for in addition, to make up for those
        self._clock_in_doubt = False
        self.forming = 0  # the open time of the newest bar
        self.history_fault = ""  # why there are no bars to decide on, if so
        self.sample: Quote | None = None  # the first quote of the latest quarter of an hour
        self.utc_offset: int | None = None
        self.reset()

    def reset(self) -> None:
        """Forget what an earlier connection said."""
        self._spec: SymbolSpecification | None = None
        self._quote: Quote | None = None
        self.server_time = 0  # of the latest quote, or of the newest bar while quotes are ignored
        self._connected_at = self._clock.monotonic()
        self._polled_at = self._quoted_at = self._fetch_at = -math.inf
        self._next_bar = math.inf
        self._opening_tick = 0  # the time of the newest bar's first tick, if we saw it arrive

    @property
    def is_subscribed(self) -> bool:
        return self._spec is not None

    @property
    def has_quote(self) -> bool:
        return self._quote is not None

    @property
    def spec(self) -> SymbolSpecification:
        if self._spec is None:
            raise UnavailableError(f"The terminal has not described {self.symbol} yet.")
        return self._spec

    @property
    def quote(self) -> Quote:
        """The latest quote that passed the filter."""
        if self._quote is None:
            raise UnavailableError(f"The terminal has not quoted {self.symbol} yet.")
        return self._quote

    @property
    def quote_fault(self) -> str:
        """Why the terminal's latest quote is ignored, if it is."""
        return self._filter.fault

    @property
    def latest_bar_time(self) -> float:
        """No bar can open later than this, because it takes a tick to begin one."""
        if self.quote_fault or not self._quote:
            return self._filter.latest_time
        return self._quote.time + self._clock.monotonic() - self._polled_at + SLACK_SECONDS

    @property
    def silent_seconds(self) -> float:
        """How long we have been connected and seen no new quote."""
        return self._clock.monotonic() - max(self._quoted_at, self._connected_at)

    @property
    def quote_age_seconds(self) -> float:
        """Infinite until a quote is seen to arrive: the first one read could be days old."""
        return self._clock.monotonic() - self._quoted_at

    @property
    def spread_points(self) -> int:
        quote = self.quote
        return self.spec.instrument.to_points(quote.ask - quote.bid)

    def poll(self) -> bool:
        """Read the quote. True if it is time to look for a new bar."""
        if self._spec is None:
            self._spec = self._broker.subscribe(self.symbol)
        quote, now = self._broker.quote(self.symbol), self._clock.monotonic()
        if not self._filter.believes(quote):
            self._ignore(quote)
            return now >= self._fetch_at  # the bars still decide exits
        self.quote_alarm.report("")
        if self._quote and quote.time_ms != self._quote.time_ms:
            self._quoted_at = now
            if now - self._polled_at <= WATCHING_SECONDS:
                self.utc_offset = round((quote.time - self._clock.time()) / 900) * 900
                if self._quote.time < self._next_bar <= quote.time:
                    self._opening_tick = quote.time
                if quote.time // SAMPLE_SECONDS != self._quote.time // SAMPLE_SECONDS:
                    self.sample = quote
        self._quote, self._polled_at, self.server_time = quote, now, quote.time
        return quote.time >= self._next_bar or now >= self._fetch_at

    def refresh(self) -> None:
        """Read the specification as well as the quote, since brokers change it during the day."""
        self._spec = self._broker.specification(self.symbol)
        self.poll()

    def fetch_soon(self) -> None:
        """Have the next poll ask for a look at the bars."""
        self._fetch_at = -math.inf

    def closed_bars(self, needed: int, wanted: int) -> Bars | None:
        """The newest closed bars, or None while the terminal's history is short or behind."""
        now = self._clock.monotonic()
        self._next_bar, self._fetch_at = math.inf, now + 1
        history, calm = self._sound_history(wanted + 1 + self._spare_bars)
        if self._spare_bars and len(history.closed) < wanted:
            history, calm = self._sound_history(wanted + 1 + self._spare_bars)
        if self._clock_in_doubt:
            self.history_fault = "Waiting to see whether the server's clock has changed."
            return None
        if self.is_behind(history):
            self.history_fault = "Waiting for the terminal's bars to catch up with its quotes."
            if self.server_time - self._opening_tick < _BAR_DELAY_SECONDS:
                self.fetch_soon()
            return None
        self.forming = history.forming or self.forming
        if self.quote_fault:
            self.server_time = max(self.server_time, history.forming)
        if (count := len(history.closed)) < needed:
            self.history_fault = f"Waiting for history: {count:,} of {needed:,} bars."
            return None
        self.history_fault = ""
        if self.server_time < (next_bar := history.forming + self._timeframe.seconds):
            self._next_bar, self._fetch_at = next_bar, now + self._refetch_seconds
        else:  # this month is longer than the shortest, so its end is not known
            self._fetch_at = now + _REFETCH_SECONDS
        if not calm and any(
            history.closed.time[-1] < time < history.forming for time in self._reported_bars
        ):
            return None  # The bar that has just closed is unsound, and the one before is too old.
        # Training takes splits out of its bars, so the models must not meet one here.
        return history.closed if calm or self._keep_splits else adjust_for_splits(history.closed)[0]

    def history(self, count: int) -> BarHistory:
        """For the archive: the sound ones among the newest bars, in the symbol's present digits."""
        self.refresh()
        return self._sound_history(count, for_signal=False)[0]

    def peek(self, timeframe: Timeframe, count: int) -> BarHistory | None:
        """Unchecked bars, if the terminal has them. They are only evidence about quotes."""
        try:
            return self._broker.bars(self.spec.instrument, timeframe, count)
        except UnavailableError:
            return None

    def is_behind(self, history: BarHistory) -> bool:
        """Is the latest quote past the end of the history's last bar?"""
        return 0 < history.forming <= self.server_time - self._timeframe.longest_seconds

    def has_gone_back_before(self, bar_time: int) -> bool:
        """Has the server's clock been set back? The bars may or may not go back with it."""
        return 0 < self.forming < bar_time or 0 < self.server_time < bar_time - SLACK_SECONDS

    def first_tick(self) -> int:
        """When the forming bar began to trade: after a break, that is later than its open time."""
        seen = max(self.forming, self._opening_tick)
        if self.server_time - self.forming < MINUTE:
            return seen
        return self._broker.first_minute(self.symbol, self.forming, self.server_time) or seen

    def _ignore(self, quote: Quote) -> None:
        is_borne_out = self._filter.is_on_time(quote) and 0 < self.forming <= quote.time
        if is_borne_out and self.quote_fault == NO_PRICE:
            self.server_time = max(self.server_time, quote.time)
        is_blank = self.quote_fault in (NO_PRICE, NO_BARS)
        if not is_blank or self._filter.doubted_seconds >= _BLANK_SECONDS:
            self.quote_alarm.report(
                self.quote_fault, bid=quote.bid, ask=quote.ask, server_seconds=quote.time
            )

    def _sound_history(self, count: int, *, for_signal: bool = True) -> tuple[BarHistory, bool]:
        """Also says whether the bars passed the quick test, and so need no closer look."""
        history = self._broker.bars(self.spec.instrument, self._timeframe, count)
        if history.forming > self.latest_bar_time:  # the market may have opened since the poll
            self.poll()
        calm, dropped = is_calm(history, self.latest_bar_time), dict[str, Ints]()
        # Several bars from the future, with a quote that is doubted too, may be a new server clock.
        # The bars that are left would then be older than their times say.
        ahead = not calm and (history.closed.time > self.latest_bar_time).any()
        self._clock_in_doubt = bool(ahead and self.quote_fault)
        if not calm:
            history, dropped = sound_history(history, self.latest_bar_time)
            self._report(dropped)
        if for_signal:
            self._spare_bars = min(2 * sum(map(len, dropped.values())), _MOST_SPARE_BARS)
        return history, calm

    def _report(self, dropped: dict[str, Ints]) -> None:
        for reason, times in dropped.items():
            if new := set(times.tolist()) - self._reported_bars:
                self._reported_bars |= new
                others = f", nor {len(new) - 1:,} more like it" * (len(new) > 1)
                when = to_iso(min(max(*new, 0), _LAST_PRINTABLE_TIME))
                message = f"The terminal's bar at {when} is not used{others}, because {reason}."
                alert("bad_bar", self._market, message)
