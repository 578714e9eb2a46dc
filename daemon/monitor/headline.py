"""The few words that say what the daemon, or one of its markets, is really doing."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Facts = dict[str, Any]


class Headline(NamedTuple):
    text: str
    tone: Literal["good", "warn", "bad"]


_NOT_CONNECTED = {
    "stopped": Headline("Stopped", "bad"),
    "starting": Headline("Starting", "warn"),
    "restarting": Headline("Restarting after a crash", "bad"),
    "silent": Headline("Not responding", "bad"),
    "disconnected": Headline("Disconnected from the terminal", "bad"),
}
_TRADING = Headline("Trading", "good")
_BY_URGENCY = ("bad", "warn", "good")


def market_headline(daemon: Facts, market: Facts) -> Headline:
    """The most pressing state that the market is in."""
    if headline := _account_headline(daemon):
        return headline
    is_closing = any(position["closing"] for position in market["positions"])
    states = (
        (market["halt"], Headline("Halted", "bad")),
        (market["failure"], Headline("Failing", "bad")),
        (is_closing, Headline("Closing a position", "warn")),
        (market["paused"], Headline("Paused", "warn")),
        (
            market["training"] == "running",
            Headline("Training", "good" if market["trading"] else "warn"),
        ),
        (not market["trading"] and market["training_failures"], Headline("Training failed", "bad")),
        (
            not market["trading"] and market["training"] == "queued",
            Headline("Waiting to train", "warn"),
        ),
        (market["thin_time"], Headline("Waiting out a thin time", "good")),
        (not market["trading"], Headline("Not entering", "warn")),
        (market["abstains"], Headline("Abstaining", "good")),
    )
    return next((headline for applies, headline in states if applies), _TRADING)


def daemon_headline(daemon: Facts, has_just_crashed: bool) -> Headline:
    """What its markets have in common, or else the most pressing of their states."""
    if headline := _account_headline(daemon):
        return headline
    each = [market_headline(daemon, market) for market in daemon["markets"]]
    first = min(
        each, key=lambda one: (_BY_URGENCY.index(one.tone), one == _TRADING), default=_TRADING
    )
    count = each.count(first)
    text = first.text if count == len(each) else f"{first.text} in {count} of {len(each)} markets"
    if has_just_crashed:
        text = f"Restarted after a crash, and now {text[0].lower()}{text[1:]}"
    needs_attention = first.tone == "good" and (has_just_crashed or daemon["problems"])
    return Headline(text, "warn" if needs_attention else first.tone)


def problems(daemon: Facts) -> Iterator[str]:
    """All that the user must mend, so that no one trouble hides another."""
    if daemon["state"] != "starting":
        yield from filter(None, (daemon["trouble"], daemon["forbidden"], daemon["halt"]))
    markets_with: dict[str, list[str]] = {}
    for market in daemon["markets"]:
        failed_training = market["last_training"] if market["training_failures"] else None
        found = (market["halt"], market["failure"], failed_training, *market["warnings"])
        for problem in filter(None, found):
            markets_with.setdefault(problem, []).append(market["name"])
    for problem, names in markets_with.items():
        is_general = 1 < len(names) == len(daemon["markets"])
        yield problem if is_general else f"{', '.join(names)}: {problem}"


def next_training(daemon: Facts, market: Facts) -> str:
    time = f"{(market['next_training'] or '')[:16].replace('T', ' ')} UTC"
    match market["training"]:
        case "running":
            return "running now"
        case "queued" if not daemon["connected"]:
            return "due, and waiting for the terminal"
        case "queued":
            return f"queued behind {daemon['training']}" if daemon["training"] else "due now"
        case "retry":
            return f"tried again at {time}"
        case "scheduled" if market["next_training"]:
            return time
    return "not scheduled" if daemon["running"] else "when the daemon runs"


def _account_headline(daemon: Facts) -> Headline | None:
    if not daemon["connected"]:
        return _NOT_CONNECTED[daemon["state"]]
    if forbidden := daemon["forbidden"]:
        is_algo = "Algo Trading" in forbidden
        return Headline("Algo Trading is off" if is_algo else "Trading is not allowed", "bad")
    return Headline("Halted by a loss limit", "bad") if daemon["halt"] else None
