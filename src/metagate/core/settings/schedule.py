"""`[schedule]`: when the daemon retrains."""

from metagate.core.settings.section import Section, Zone, setting


class ScheduleSettings(Section):
    cron: str = setting("0 6 * * sat", "When to retrain; name the weekdays. Empty is never.")
    timezone: Zone = setting("UTC", "The zone of `cron`.")
