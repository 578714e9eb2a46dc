"""What a daemon is doing, read from its files, so that it works even if the worker hangs.

A figure that may have moved since the daemon last saw it is given as None, never as it was then.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime

from metagate.core.errors import MetagateError
from metagate.core.point_settings import in_points_of
from metagate.core.registry import ModelRegistry
from metagate.core.rule import SIDE_NAMES, abstains
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import DAY, HOUR, to_iso
from metagate.daemon.monitor import headline
from metagate.daemon.monitor.decisions import describe_decision
from metagate.daemon.monitor.headline import Facts
from metagate.daemon.monitor.lifecycle import Lifecycle, read_lifecycle
from metagate.daemon.monitor.running import read_snapshot
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.records import Position

_SILENT_SECONDS = 30


def read_status(settings: Settings, only: str | None = None) -> Facts:
    snapshot, lifecycle = read_snapshot(settings), read_lifecycle(settings.state_dir)
    state, trouble = _state(snapshot, lifecycle)
    connected = state == "running"
    current = snapshot if connected else {}
    since_crash = time.time() - (lifecycle.crashed_at or 0)
    folder = StateFolder(settings.state_dir, snapshot.get("dry_run", False))
    with Journal.reading(folder.journal) as journal:
        account, positions = journal.account, journal.open_positions()
        configured = {market.name: market for market in settings.markets}
        reported = snapshot.get("markets", {})
        names = dict.fromkeys([*configured, *reported, *(p.market for p in positions)])
        markets = [
            _market(name, journal, positions, reported.get(name, {}), trouble)
            | _bundle(settings, configured.get(name), reported.get(name, {}).get("bundle"))
            for name in ([only] if only else names)
        ]
        is_valued = current.get("valued", False)
        profit_is_known = is_valued or not journal.busy_markets()
    facts = {
        "state": state,
        "running": state != "stopped",
        "connected": connected,
        "trouble": trouble,
        "forbidden": current.get("forbidden"),
        "dry_run": folder.dry_run,
        "page": lifecycle.page,
        "account": snapshot.get("account") or account.identity or None,
        **{key: snapshot.get(key) for key in ("pid", "real", "currency", "training")},
        **{key: current.get(key) for key in ("balance", "equity")},
        "updated": _utc(snapshot.get("updated")),
        "server_time": to_iso(snapshot["server_time"]) if snapshot.get("server_time") else None,
        "profit": round(account.profit, 2) if profit_is_known else None,
        "profit_today": round(account.profit - account.day_profit, 2) if is_valued else None,
        "drawdown": round(account.peak_profit - account.profit, 2) if profit_is_known else None,
        "halt": account.halt or None,
        "crashed_at": _utc(lifecycle.crashed_at) if since_crash < DAY else None,
        "crash": lifecycle.crash if since_crash < DAY else None,
        "markets": markets,
    }
    return _with_headlines(facts, has_just_crashed=since_crash < HOUR)


def _state(snapshot: Facts, lifecycle: Lifecycle) -> tuple[str, str | None]:
    """The state, and what is wrong unless it is `running`."""
    if not snapshot and not lifecycle.is_supervised:
        return "stopped", f"The daemon is not running. {lifecycle.stopped_because}".strip()
    if snapshot and time.time() - snapshot["updated"] > _SILENT_SECONDS:
        failure = snapshot["trouble"] if snapshot.get("failed") else None
        return "silent", failure or "The terminal is not answering. See if it has hung."
    if snapshot.get("connected"):
        return "running", None
    if snapshot.get("failed"):
        return "disconnected", snapshot["trouble"]
    if lifecycle.crash:
        return "restarting", lifecycle.crash
    return "starting", "The daemon is starting, and has not reached the terminal yet."


def _with_headlines(facts: Facts, has_just_crashed: bool) -> Facts:
    facts["problems"] = list(headline.problems(facts))
    facts["headline"], facts["tone"] = headline.daemon_headline(facts, has_just_crashed)
    for market in facts["markets"]:
        market["headline"], market["tone"] = headline.market_headline(facts, market)
        market["next_training_in_words"] = headline.next_training(facts, market)
    return facts


def _market(
    name: str, journal: Journal, positions: list[Position], reported: Facts, trouble: str | None
) -> Facts:
    """`reported` is the market's part of the snapshot."""
    state, current = journal.market(name), {} if trouble else reported
    why = (
        trouble
        or reported.get("why")
        or (None if reported else "It is not traded yet. `metagate reload` applies it.")
    )
    training, training_time = reported.get("training") or (None, None)
    return {
        "name": name,
        "trading": not why,
        "why": why,
        "positions": [
            _position(position, current.get("listed", {}).get(str(position.id)))
            for position in positions
            if position.market == name
        ],
        "last_decision": next(map(describe_decision, journal.decisions(name, 1)), None),
        "paused": bool(state.paused),
        "halt": state.halt or None,
        "failure": current.get("failure") or None,
        "thin_time": current.get("thin_time", False),
        "warnings": reported.get("warnings", []),
        "bundle_age_days": current.get("bundle_age_days"),
        "last_training": state.training_outcome or None,
        "training_failures": state.training_failures,
        "training": training,
        "next_training": _utc(training_time),
    }


def _position(position: Position, listed: Facts | None) -> Facts:
    """It is `confirmed` while the broker lists it. Otherwise it may have closed since."""
    return {
        "id": position.id,
        "side": SIDE_NAMES[position.side],
        "volume": position.volume,
        "entry_time": to_iso(position.entry_time or position.entry_bar),
        "entry_price": position.entry_price or None,
        "stop": position.stop,
        "profit": None,
        "closing": position.exit_reason or None,
        "practice": bool(position.practice),
        "confirmed": listed is not None,
    } | (listed or {})


def _bundle(settings: Settings, market: Market | None, in_use: str | None) -> Facts:
    facts: Facts = dict.fromkeys(("bundle", "verdict", "newest_verdict", "trained_until"))
    facts |= {"reasons": [], "abstains": False, "pinned": False, "config_moved_on": []}
    if market:
        registry = ModelRegistry(settings.models_dir / market.name)
        with suppress(MetagateError):  # a running daemon names the damage among its warnings
            index = registry.index()
            facts |= {"pinned": index.pinned, "bundle": in_use or index.current}
            facts["newest_verdict"] = index.newest and index.newest.outcome
            if facts["bundle"]:
                manifest = registry.manifest(facts["bundle"])
                market = in_points_of(market, registry.folder, manifest.features.digits)
                facts |= {
                    "verdict": manifest.verdict.outcome,
                    "abstains": abstains(manifest.rule),
                    "reasons": manifest.verdict.reasons,
                    "trained_until": manifest.last_bar.isoformat(),
                    "config_moved_on": market.changed_since(manifest.settings),
                }
    return facts


def _utc(seconds: float | None) -> str | None:
    return datetime.fromtimestamp(int(seconds), UTC).isoformat() if seconds else None
