"""The terminal's timeframes, and its way of writing times."""

from datetime import datetime, time, timedelta
from enum import StrEnum
from functools import cached_property

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800
FIRST_SUNDAY, FIRST_MONDAY = 3 * DAY, 4 * DAY  # after the epoch
_EPOCH = datetime(1970, 1, 1)


class Timeframe(StrEnum):
    M1, M2, M3, M4, M5, M6 = "M1", "M2", "M3", "M4", "M5", "M6"
    M10, M12, M15, M20, M30 = "M10", "M12", "M15", "M20", "M30"
    H1, H2, H3, H4, H6, H8, H12 = "H1", "H2", "H3", "H4", "H6", "H8", "H12"
    D1, W1, MN1 = "D1", "W1", "MN1"

    @cached_property
    def seconds(self) -> int:
        """The length of a bar; for a month, the shortest."""
        unit = self.rstrip("0123456789")
        lengths = {"M": MINUTE, "H": HOUR, "D": DAY, "W": WEEK, "MN": 28 * DAY}
        return lengths[unit] * int(self.removeprefix(unit))

    @cached_property
    def longest_seconds(self) -> int:
        return 31 * DAY if self is Timeframe.MN1 else self.seconds


def to_datetime(seconds: float) -> datetime:
    """Server time as the terminal shows it. It counts seconds as if its clock were UTC."""
    return _EPOCH + timedelta(seconds=int(seconds))


def to_seconds(moment: datetime) -> int:
    return int((moment.replace(tzinfo=None) - _EPOCH).total_seconds())


def to_iso(seconds: float) -> str:
    return to_datetime(seconds).isoformat()


def seconds_after_midnight(time_of_day: time) -> int:
    return time_of_day.hour * HOUR + time_of_day.minute * MINUTE + time_of_day.second
