"""Writes what `status` cannot learn from the journal."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psutil

from metagate.core.clock import Clock
from metagate.core.files import write_atomically
from metagate.daemon.engine import Engine
from metagate.daemon.models.loader import ModelLoader
from metagate.daemon.models.retraining import Retraining
from metagate.daemon.risk.drift import UNDERPERFORMING
from metagate.daemon.risk.pre_trade import IN_A_THIN_TIME
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.strategy import Strategy

_REWRITE_SECONDS = 5.0  # even with no change, to show that the worker is alive


class SnapshotWriter:
    def __init__(
        self,
        folder: StateFolder,
        engine: Engine,
        loaders: Mapping[str, ModelLoader],
        retraining: Retraining,
        clock: Clock,
    ) -> None:
        self._folder, self._engine, self._loaders = folder, engine, loaders
        self._retraining, self._clock = retraining, clock
        self._process = {"pid": os.getpid(), "started": psutil.Process().create_time()}
        self._written: dict[str, Any] = {}
        self._written_at = 0.0

    def write(self) -> None:
        snapshot, now = self._snapshot(), self._clock.monotonic()
        if snapshot != self._written or now - self._written_at >= _REWRITE_SECONDS:
            self._written, self._written_at = snapshot, now
            stamps = {"updated": self._clock.time(), "server_time": self._engine.server_time}
            with suppress(OSError):  # a full disk must not stop exits; the journal alerts for it
                content = json.dumps(snapshot | stamps).encode()
                write_atomically(self._folder.snapshot, content, durable=False)

    def remove(self) -> None:
        with suppress(OSError):
            self._folder.snapshot.unlink()

    def _snapshot(self) -> dict[str, Any]:
        connection = self._engine.connection
        up = connection.up
        return self._process | {
            "dry_run": self._folder.dry_run,
            "connected": up,
            "trouble": connection.failure or (None if up else "Connecting to the terminal."),
            "failed": bool(connection.failure),
            "forbidden": next(connection.missing_permissions(), None) if up else None,
            "valued": up and self._engine.portfolio.profit is not None,
            "account": connection.identity or None,
            "real": connection.real_money if up else None,
            "currency": connection.account.currency if up else None,
            "balance": connection.account.balance if up else None,
            "equity": connection.account.equity if up else None,
            "training": self._retraining.market,
            "markets": {name: self._market(each) for name, each in self._engine.strategies.items()},
        }

    def _market(self, strategy: Strategy) -> dict[str, Any]:
        loader, up = self._loaders[strategy.name], self._engine.connection.up
        why = self._engine.why_not_trading(strategy) if up else None
        warnings = [*loader.warnings, *filter(None, [self._engine.config_warning])]
        if strategy.state.underperforming:
            warnings.append(UNDERPERFORMING)
        return {
            "why": why,
            "warnings": warnings,
            "bundle": strategy.bundle and strategy.bundle.manifest.id,
            "bundle_age_days": round(strategy.bundle_age_days, 1),
            "failure": self._engine.failure(strategy.name),
            "thin_time": (why or "").startswith(IN_A_THIN_TIME),  # and nothing else is in its way
            "training": None if strategy.state.retired else self._retraining.plan(strategy),
            "listed": {
                str(p.id): {"volume": p.volume, "stop": p.stop, "profit": p.profit + p.swap}
                for _, p in self._engine.portfolio.listed(strategy.name)
            },
        }
