"""Practice trades: one bar at the smallest volume, on a demo account whose bundle rarely enters.

They show that orders work, and they measure the real costs. The rule never sees them.
"""

import numpy as np

from metagate.core.timeframes import DAY
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import MarketState

_REST_DAYS = 3  # after any trade; all days here are weekdays
# A signal must reach the bundle's `practice_gate`. After so many days without one, it need only
# beat this share of the recent signals, so that the wait stays under ten days.
_SHARES_TO_BEAT = {4: 0.9, 5: 0.75, 6: 0.5}
_RECENT_DECISIONS = 100


class PracticeSchedule:
    def __init__(self, state: MarketState, journal: Journal) -> None:
        self._state, self._journal = state, journal

    def is_due(self, p_gate: float, practice_gate: float | None, server_time: int) -> bool:
        """Ask only about a bar on which the market is flat and the rule does not enter.

        A bundle that expects to enter often has no `practice_gate`, and gets the longest wait.
        """
        today = server_time // DAY
        if not self._state.practice_from_day:
            self._start_on(today)
        waited = int(np.busday_count(_date(self._state.practice_from_day), _date(today)))
        if today < self._state.practice_from_day:
            return False
        if waited > max(_SHARES_TO_BEAT):
            return True
        if practice_gate is None:
            return False
        if p_gate >= practice_gate:
            return True
        if waited not in _SHARES_TO_BEAT:
            return False
        recent = self._journal.decisions(self._state.name, _RECENT_DECISIONS)
        beaten = sum(p_gate > (decision.p_gate or 0.0) for decision in recent)
        return beaten >= _SHARES_TO_BEAT[waited] * len(recent)

    def rest(self, server_time: int) -> None:
        """Call this when a trade has ended, or a practice trade has been tried."""
        day = np.busday_offset(_date(server_time // DAY), _REST_DAYS, roll="backward")
        self._start_on(int(day.astype(np.int64)))

    def _start_on(self, day: int) -> None:
        self._state.practice_from_day = day
        self._journal.put(self._state)


def _date(day: int) -> np.datetime64:
    return np.datetime64(day, "D")
