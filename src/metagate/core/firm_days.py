"""The days of a prop firm, which need not begin at the server's midnight."""

from metagate.core.settings import Settings
from metagate.core.timeframes import DAY, seconds_after_midnight, to_datetime
from metagate.core.zones import TYPICAL_SERVER_ZONE, split_zone, utc_offset


class FirmDays:
    """Days are counted from the epoch, on the firm's clock. Times are the server's."""

    def __init__(self, settings: Settings) -> None:
        self._reset_seconds = seconds_after_midnight(settings.funded.reset_time)
        self._zone, self._server_zone = settings.funded.reset_zone, settings.bars.server_zone

    def start(self, day: int, measured_utc_offset: int | None = None) -> int:
        """When a day begins. A server's zone that the config names outranks the measured offset."""
        wall = day * DAY + self._reset_seconds
        if not self._zone:
            return wall
        zone, shift = split_zone(self._zone)
        utc = int(to_datetime(wall - shift).replace(tzinfo=zone).timestamp())
        if self._server_zone or measured_utc_offset is None:
            return utc + utc_offset(self._server_zone or TYPICAL_SERVER_ZONE, utc)
        return utc + measured_utc_offset

    def day_at(self, time: int, measured_utc_offset: int | None = None) -> int:
        day = time // DAY + 2
        while self.start(day, measured_utc_offset) > time:
            day -= 1
        return day
