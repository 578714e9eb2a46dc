"""Growing waits that never block the loop."""

import math
from dataclasses import dataclass


@dataclass(slots=True)
class Backoff:
    first_seconds: float
    longest_seconds: float
    failures: int = 0
    until: float = -math.inf

    def ready(self, now: float) -> bool:
        return now >= self.until

    def fail(self, now: float) -> None:
        wait = self.first_seconds * 2 ** min(self.failures, 30)
        self.until = now + min(wait, self.longest_seconds)
        self.failures += 1

    def reset(self) -> None:
        self.failures, self.until = 0, -math.inf
