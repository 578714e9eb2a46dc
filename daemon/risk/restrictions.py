"""Which of the user's rules restricts the bar that is forming, and how to say so."""

import numpy as np

from metagate.core.bars import Bars
from metagate.core.bundle import Bundle
from metagate.core.related import is_stale
from metagate.core.restrictions import has_session, restrictions
from metagate.core.rule import Restriction
from metagate.daemon.risk.calendar import IN_A_BLACKOUT, Calendar

_IN_WORDS = {
    Restriction.NONE: "",
    Restriction.UNFAMILIAR: "Unfamiliar conditions: far outside the training range of {names}.",
    Restriction.BLACKOUT: IN_A_BLACKOUT,
    Restriction.ENTRY_HOURS: "Outside rule.entry_hours or rule.entry_days.",
    Restriction.SESSION_END: "The session is over, or ends before the next bar's order.",
    Restriction.FLAT_FOR_EVENT: "Flat for a blackout around an event.",
}


def restriction_on(
    bundle: Bundle, calendar: Calendar, bars: Bars, forming: int
) -> tuple[Restriction, str]:
    """`bars` are the closed ones. A stale related bar is only reported, as it gives no signal."""
    rule, unfamiliar = bundle.manifest.rule, bundle.unfamiliar_features(bars)
    found = Restriction.NONE
    if unfamiliar or calendar.blackouts or has_session(rule):
        times, thin = np.array([forming]), bundle.thin_times
        found = Restriction(
            restrictions(rule, calendar.blackouts, thin, times, bool(unfamiliar))[0]
        )
    stale = ", ".join(name for name, each in bars.related.items() if is_stale(each, bars)[-1])
    about_stale = stale and f"The related {stale} has no fresh bar."
    return found, _IN_WORDS[found].format(names=", ".join(unfamiliar)) or about_stale
