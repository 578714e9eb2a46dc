"""How long reconciliation has waited for the terminal's lists to catch up."""

from enum import IntEnum, auto

from metagate.core.clock import Clock
from metagate.core.timeframes import DAY

#: After this long, an order or a position that has left no trace is given up as lost.
GIVE_UP_SECONDS = 3 * DAY
_LONG_WAIT = 10  # times `settle_seconds`


class Wait(IntEnum):
    ORDER_TO_SHOW = auto()
    ORDER_TO_FILL = auto()
    DEALS_TO_MATCH = auto()
    LATE_DEALS = auto()


class Timeouts:
    """Each wait belongs to an order's or a position's ID, and starts when first asked about."""

    def __init__(self, clock: Clock, settle_seconds: float) -> None:
        self._clock, self._settle_seconds = clock, settle_seconds
        self._started: dict[tuple[Wait, int], float] = {}
        self._read_at = 0.0

    def begin_reading(self) -> None:
        """Waits are measured up to now, since a call that blocks may bring back old lists."""
        self._read_at = self._clock.monotonic()

    def waited_seconds(self, wait: Wait, id_: int) -> float:
        return self._read_at - self._started.setdefault((wait, id_), self._clock.monotonic())

    def is_over(self, wait: Wait, id_: int, *, long: bool = False) -> bool:
        """A `long` wait is for something that is known to exist, and so should show in the end."""
        return self.waited_seconds(wait, id_) >= self._settle_seconds * (_LONG_WAIT if long else 1)

    def restart(self, wait: Wait, id_: int) -> None:
        self._started[wait, id_] = self._clock.monotonic()

    def cancel(self, wait: Wait, id_: int) -> None:
        self._started.pop((wait, id_), None)

    def clear(self) -> None:
        self._started.clear()
