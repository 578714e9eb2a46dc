import time
from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from metagate.core.errors import InputError
from metagate.core.schedule import Schedule
from metagate.core.settings import ScheduleSettings


def runs(start, count, **settings):
    """Follows the schedule on a frozen wall clock, on a host far from UTC."""
    schedule, found = Schedule(ScheduleSettings(**settings)), []
    with freeze_time(start) as clock:
        for _ in range(count):
            due = datetime.fromtimestamp(schedule.next_after(time.time()), UTC)
            found.append(f"{due:%a %m-%d %H:%M}")
            clock.move_to(due)
    return found


def test_the_default_is_saturday_at_six_utc_through_daylight_saving():
    assert runs("2024-03-22", 3) == ["Sat 03-23 06:00", "Sat 03-30 06:00", "Sat 04-06 06:00"]


def test_the_hour_that_comes_twice_in_autumn_runs_once():
    found = runs("2024-11-02", 3, cron="30 1 * * *", timezone="America/New_York")

    assert found == ["Sat 11-02 05:30", "Sun 11-03 05:30", "Mon 11-04 06:30"]


def test_the_hour_that_is_skipped_in_spring_still_runs():
    found = runs("2024-03-09", 3, cron="30 2 * * *", timezone="America/New_York")

    assert found == ["Sat 03-09 07:30", "Sun 03-10 07:30", "Mon 03-11 06:30"]


def test_weekdays_mean_what_they_do_in_cron():
    assert runs("2024-01-03", 3, cron="0 0 * * Sunday-Mon") == [
        "Sun 01-07 00:00",
        "Mon 01-08 00:00",
        "Sun 01-14 00:00",
    ]
    assert runs("2024-01-01", 2, cron="0 0 2 * fri") == ["Tue 01-02 00:00", "Fri 01-05 00:00"]


def test_an_empty_line_never_runs():
    assert Schedule(ScheduleSettings(cron="")).next_after(0) is None


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("0 6 * * 6", "name the weekday"),
        ("0 6 *", "3 fields"),
        ("0 25 * * *", "25"),
        ("0 6 * * sab", "sab"),
    ],
)
def test_a_wrong_line_is_refused_with_its_cause(cron, cause):
    with pytest.raises(InputError, match=cause):
        Schedule(ScheduleSettings(cron=cron))
