"""`[risk]`: the limits of one market."""

from typing import Annotated, Literal

from metagate.core.rule import Limits
from metagate.core.settings.section import (
    LISTED,
    WEEKDAYS,
    ConfigPath,
    Section,
    ShiftedZone,
    recased,
    setting,
)
from metagate.core.timeframes import DAY, HOUR, MINUTE


class RiskSettings(Section):
    max_volume: float = setting(1.0, "The most lots in one position.", gt=0)
    max_orders_per_hour: int = setting(
        60, "A market stops entering once it has sent this many orders in an hour.", ge=1
    )
    max_spread_points: float | None = setting(
        None,
        "An entry waits while the spread is wider. Unset: three times the bundle's spread, or "
        "half an ATR if that is more.",
        ge=0,
    )
    max_quote_age_seconds: float = setting(
        60.0, "An entry waits while the latest quote is older.", gt=0
    )
    max_signal_age_seconds: float | None = setting(
        None,
        "An entry is dropped this long after the bar's first tick. Unset: a quarter of a bar.",
        gt=0,
    )
    max_bundle_age_days: float = setting(
        45.0,
        "A bundle stops entering this long after its last training bar. You are warned after two "
        "thirds of the time.",
        gt=0,
    )
    flat_weekend_from: Annotated[str, recased(str.lower)] | None = setting(
        None,
        "Hold no position from this server time, such as `fri 22:00`, until Monday.",
        pattern=rf"^({'|'.join(WEEKDAYS[3:])})[a-z]* +([01]?\d|2[0-3]):[0-5]\d$",
    )
    blackouts: ConfigPath | None = setting(
        None, "A CSV of events, with a time and a currency. There is no entry around them."
    )
    blackout_before_minutes: int = setting(
        30, "A blackout begins this long before its event.", ge=0, le=10_080
    )
    blackout_after_minutes: int = setting(30, "It ends this long after the event.", ge=0, le=10_080)
    blackout_closes: bool = setting(False, "Also close a position before a blackout.")
    blackout_impact: Annotated[Literal["low", "medium", "high"], recased(str.lower)] = setting(
        "low", "The lowest impact that counts: `low`, `medium` or `high`."
    )
    blackout_currencies: Annotated[list[str], LISTED] | None = setting(
        None,
        "The currencies whose events count. Unset: those in the symbol's name, or all if it has "
        "none.",
    )
    blackout_zone: ShiftedZone | None = setting(
        None, "The zone of the file's times. Unset: what the file states, or else server time."
    )
    blackout_date_order: Annotated[Literal["dmy", "mdy", "ymd"], recased(str.lower)] | None = (
        setting(None, "`dmy`, `mdy` or `ymd`, if its dates could be read either way.")
    )

    def limits(self, typical_spread: float, point: float) -> Limits:
        weekend_from = 0
        if self.flat_weekend_from:
            day, hours, minutes = self.flat_weekend_from.replace(":", " ").split()
            weekend_from = WEEKDAYS.index(day[:3]) * DAY + int(hours) * HOUR + int(minutes) * MINUTE
        if self.max_spread_points is None:
            return Limits(3 * typical_spread, 0.5, weekend_from)
        return Limits(self.max_spread_points * point, 0.0, weekend_from)
