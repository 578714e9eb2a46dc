"""Deletes old decisions, a few at a time, so that the journal stops growing with every bar."""

from collections.abc import Collection

from metagate.core.timeframes import DAY
from metagate.daemon.state.journal import Journal
from metagate.daemon.strategy import Strategy

_AT_A_TIME = 500  # rows; about a millisecond, which no order will notice


class DecisionPruner:
    """Trades, orders and deals are never deleted."""

    def __init__(self, journal: Journal, strategies: Collection[Strategy], keep_days: int) -> None:
        self._journal, self._strategies, self._keep_days = journal, strategies, keep_days
        self._pruned_day: dict[str, int] = {}  # by market

    def step(self) -> None:
        """Ages count from the market's newest decision, so that one is always kept."""
        for strategy in self._strategies:
            if not self._keep_days or not strategy.decision:
                continue
            day = strategy.decision.bar_time // DAY - self._keep_days
            if self._pruned_day.get(strategy.name) != day:
                if self._journal.prune_decisions(strategy.name, day * DAY, _AT_A_TIME) < _AT_A_TIME:
                    self._pruned_day[strategy.name] = day
                return
