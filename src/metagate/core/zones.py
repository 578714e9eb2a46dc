"""Time zones, with an optional shift: a typical broker keeps `America/New_York+7`."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from metagate.core.timeframes import HOUR, MINUTE

TYPICAL_SERVER_ZONE = "America/New_York+7"


def split_zone(name: str) -> tuple[ZoneInfo, int]:
    """The zone, and the seconds by which this clock is ahead of it."""
    found = re.fullmatch(r"(?!Etc/)(.+?)([-+])(\d\d?)(?::(\d\d))?", name)
    base, sign, hours, minutes = found.groups("0") if found else (name, "+", "0", "0")
    try:
        zone = ZoneInfo(base.upper() if len(base) == 3 else base)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"{name!r} is not a time zone; write one like UTC, UTC+2 or Europe/London"
        ) from None
    return zone, int(sign + hours) * HOUR + int(sign + minutes) * MINUTE


def utc_offset(zone_name: str, utc: float) -> int:
    """The seconds by which a zone's clock is ahead of UTC at one moment."""
    zone, shift = split_zone(zone_name)
    ahead = datetime.fromtimestamp(utc, UTC).astimezone(zone).utcoffset()
    return shift + int(ahead.total_seconds() if ahead else 0)
