"""`[schedule]`: when the daemon retrains."""

from metagate.core.settings.section import Section, Zone, setting


class ScheduleSettings(Section):
    cron: str = setting(
        "0 6 * * sat",
        "When to retrain: minute, hour, day, month and weekday. Write weekdays by name. Leave it "
        "empty to never retrain.",
    )
    timezone: Zone = setting("UTC", "The time zone of `cron`.")
