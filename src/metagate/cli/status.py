from collections.abc import Iterator
from typing import Any

from metagate.cli.options import Config, Json, MarketName, Set
from metagate.cli.output import emit, table
from metagate.core.overrides import parse_overrides


def status(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """What each market holds, its last decision and, if it is not trading, why.

    Example: metagate status --json
    """
    from metagate.api.status import status

    facts = status(market, config=config, settings=parse_overrides(overrides)).summary()
    blocks = [table(_account(facts))]
    blocks += [table(_market(each, facts["training"])) for each in facts["markets"]]
    emit(as_json, facts, "\n\n".join(blocks))


def _account(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "daemon", facts["state"] + (" (dry run)" if facts["dry_run"] else "")
    if facts["account"]:
        yield "account", facts["account"]
    if facts["equity"] is not None:
        yield "equity", f"{facts['equity']:,.2f} {facts['currency']}"
    yield "our profit", f"{facts['profit']:,.2f} in all, {facts['profit_today']:,.2f} today"
    if facts["halt"]:
        yield "halted", facts["halt"]


def _market(facts: dict[str, Any], training: str | None) -> Iterator[tuple[str, str]]:
    yield facts["name"], "trading" if facts["trading"] else f"not trading. {facts['why']}"
    if facts["paused"] or facts["halt"]:
        yield "  stopped", facts["halt"] or "paused until `metagate resume`"
    for held in facts["positions"]:
        text = f"{held['side']} {held['volume']:g} at {held['entry_price']}, stop {held['stop']}"
        text += "" if held["profit"] is None else f", profit {held['profit']:,.2f}"
        yield "  holds", text + (f", closing ({held['closing']})" if held["closing"] else "")
    if not facts["positions"]:
        yield "  holds", "nothing"
    if last := facts["last_decision"]:
        p_buy, p_gate = (
            f"{last[p]:.3f}" if last[p] is not None else "-" for p in ("p_buy", "p_gate")
        )
        text = f"{last['bar_time']}: {last['target']} ({last['reason'].replace('_', ' ')})"
        yield "  decided", f"{text}, p_buy {p_buy}, p_gate {p_gate}. {last['outcome']}"
    if facts["bundle"]:
        text = f"{facts['bundle']}, {facts['verdict'] or 'damaged'}{', pinned' * facts['pinned']}"
        age = facts["bundle_age_days"]
        yield "  bundle", text + ("" if age is None else f", {age:g} days old")
    if facts["config_moved_on"]:
        yield (
            "  config",
            f"changed, and waits for a training: {', '.join(facts['config_moved_on'])}",
        )
    if facts["last_training"]:
        yield "  trained", facts["last_training"]
    if training == facts["name"] or facts["next_training"]:
        yield "  retrains", "now" if training == facts["name"] else facts["next_training"]
    yield from (("  warning", warning) for warning in facts["warnings"])
