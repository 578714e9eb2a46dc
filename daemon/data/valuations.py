"""Keeps a false quote, at which the terminal has valued a position, out of the loss limits."""

import math
from collections.abc import Collection, Iterable

from metagate.core.bar_checks import NEVER_ABSURD, price_ratio
from metagate.core.clock import Clock
from metagate.daemon.broker.records import BrokerPosition
from metagate.daemon.data.feed import Feed
from metagate.daemon.data.quote_filter import CRASH_SECONDS, FALSE_PRICE
from metagate.daemon.runtime.logs import Alarm

_FALSE_VALUATION = (
    "The terminal values a position in {} at an absurd price. Entries and the loss limits wait "
    "until that passes or proves real."
)
# A false gain would stay for good as the peak, so a sudden one must last before it counts.
_SUDDEN_SHARE_OF_EQUITY, _SUDDEN_GAIN_SECONDS = 0.02, 2


class ValuationFilter:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._prices: dict[int, float] = {}  # the last that was believed, by position
        self._absurd_since = math.inf
        self._profit, self._believed_at = 0.0, -math.inf
        self._alarm = Alarm("bad_valuation")

    @property
    def fault(self) -> str:
        """Why the account's equity cannot be trusted now, if so."""
        return self._alarm.message

    def believes(
        self,
        positions: Collection[BrokerPosition],
        feeds: Iterable[Feed],
        profit: float,
        equity: float,
    ) -> bool:
        """`positions` are all the account's, since each moves its equity. `profit` is ours."""
        now = self._clock.monotonic()
        symbol = self._falsely_valued(positions, feeds, now)
        self._alarm.report(symbol and _FALSE_VALUATION.format(symbol))
        if symbol:
            return False
        self._prices = {position.id: position.current_price for position in positions}
        is_sudden = profit - self._profit > _SUDDEN_SHARE_OF_EQUITY * equity
        if is_sudden and now - self._believed_at < _SUDDEN_GAIN_SECONDS:
            return False
        self._profit, self._believed_at = profit, now
        return True

    def _falsely_valued(
        self, positions: Collection[BrokerPosition], feeds: Iterable[Feed], now: float
    ) -> str:
        """The symbol that is valued at a false price, if there is one.

        A price that lasts is believed, unless the symbol's bars keep contradicting it.
        """
        by_symbol = {feed.symbol: feed for feed in feeds} if positions else {}
        absurd = [p.symbol for p in positions if self._is_absurd(p, by_symbol.get(p.symbol))]
        self._absurd_since = min(self._absurd_since, now) if absurd else math.inf
        if now - self._absurd_since >= CRASH_SECONDS:
            denied = {
                symbol for symbol, feed in by_symbol.items() if feed.quote_fault == FALSE_PRICE
            }
            absurd = [symbol for symbol in absurd if symbol in denied]
        return absurd[0] if absurd else ""

    def _is_absurd(self, position: BrokerPosition, feed: Feed | None) -> bool:
        price = position.current_price
        if feed and feed.has_quote and price_ratio(price, feed.quote.bid) <= NEVER_ABSURD:
            return False
        before = self._prices.get(position.id, position.entry_price if feed else price)
        return price != before and price_ratio(price, before) > NEVER_ABSURD
