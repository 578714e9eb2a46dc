"""What a daemon is doing, read from its files, so it answers whatever the worker does."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import psutil

from metagate.core.errors import InputError, MetagateError
from metagate.core.registry import ModelRegistry
from metagate.core.rule import SIDE_NAMES
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import to_iso
from metagate.daemon.runtime.child import kill_worker
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.records import Decision, Position

Facts = dict[str, Any]
_SILENT_SECONDS = 30
_FROM_SNAPSHOT = ("pid", "real", "currency", "balance", "equity", "training")


def read_snapshot(settings: Settings) -> Facts:
    """Empty unless the worker that wrote it still runs."""
    with suppress(OSError, ValueError, psutil.Error):
        snapshot: Facts = json.loads(StateFolder(settings.state_dir).snapshot.read_bytes())
        worker = psutil.Process(snapshot["pid"])
        same = abs(worker.create_time() - snapshot["started"]) < 2
        if same and worker.status() != psutil.STATUS_ZOMBIE:
            return snapshot
    return {}


def end_orphaned_worker(settings: Settings) -> None:
    """A worker stops when its supervisor dies, unless it hangs in a terminal call."""
    if pid := read_snapshot(settings).get("pid"):
        with suppress(psutil.Error):
            worker = psutil.Process(pid)
            deadline = time.monotonic() + 3
            while read_snapshot(settings) and time.monotonic() < deadline:
                time.sleep(0.1)
            kill_worker(worker)


def folder_in_use(settings: Settings) -> StateFolder:
    """A running dry run's, or else the real one."""
    return StateFolder(settings.state_dir, read_snapshot(settings).get("dry_run", False))


def market_named(settings: Settings, given: str | None) -> str | None:
    """The market that --market means. It may have left the config and still be in the journal."""
    journal_path = folder_in_use(settings).journal
    if not settings.markets and not journal_path.exists():
        raise InputError(
            "There is no market and no journal here. Run this beside config.toml, or give --config."
        )
    if given is None:
        return None
    with Journal.reading(journal_path) as journal:
        return given if journal.decisions(given, 1) else settings.market(given).name


def read_status(settings: Settings, only: str | None = None) -> Facts:
    live = read_snapshot(settings)
    silent = time.time() - live.get("updated", 0) > _SILENT_SECONDS
    if not live:
        state, trouble = "stopped", "The daemon is not running."
    elif silent:
        state, trouble = "silent", live["trouble"] or "The terminal is not answering."
    else:
        state, trouble = "running" if live["connected"] else "disconnected", live["trouble"]
    folder = StateFolder(settings.state_dir, live.get("dry_run", False))
    with Journal.reading(folder.journal) as journal:
        account, positions = journal.account, journal.open_positions()
        configured = {market.name: market for market in settings.markets}
        names = dict.fromkeys(
            [*configured, *live.get("markets", ()), *(p.market for p in positions)]
        )
        markets = []
        for name in [only] if only else names:
            seen = live.get("markets", {}).get(name, {})
            facts = _market(name, journal, positions, seen)
            facts |= _bundle(settings, configured.get(name), seen.get("bundle"))
            unknown = None if seen else "Restart the daemon to trade it."
            why = trouble or seen.get("why") or unknown
            markets.append(facts | {"trading": not why, "why": why})
    return {
        "state": state,
        "running": bool(live),
        "connected": state == "running",
        "trouble": trouble,
        "dry_run": folder.dry_run,
        "account": live.get("account") or account.identity or None,
        **{key: live.get(key) for key in _FROM_SNAPSHOT},
        "updated": _utc(live.get("updated")),
        "server_time": to_iso(live["server_time"]) if live.get("server_time") else None,
        "profit": round(account.profit, 2),
        "profit_today": round(account.profit - account.day_profit, 2),
        "drawdown": round(account.peak_profit - account.profit, 2),
        "halt": account.drawdown_halt or account.daily_halt or None,
        "markets": markets,
    }


def describe_decision(decision: Decision) -> Facts:
    return {
        "bar_time": to_iso(decision.bar_time),
        "bundle": decision.bundle,
        "p_buy": decision.p_buy,
        "p_gate": decision.p_gate,
        "held": SIDE_NAMES[decision.held],
        "target": SIDE_NAMES[decision.target],
        "reason": decision.reason,
        "outcome": decision.outcome,
    }


def _market(name: str, journal: Journal, positions: list[Position], seen: Facts) -> Facts:
    state = journal.market(name)
    held = [
        {
            "id": position.id,
            "side": SIDE_NAMES[position.side],
            "volume": position.volume,
            "entry_time": to_iso(position.entry_time or position.entry_bar),
            "entry_price": position.entry_price or None,
            "stop": position.stop,
            "profit": None,
            "closing": position.exit_reason or None,
        }
        | seen.get("listed", {}).get(str(position.id), {})
        for position in positions
        if position.market == name
    ]
    return {
        "name": name,
        "positions": held,
        "last_decision": next(map(describe_decision, journal.decisions(name, 1)), None),
        "paused": bool(state.paused),
        "halt": state.halt or None,
        "warnings": seen.get("warnings", []),
        "bundle_age_days": seen.get("bundle_age_days"),
        "last_training": state.training_outcome or None,
        "training_failures": state.training_failures,
        "next_training": _utc(seen.get("next_training")),
    }


def _bundle(settings: Settings, market: Market | None, in_use: str | None) -> Facts:
    facts: Facts = dict.fromkeys(("bundle", "verdict", "newest_verdict", "trained_until"))
    facts |= {"reasons": [], "pinned": False, "config_moved_on": []}
    if market:
        store = ModelRegistry(settings.models_dir / market.name)
        with suppress(MetagateError):  # a running daemon names the damage among its warnings
            index = store.index()
            facts |= {"pinned": index.pinned, "bundle": in_use or index.current}
            facts["newest_verdict"] = index.newest and index.newest.outcome
            if facts["bundle"]:
                manifest = store.manifest(facts["bundle"])
                facts |= {
                    "verdict": manifest.verdict.outcome,
                    "reasons": manifest.verdict.reasons,
                    "trained_until": manifest.last_bar.isoformat(),
                    "config_moved_on": market.moved_on_from(manifest.settings),
                }
    return facts


def _utc(seconds: float | None) -> str | None:
    return datetime.fromtimestamp(int(seconds), UTC).isoformat() if seconds else None
