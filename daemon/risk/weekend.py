"""Works out when each week's flat weekend begins, and alerts if the market closed before it."""

import numpy as np

from metagate.core.clock import Clock
from metagate.core.timeframes import MINUTE, WEEK
from metagate.core.weekend import HISTORY_SECONDS, flat_time, monday_of
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.runtime.logs import Alarm
from metagate.daemon.state.journal import Journal
from metagate.daemon.strategy import Strategy

_RETRY_SECONDS = 10 * MINUTE  # the terminal fetches history in the background once asked


class FlatWeekend:
    def __init__(
        self, strategy: Strategy, connection: BrokerConnection, journal: Journal, clock: Clock
    ) -> None:
        self._strategy, self._connection = strategy, connection
        self._journal, self._clock = journal, clock
        self._week, self._retry_at = 0, np.inf
        self._alarm = Alarm("weekend_missed", strategy.name)

    def review(self, *, is_holding: bool) -> None:
        strategy, feed = self._strategy, self._strategy.feed
        if not strategy.market.risk.flat_weekend_from or not feed.server_time:
            return
        week = monday_of(feed.server_time)
        if week != self._week or self._clock.monotonic() >= self._retry_at:
            self._plan(week)
        # No quote tells the time once the market has closed.
        by_host = self._clock.time() + (feed.utc_offset or 0)
        now = max(feed.server_time + feed.silent_seconds, by_host)
        is_missed = is_holding and now >= strategy.state.flat_at and feed.silent_seconds > MINUTE
        self._alarm.report(
            "It should be flat for the weekend, but the market has closed with its position open."
            if is_missed
            else ""
        )

    def _plan(self, week: int) -> None:
        strategy, timeframe = self._strategy, self._strategy.market.timeframe
        count = (HISTORY_SECONDS + WEEK) // timeframe.seconds + 1
        history = strategy.feed.peek(timeframe, self._connection.status.bars_allowed(count))
        times = history.closed.time if history else np.empty(0, np.int64)
        is_whole = len(times) > 0 and times[0] < week - HISTORY_SECONDS + WEEK
        self._week = week
        self._retry_at = np.inf if is_whole else self._clock.monotonic() + _RETRY_SECONDS
        weekend_from = strategy.limits.weekend_from
        strategy.state.flat_at = flat_time(weekend_from, week, times, timeframe.seconds)
        self._journal.put(strategy.state)
