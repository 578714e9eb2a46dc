"""`[rule]`: how signals become positions."""

from datetime import time

from metagate.core.settings.section import (
    Section,
    TimeOfDay,
    setting,
)
from metagate.core.timeframes import HOUR, MINUTE


class RuleSettings(Section):
    stop_multiple: float = setting(
        12.0, "The stop's distance, in ATRs of 100 bars. 0 is no stop.", ge=0
    )
    take_profit_multiple: float = setting(0.0, "The same for a take-profit. 0 is none.", ge=0)
    pause_from: TimeOfDay | None = setting(
        None, "Besides the market's thin times, the rule sends no order from this server time"
    )
    pause_until: TimeOfDay | None = setting(
        None, "until this one. If only one is set, the other is 23:55 or 01:00."
    )

    @property
    def pause_seconds(self) -> tuple[int, int]:
        """The pause's ends after server midnight. Equal ends are no pause."""
        if self.pause_from is None and self.pause_until is None:
            return 0, 0
        start, stop = (
            end.hour * HOUR + end.minute * MINUTE + end.second
            for end in (self.pause_from or time(23, 55), self.pause_until or time(1))
        )
        return start, stop
