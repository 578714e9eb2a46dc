"""`[rule]`: how signals become positions."""

import re
from datetime import time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from metagate.core.rule import BUY, EVERY_DAY, FLAT, SELL, Rule
from metagate.core.settings.section import (
    LISTED,
    WEEKDAYS,
    Section,
    TimeOfDay,
    recased,
    setting,
    weekday_range,
)
from metagate.core.timeframes import DAY, HOUR, MINUTE, seconds_after_midnight

_TIME = r"([01]?\d|2[0-3]|24(?!:(?!00)))(?::([0-5]\d))?"
_DAY = rf"({'|'.join(WEEKDAYS)})[a-z]*"
_TO = r" *[-\u2013] *"


def _session_seconds(hours: str) -> tuple[int, int]:
    if not (found := re.fullmatch(_TIME + _TO + _TIME, hours.strip())):
        raise ValueError('write two server times, such as "10:00-18:00"')
    hour, minute, last_hour, last_minute = map(int, found.groups("0"))
    return hour * HOUR + minute * MINUTE, last_hour * HOUR + last_minute * MINUTE


def _hours(hours: str) -> str:
    """The hours in one standard spelling, so that respelling them is not counted as a new try."""
    start, end = _session_seconds(hours)
    if (end - start) % DAY == 0:
        raise ValueError("the session must be shorter than a day; for no limit, leave it unset")
    return "-".join(f"{each // HOUR:02}:{each % HOUR // MINUTE:02}" for each in (start, end))


def _days(names: list[str]) -> list[str]:
    days: set[str] = set()
    for name in names or [""]:
        if not (found := re.fullmatch(f"{_DAY}(?:{_TO}{_DAY})?", name.strip().lower())):
            raise ValueError('write weekdays, such as "mon-thu" or ["tue", "fri"]')
        days.update(weekday_range(found[1], found[2] or found[1]))
    return sorted(days, key=WEEKDAYS.index)


class RuleSettings(Section):
    stop_multiple: float = setting(
        12.0, "The stop's distance, in ATRs. With 0 there is no stop.", ge=0
    )
    take_profit_multiple: float = setting(
        0.0, "The take-profit's distance, in ATRs. With 0 there is none.", ge=0
    )
    pause_from: TimeOfDay | None = setting(
        None,
        "The server time at which a daily pause of your own begins. It adds to the thin times. "
        "Unset: 23:55 if `pause_until` is set.",
    )
    pause_until: TimeOfDay | None = setting(
        None, "The time at which that pause ends. Unset: 01:00 if `pause_from` is set."
    )
    sides: Annotated[Literal["both", "buy", "sell"], recased(str.lower)] = setting(
        "both", "Trade `both` sides, or only `buy` or only `sell`."
    )
    entry_hours: Annotated[str, AfterValidator(_hours)] | None = setting(
        None, "Enter only in these server hours, such as `10:00-18:00`. Exits are made at any hour."
    )
    entry_days: Annotated[list[str], LISTED, AfterValidator(_days)] | None = setting(
        None, "Enter only on these server days, such as `mon-thu`."
    )
    close_at_session_end: bool = setting(False, "Hold no position outside those hours and days.")
    max_hold_bars: int | None = setting(
        None,
        "Close a position after this many bars. With 0 there is no limit. Unset: the recipe's "
        "limit.",
        ge=0,
        le=10_000,
    )
    trailing_multiple: float = setting(
        0.0,
        "After each bar, move the stop to this many ATRs from its close. 0 turns this off.",
        ge=0,
    )
    break_even_multiple: float = setting(
        0.0,
        "Move the stop to the entry price once a bar closes this many ATRs in profit. 0 turns "
        "this off.",
        ge=0,
    )
    skip_unfamiliar: bool = setting(
        False, "Do not enter while a feature lies far outside what the bundle was trained on."
    )

    @model_validator(mode="after")
    def _session_has_an_end(self) -> Self:
        if (
            self.close_at_session_end
            and not self.entry_hours
            and len(self.entry_days or ()) % 7 == 0
        ):
            raise ValueError("close_at_session_end needs entry_hours or entry_days")
        return self

    def applied_to(self, recipe_rule: Rule) -> Rule:
        entry_from, entry_until = _session_seconds(self.entry_hours or "0-0")
        hold = recipe_rule.max_age_bars if self.max_hold_bars is None else self.max_hold_bars
        return recipe_rule._replace(
            max_age_bars=hold,
            stop_multiple=self.stop_multiple,
            take_profit_multiple=self.take_profit_multiple,
            pause_from=self.pause_seconds[0],
            pause_until=self.pause_seconds[1],
            only_side={"both": FLAT, "buy": BUY, "sell": SELL}[self.sides],
            entry_from=entry_from,
            entry_until=entry_until,
            entry_days=sum(1 << WEEKDAYS.index(day) for day in self.entry_days or ()) or EVERY_DAY,
            close_at_session_end=self.close_at_session_end,
            trailing_multiple=self.trailing_multiple,
            break_even_multiple=self.break_even_multiple,
            skip_unfamiliar=self.skip_unfamiliar,
        )

    @property
    def pause_seconds(self) -> tuple[int, int]:
        """The pause's start and end, in seconds after server midnight. Equal ones mean no pause."""
        if self.pause_from is None and self.pause_until is None:
            return 0, 0
        start, stop = self.pause_from or time(23, 55), self.pause_until or time(1)
        return seconds_after_midnight(start), seconds_after_midnight(stop)
