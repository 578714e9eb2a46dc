"""Time is injected, so that years of trading can run in seconds."""

import time
from typing import Protocol


class Clock(Protocol):
    def time(self) -> float:
        """The host's idea of UTC, in seconds. It may be wrong, and may jump."""

    def monotonic(self) -> float:
        """Seconds that never jump. Every timeout counts these."""

    def sleep(self, seconds: float, /) -> None: ...


SYSTEM_CLOCK: Clock = time
