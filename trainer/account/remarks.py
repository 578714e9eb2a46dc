"""What stopped an account from trading, in the words of the command and of its report."""

from collections.abc import Iterator
from typing import Any

_SKIPPED = {
    "below_least_volume": "their size was below the smallest volume",
    "above_most_volume": "their size was above risk.max_volume",
    "margin": "there was too little free margin",
    "firm_limit": "the stops together could have passed the firm's limit",
    "halt": "the account was halted",
    "not_proven": "real money needs a proven verdict",
    "max_open_positions": "account.max_open_positions were open",
    "max_orders_per_hour": "risk.max_orders_per_hour had been sent",
}


def remarks(summary: dict[str, Any]) -> list[str]:
    return [*_halts(summary), *_skipped(summary), *_challenge(summary)]


def _halts(summary: dict[str, Any]) -> Iterator[str]:
    for name in dict.fromkeys(halt["halt"] for halt in summary["halts"]):
        days = [halt["time"][:10] for halt in summary["halts"] if halt["halt"] == name]
        if "daily" in name:
            yield f"Days halted by {name}: {len(days):,}. The first was {days[0]}."
        else:
            yield f"Halted by {name} on {days[-1]}."


def _skipped(summary: dict[str, Any]) -> Iterator[str]:
    for cause, words in _SKIPPED.items():
        if count := sum(own["skipped"].get(cause, 0) for own in summary["markets"].values()):
            yield f"{count:,} signals were not entered, because {words}."


def _challenge(summary: dict[str, Any]) -> Iterator[str]:
    if not (study := summary["challenge"]):
        return
    yield (
        f"The firm's rules: {study['pass_share']:.0%} of {study['start_dates']} start dates would "
        f"have passed. {study['passed']} reached the target, {study['failed']} broke a limit, "
        f"{study['halted']} halted just short of one, and {study['unfinished']} were still "
        "trading at the end."
    )
    if days := study["median_days_to_pass"]:
        yield f"Those that passed took a median of {days:g} days."
