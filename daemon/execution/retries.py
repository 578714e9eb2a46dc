"""When a request that has failed may be sent again."""

from metagate.core.clock import Clock
from metagate.daemon.broker.records import Refusal, Reply
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.strategy import Strategy


class Retries:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._backoffs: dict[tuple[str, str], tuple[object, Backoff]] = {}
        self._closed_symbols: set[str] = set()  # the last reply said that the market is closed

    def backoff(self, strategy: Strategy, task: str, subject: object) -> Backoff:
        """A market's backoff for one task. It starts afresh with each subject, such as a bar."""
        known = self._backoffs.get((strategy.name, task))
        if known is None or known[0] != subject:
            known = self._backoffs[strategy.name, task] = (subject, Backoff(0.25, 60))
        return known[1]

    def note_if_closed(self, symbol: str, reply: Reply) -> None:
        if reply.refusal is Refusal.MARKET_CLOSED:
            self._closed_symbols.add(symbol)
        else:
            self._closed_symbols.discard(symbol)

    def may_retry(self, strategy: Strategy, backoff: Backoff) -> bool:
        """Once the broker says that the market is closed, the next try waits for a quote."""
        is_silent = strategy.feed.quote_age_seconds > backoff.longest_seconds
        was_refused = backoff.failures and strategy.market.symbol in self._closed_symbols
        market_is_closed = was_refused and is_silent and not strategy.feed.quote_fault
        return backoff.ready(self._clock.monotonic()) and not market_is_closed
