"""Keeps a position's time limit while its market cannot decide, for want of a model or of bars."""

from contextlib import suppress

import numpy as np

from metagate.core.bars import Ints
from metagate.core.clock import Clock
from metagate.core.timeframes import DAY, FIRST_MONDAY, WEEK
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.runtime.logs import Alarm
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Position
from metagate.daemon.strategy import Strategy

_PATIENCE_SECONDS = 30  # history often lags a little, as after a reconnection
_RECENT_BARS = 500  # to see at which times of the week the market trades


class TimeLimit:
    def __init__(self, strategy: Strategy, broker: Broker, journal: Journal, clock: Clock) -> None:
        self._strategy, self._broker, self._journal, self._clock = strategy, broker, journal, clock
        self._check_at: float | None = None
        self._alarm = Alarm("exits_stopped", strategy.name)

    def review(self, held: list[Position], *, is_failing: bool) -> None:
        """Mark positions past their time limit for an exit, if the rule cannot decide."""
        strategy, now = self._strategy, self._clock.monotonic()
        for position in held:
            rule = strategy.bundle and strategy.bundle.manifest.rule
            if rule and position.max_age_bars != rule.max_age_bars:
                position.max_age_bars = rule.max_age_bars
                self._journal.put(position)
        if not held or not (is_failing or self._is_undecided()):
            self._check_at = None
            self._alarm.report("")
        elif self._check_at is None:
            self._check_at = now + _PATIENCE_SECONDS
        elif now >= self._check_at:
            self._check_at = now + _PATIENCE_SECONDS
            self._alarm.report(
                "It holds a position and cannot decide, so no signal will close it. Its stop, "
                "time limit and the risk limits still apply. `metagate status` has the cause."
            )
            for position in held:
                if not position.exit_reason and self._is_too_old(position):
                    position.exit_reason = "time_limit"
                    self._journal.put(position)

    def _is_undecided(self) -> bool:
        feed, decision = self._strategy.feed, self._strategy.decision
        is_behind = not decision or decision.fill_time < feed.forming
        return is_behind or bool(feed.history_fault) or not self._strategy.bundle

    def _is_too_old(self, position: Position) -> bool:
        feed, timeframe = self._strategy.feed, self._strategy.market.timeframe
        if not position.max_age_bars:
            return False
        times = np.array([position.entry_bar])
        with suppress(UnavailableError):
            count = max(position.max_age_bars, _RECENT_BARS)
            history = self._broker.bars(feed.spec.instrument, timeframe, count)
            times = np.append(history.closed.time, history.forming or position.entry_bar)
        age = age_in_bars(times, position.entry_bar, feed.server_time, timeframe.seconds)
        return age >= position.max_age_bars


def age_in_bars(known: Ints, entry_bar: int, now: int, bar_seconds: int) -> int:
    """The bars that have opened since the entry's: the known ones, and those that are missing.

    A bar counts as missing at the times of the week at which there were bars before. With less
    than a week of bars, that is all of Monday to Friday.
    """
    known = known[known <= now]
    missing = np.arange(known.max(initial=entry_bar) + bar_seconds, now + 1, bar_seconds)
    if len(known) and known[-1] - known[0] >= WEEK:
        trades = np.isin(missing % WEEK, known % WEEK)
    else:
        trades = (missing - FIRST_MONDAY) % WEEK < 5 * DAY
    return int((known > entry_bar).sum() + trades.sum())
