"""When retraining is due. The caller supplies the time, so walk-forward can replay it."""

import math
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from apscheduler.triggers.cron import CronTrigger

from metagate.core.errors import InputError
from metagate.core.settings import WEEKDAYS, ScheduleSettings
from metagate.core.settings.section import weekday_range


class Schedule:
    def __init__(self, settings: ScheduleSettings) -> None:
        self._zone = ZoneInfo(settings.timezone)
        try:
            self._triggers = [
                CronTrigger.from_crontab(line, timezone=UTC)
                for line in _crontab_lines(settings.cron)
            ]
        except ValueError as error:
            raise InputError(
                f"schedule.cron {settings.cron!r} is wrong: {error}. "
                "Write minute, hour, day, month and weekday, like '0 6 * * sat'."
            ) from None

    def next_after(self, utc_seconds: float) -> float | None:
        """The first run strictly later, or None if there is none.

        The triggers see wall-clock time as if it were UTC. Given the zone itself, they fire twice
        in the hour that autumn repeats, or answer with a time that has passed.
        """
        wall = datetime.fromtimestamp(math.floor(utc_seconds), self._zone).replace(tzinfo=UTC)
        while True:
            after = wall + timedelta(seconds=1)
            runs = [trigger.get_next_fire_time(None, after) for trigger in self._triggers]
            if not any(runs):
                return None
            wall = min(filter(None, runs))
            run: float = wall.replace(tzinfo=self._zone).timestamp()
            if run > utc_seconds:
                return run


def _crontab_lines(cron: str) -> list[str]:
    """APScheduler's spelling of what cron means by this line."""
    if not (fields := cron.lower().split()):
        return []
    if len(fields) != 5:
        raise ValueError(f"it has {len(fields)} fields")
    minute, hour, day, month, weekday = fields
    if re.search(r"\d", weekday):
        raise ValueError("name the weekday, since programs disagree on what its number means")
    weekday = re.sub(r"([a-z]{3})[a-z]*(?:-([a-z]{3})[a-z]*)?", _spell_out, weekday)
    # Cron runs when either the day or the weekday matches; APScheduler wants both.
    pairs = [(day, weekday)] if "*" in (day, weekday) else [(day, "*"), ("*", weekday)]
    return [f"{minute} {hour} {day} {month} {weekday}" for day, weekday in pairs]


def _spell_out(days: re.Match[str]) -> str:
    """APScheduler's week starts on Monday, so it refuses `sun-thu`."""
    ends = (days[1], days[2] or days[1])
    if not set(ends) <= set(WEEKDAYS):
        raise ValueError(f"{days[0]!r} is not a weekday")
    return ",".join(weekday_range(*ends))
