"""`[rule]`: how signals become positions."""

from datetime import time

from metagate.core.settings.section import (
    Section,
    TimeOfDay,
    setting,
)


class RuleSettings(Section):
    stop_multiple: float = setting(
        12.0, "The stop's distance, in mean true ranges of 100 bars. 0 is no stop.", ge=0
    )
    take_profit_multiple: float = setting(0.0, "The same for a take-profit. 0 is none.", ge=0)
    pause_from: TimeOfDay = setting(time(23, 55), "The rule sends no order from this server time")
    pause_until: TimeOfDay = setting(time(1), "until this one. Equal times are no pause.")
