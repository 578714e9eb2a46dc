"""One market's quotes and closed bars. A bar is closed when a later one exists."""

import math

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Bars
from metagate.core.clock import Clock
from metagate.core.settings import Market
from metagate.core.timeframes import DAY, MINUTE, Timeframe
from metagate.daemon.broker.mt5 import Record, Terminal

_WATCHING_SECONDS = 30  # after a longer wait between polls, a new tick may be an old one
_REFETCH_SECONDS = 10


class Feed:
    def __init__(self, terminal: Terminal, market: Market, clock: Clock) -> None:
        self._terminal, self._clock = terminal, clock
        self._symbol, self._timeframe = market.symbol, market.timeframe
        self._longest_bar = (
            31 * DAY if market.timeframe is Timeframe.MN1 else market.timeframe.seconds
        )
        self.forming = 0  # the open time of the newest bar
        self.waiting = ""  # what is wrong with the history
        self.utc_offset: int | None = None
        self.reset()

    def reset(self) -> None:
        """Forget what an earlier connection said."""
        self.spec: Record = None  # the symbol's properties
        self.tick: Record = None
        self._polled_at = self._quoted_at = self._fetch_at = -math.inf
        self._next_bar = math.inf
        self._seen_opening = 0  # the first tick past the end of the newest bar, if we watched it

    @property
    def server_time(self) -> int:
        return self.tick.time if self.tick else 0

    @property
    def quote_age_seconds(self) -> float:
        """Infinite until a tick is seen to arrive: the first one read could be days old."""
        return self._clock.monotonic() - self._quoted_at

    @property
    def spread_points(self) -> int:
        return round(float((self.tick.ask - self.tick.bid) / self.spec.point))

    def poll(self) -> bool:
        """Read the quote. True if it is time to look for a new bar."""
        if self.spec is None:
            self.spec = self._terminal.select(self._symbol)
        tick, now = self._terminal.tick(self._symbol), self._clock.monotonic()
        if not 0 < tick.bid <= tick.ask:  # all zeros just after a symbol is selected
            return False
        if self.tick and tick.time_msc != self.tick.time_msc:
            self._quoted_at = now
            if now - self._polled_at <= _WATCHING_SECONDS:
                self.utc_offset = round((tick.time - self._clock.time()) / 900) * 900
                if self.tick.time < self._next_bar <= tick.time:
                    self._seen_opening = tick.time
        self.tick, self._polled_at = tick, now
        return bool(tick.time >= self._next_bar) or now >= self._fetch_at

    def describe(self) -> None:
        """Read the symbol's properties again; brokers change them during the day."""
        self.spec = self._terminal.symbol(self._symbol)

    def hurry(self) -> None:
        self._fetch_at = -math.inf

    def closed_bars(self, needed: int, wanted: int) -> Bars | None:
        """The newest ones, or None while the terminal's history is short or behind."""
        now = self._clock.monotonic()
        self._next_bar, self._fetch_at = math.inf, now + 1
        rates = self._terminal.rates(self._symbol, self._timeframe, wanted + 1)
        newest = int(rates["time"][-1]) if len(rates) else 0
        if self.is_behind(rates):
            self.waiting = "Waiting for the terminal's bars to catch up with its quotes."
            if self.tick.time - self._seen_opening < 5:  # a bar trails its tick by a moment
                self.hurry()
            return None
        self.forming = max(newest, self.forming)
        if len(rates) <= needed:
            self.waiting = f"Waiting for history: {max(len(rates) - 1, 0):,} of {needed:,} bars."
            return None
        self.waiting = ""
        self._fetch_at = now + _REFETCH_SECONDS
        if self.tick.time < newest + self._timeframe.seconds:
            self._next_bar = newest + self._timeframe.seconds
        if newest < self.forming:  # the server's clock went back
            return None
        return Bars.from_rates(rates[:-1], self._symbol, self._timeframe, self.spec.digits)

    def is_behind(self, rates: NDArray[np.void]) -> bool:
        return bool(len(rates) and self.server_time >= rates["time"][-1] + self._longest_bar)

    def first_tick(self) -> int:
        """When the forming bar began to trade: after a break, that is later than its open time."""
        if self.tick.time - self.forming < MINUTE:
            return max(self.forming, self._seen_opening)
        minute = self._terminal.first_minute(self._symbol, self.forming, self.tick.time)
        return minute or max(self.forming, self._seen_opening)
