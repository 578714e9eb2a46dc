"""One market's quotes and closed bars. A bar is closed when a later one exists."""

import math

from metagate.core.bars import Bars
from metagate.core.clock import Clock
from metagate.core.quote_samples import SAMPLE_SECONDS
from metagate.core.settings import Market
from metagate.core.timeframes import DAY, MINUTE, Timeframe
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import BarHistory, Quote, SymbolSpecification

_WATCHING_SECONDS = 30  # after a longer gap between polls, a changed quote may already be old
_REFETCH_SECONDS = 10
_BAR_DELAY_SECONDS = 5  # a new bar can show this much later than its first tick


class Feed:
    def __init__(self, broker: Broker, market: Market, clock: Clock) -> None:
        self._broker, self._clock = broker, clock
        self._symbol, self._timeframe = market.symbol, market.timeframe
        self._longest_bar_seconds = (
            31 * DAY if market.timeframe is Timeframe.MN1 else market.timeframe.seconds
        )
        self.forming = 0  # the open time of the newest bar
        self.history_fault = ""  # why there are no bars to decide on, if so
        self.sample: Quote | None = None  # the first quote of the latest quarter of an hour
        self.utc_offset: int | None = None
        self.reset()

    def reset(self) -> None:
        """Forget what an earlier connection said."""
        self._spec: SymbolSpecification | None = None
        self._quote: Quote | None = None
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
            raise UnavailableError(f"The terminal has not described {self._symbol} yet.")
        return self._spec

    @property
    def quote(self) -> Quote:
        """The latest valid one."""
        if self._quote is None:
            raise UnavailableError(f"The terminal has not quoted {self._symbol} yet.")
        return self._quote

    @property
    def server_time(self) -> int:
        return self._quote.time if self._quote else 0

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
            self._spec = self._broker.subscribe(self._symbol)
        quote, now = self._broker.quote(self._symbol), self._clock.monotonic()
        if not quote.is_valid:
            return False
        if self._quote and quote.time_ms != self._quote.time_ms:
            self._quoted_at = now
            if now - self._polled_at <= _WATCHING_SECONDS:
                self.utc_offset = round((quote.time - self._clock.time()) / 900) * 900
                if self._quote.time < self._next_bar <= quote.time:
                    self._opening_tick = quote.time
                if quote.time // SAMPLE_SECONDS != self._quote.time // SAMPLE_SECONDS:
                    self.sample = quote
        self._quote, self._polled_at = quote, now
        return quote.time >= self._next_bar or now >= self._fetch_at

    def refresh(self) -> None:
        """Read the specification as well as the quote, since brokers change it during the day."""
        self._spec = self._broker.specification(self._symbol)
        self.poll()

    def fetch_soon(self) -> None:
        """Have the next poll ask for a look at the bars."""
        self._fetch_at = -math.inf

    def closed_bars(self, needed: int, wanted: int) -> Bars | None:
        """The newest ones, or None while the terminal's history is short or behind."""
        now = self._clock.monotonic()
        self._next_bar, self._fetch_at = math.inf, now + 1
        history = self._broker.bars(self.spec.instrument, self._timeframe, wanted + 1)
        if self.is_behind(history):
            self.history_fault = "Waiting for the terminal's bars to catch up with its quotes."
            if self.server_time - self._opening_tick < _BAR_DELAY_SECONDS:
                self.fetch_soon()
            return None
        self.forming = max(history.forming, self.forming)
        if (count := len(history.closed)) < needed:
            self.history_fault = f"Waiting for history: {count:,} of {needed:,} bars."
            return None
        self.history_fault = ""
        self._fetch_at = now + _REFETCH_SECONDS
        if self.server_time < (next_bar := history.forming + self._timeframe.seconds):
            self._next_bar = next_bar
        clock_went_back = history.forming < self.forming
        return None if clock_went_back else history.closed

    def is_behind(self, history: BarHistory) -> bool:
        """Is the latest quote past the end of the history's last bar?"""
        return 0 < history.forming <= self.server_time - self._longest_bar_seconds

    def first_tick(self) -> int:
        """When the forming bar began to trade: after a break, that is later than its open time."""
        seen = max(self.forming, self._opening_tick)
        if self.server_time - self.forming < MINUTE:
            return seen
        return self._broker.first_minute(self._symbol, self.forming, self.server_time) or seen
