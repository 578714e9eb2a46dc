"""The three clocks in play: true time, the host's idea of it, and the broker's wall clock."""

import time
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from metagate.core.timeframes import HOUR, to_datetime


class SimulatedClock:
    """Time passes only when someone sleeps or advances it."""

    def __init__(self, utc_seconds: float) -> None:
        self._utc = self._started = float(utc_seconds)
        self._host_error = 0.0

    def true_time(self) -> float:
        return self._utc

    def time(self) -> float:
        return self.true_time() + self._host_error

    def monotonic(self) -> float:
        return self.true_time() - self._started

    def sleep(self, seconds: float, /) -> None:
        self._utc += seconds

    def advance_to(self, true_utc: float) -> None:
        """A time that has already passed changes nothing."""
        self._utc += max(true_utc - self.true_time(), 0.0)

    def jump(self, seconds: float) -> None:
        """Sets the host's clock forward or back. True time, and so the terminal, is unmoved."""
        self._host_error += seconds


class RunningClock(SimulatedClock):
    """Time passes by itself, `speed` times as fast as real time, from `utc_seconds` or now."""

    def __init__(self, utc_seconds: float | None = None, speed: float = 1.0) -> None:
        super().__init__(time.time() if utc_seconds is None else utc_seconds)
        self.speed = speed
        self._wound_at = time.monotonic()

    def true_time(self) -> float:
        return self._utc + (time.monotonic() - self._wound_at) * self.speed

    def sleep(self, seconds: float, /) -> None:
        time.sleep(seconds / self.speed)


@dataclass(slots=True)
class ServerClock:
    """The wall clock of `zone`, plus `hours`. Change `hours` to make the server's clock jump."""

    hours: float = 7
    zone: str = "America/New_York"

    @classmethod
    def fixed(cls, hours: float = 0) -> "ServerClock":
        return cls(hours, "UTC")

    def from_utc(self, utc: float) -> float:
        if self.zone == "UTC":  # a replay's, which asks at every step
            return utc + self.hours * HOUR
        return utc + self._offset(datetime.fromtimestamp(max(utc, 0), ZoneInfo(self.zone)))

    def to_utc(self, server_time: float) -> float:
        wall = to_datetime(server_time - self.hours * HOUR)
        return server_time - self._offset(wall.replace(tzinfo=ZoneInfo(self.zone)))

    def _offset(self, moment: datetime) -> float:
        ahead = moment.utcoffset()
        return self.hours * HOUR + (ahead.total_seconds() if ahead else 0)
