from collections.abc import Iterator
from typing import Any

from metagate.cli.options import Config, Json, MarketName, Set
from metagate.cli.output import emit, table
from metagate.core.overrides import parse_overrides


def status(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """Show what each market holds, its last decision, and why it is not trading.

    Example: metagate status --json
    """
    from metagate.api.status import status

    facts = status(market, config=config, settings=parse_overrides(overrides)).summary()
    blocks = [_account(facts), *(_market(each, facts) for each in facts["markets"])]
    emit(as_json, facts, "\n\n".join(map(table, blocks)))


def _account(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def money(key: str) -> str:
        amount = facts[key]
        return "unknown" if amount is None else f"{amount:,.2f} {facts['currency'] or ''}".strip()

    yield "daemon", facts["headline"] + (" (dry run)" if facts["dry_run"] else "")
    yield from (("problem", problem) for problem in facts["problems"])
    if facts["crash"] and facts["state"] != "restarting":
        yield "crashed", f"{facts['crashed_at']}: {facts['crash']}"
    yield from ((key, facts[key]) for key in ("page", "account") if facts[key])
    yield "equity", money("equity")
    yield "our profit", f"{money('profit')} in all, {money('profit_today')} today"


def _market(facts: dict[str, Any], daemon: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield facts["name"], f"{facts['headline']}. {facts['why'] or ''}"
    if facts["paused"] and facts["headline"] != "Paused":
        yield "  paused", "until `metagate resume`"
    yield from (("  holds", text) for text in [*map(_position, facts["positions"])] or ["nothing"])
    if last := facts["last_decision"]:
        yield "  decided", f"{last['bar_time']}: {last['explanation']} {last['outcome']}"
    if facts["bundle"]:
        text = f"{facts['bundle']}, {facts['verdict'] or 'damaged'}{', pinned' * facts['pinned']}"
        age = facts["bundle_age_days"]
        yield "  bundle", text + ("" if age is None else f", {age:g} days old")
    if facts["abstains"]:
        yield "  abstains", "No signal is expected to pay its costs, so its rule makes no entry."
    if changed := ", ".join(facts["config_moved_on"]):
        yield "  config", f"changed, and waits for a training: {changed}"
    if facts["last_training"] and not facts["training_failures"]:  # a failure is a problem above
        yield "  trained", facts["last_training"]
    if daemon["running"]:
        yield "  next training", facts["next_training_in_words"]


def _position(held: dict[str, Any]) -> str:
    parts = [
        f"{'practice ' * held['practice']}{held['side']} {held['volume']:g} lots at "
        f"{held['entry_price'] or 'a price not yet known'}",
        f"stop {held['stop']}" if held["stop"] else "no stop",
        f"profit {held['profit']:+,.2f}" if held["confirmed"] else "not confirmed as still open",
    ]
    return ", ".join(parts) + (f", closing ({held['closing']})" if held["closing"] else "")
