"""When the user's hours and blackouts forbid an entry, or demand that a position be closed."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Bars, Ints, Mask
from metagate.core.blackouts import Blackouts
from metagate.core.rule import EVERY_DAY, Restriction, Rule
from metagate.core.thin_times import WEEK_MINUTES, ThinTimes, minute_of_week
from metagate.core.timeframes import DAY, MINUTE, to_iso


def has_session(rule: Rule) -> bool:
    return rule.entry_from != rule.entry_until or rule.entry_days != EVERY_DAY


def restrictions(
    rule: Rule, blackouts: Blackouts | None, thin: ThinTimes, times: Ints, unfamiliar: Mask | bool
) -> NDArray[np.int8]:
    """The strictest `Restriction` on each of the bars that open at `times`.

    A position that must not be held is closed at the last chance to send an order. So it is not
    carried through a thin time or a night, if the session ends or the event falls in that.
    """
    found = np.zeros(len(times), np.int8)
    found[unfamiliar] = Restriction.UNFAMILIAR
    if blackouts:
        # An order that waits is sent at some time in its bar, which the bars do not show.
        sent_by = times + (thin.bar_seconds if thin.orders_wait else 1)
        found[blackouts.touch(times, sent_by)] = Restriction.BLACKOUT
    if has_session(rule):
        left = _session_left(rule.entry_from, rule.entry_until, rule.entry_days)
        left = left[minute_of_week(times)]
        found[left == 0] = Restriction.ENTRY_HOURS
        if rule.close_at_session_end:
            found[thin.next_chance(times) > times + left] = Restriction.SESSION_END
    if blackouts and blackouts.closes:
        found[blackouts.touch(times, thin.next_chance(times))] = Restriction.FLAT_FOR_EVENT
    return found


def calendar_caveats(bars: Bars, first: int) -> list[str]:
    """A warning if the file of events does not cover the traded bars, which begin at `first`."""
    if not (blackouts := bars.blackouts):
        return []
    start, end = blackouts.first_event, blackouts.last_event
    if start - 7 * DAY <= bars.time[first] and bars.time[-1] <= end + 7 * DAY:
        return []
    span = f"from {to_iso(start)[:10]} to {to_iso(end)[:10]}"
    return [f"The events in risk.blackouts run only {span}, so other bars have no blackouts."]


@lru_cache(16)
def _session_left(entry_from: int, entry_until: int, entry_days: int) -> Ints:
    """For each minute of the week, the seconds until the session ends; 0 outside it."""
    times = np.arange(2 * WEEK_MINUTES) * MINUTE
    in_hours = (times - entry_from) % DAY < ((entry_until - entry_from) % DAY or DAY)
    outside = times[~in_hours | (entry_days >> times // DAY % 7 & 1 == 0)]
    week = times[:WEEK_MINUTES]
    left: Ints = outside[outside.searchsorted(week)] - week
    return left
