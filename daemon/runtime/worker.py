"""The daemon proper: the engine, and once a second the upkeep around it."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from metagate.core.clock import Clock
from metagate.core.files import write_atomically
from metagate.core.registry import ModelRegistry
from metagate.core.settings import Settings
from metagate.daemon.broker.mt5 import Terminal
from metagate.daemon.data.recorder import RecentBars
from metagate.daemon.engine import Engine
from metagate.daemon.models.loader import Shelf
from metagate.daemon.models.retraining import Retraining, StartTraining
from metagate.daemon.risk.pre_trade import LAGGING, bundle_age_days
from metagate.daemon.runtime.logs import log
from metagate.daemon.state import commands as control
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.strategy import Desk

_UPKEEP_SECONDS, _SNAPSHOT_SECONDS = 1.0, 5.0


class Worker:
    def __init__(
        self,
        settings: Settings,
        terminal: Terminal,
        clock: Clock,
        start_training: StartTraining,
        *,
        dry_run: bool = False,
        first_start: bool = True,
    ) -> None:
        self._settings, self._clock = settings, clock
        self.folder = StateFolder(settings.state_dir, dry_run)
        self.journal = Journal(self.folder.journal)
        self.engine = Engine(
            settings, terminal, self.journal, clock, dry_run=dry_run, first_start=first_start
        )
        self.shelves = {
            name: Shelf(self.engine.desks[name], ModelRegistry(settings.models_dir / name))
            for name in (market.name for market in settings.markets)
        }
        self.retraining = Retraining(
            settings, self.engine, list(self.shelves.values()), clock, start_training
        )
        self._recent = RecentBars(settings.state_dir, self.engine)
        self._process = {"pid": os.getpid(), "started": psutil.Process().create_time()}
        self._published: tuple[dict[str, Any], float] = ({}, 0.0)
        self._upkeep_at = 0.0
        self._take_in()
        self._publish()

    def run(self, keep_going: Callable[[], bool]) -> None:
        while keep_going():
            self.step()
            self._clock.sleep(self._settings.terminal.poll_seconds)

    def step(self) -> None:
        upkeep = self._clock.monotonic() >= self._upkeep_at
        if upkeep:
            self._take_in()
        self.engine.step()
        if upkeep:
            self.retraining.step()
            self._recent.step()
            self.journal.flush()
            self._publish()
            self._upkeep_at = self._clock.monotonic() + _UPKEEP_SECONDS

    def close(self) -> None:
        """Positions stay as they are, with their stops at the broker."""
        self.retraining.stop()
        self.journal.close()
        self.engine.terminal.disconnect()
        with suppress(OSError):
            self.folder.snapshot.unlink()
        log.info("stopped", open_positions=len(self.engine.ledger.positions))

    def _take_in(self) -> None:
        control.obey(self.folder, self.journal, self.engine.desks)
        for shelf in self.shelves.values():
            shelf.watch(self._clock.monotonic())

    def _publish(self) -> None:
        """What `status` cannot learn from the journal."""
        link, now = self.engine.link, self._clock.monotonic()
        snapshot = self._process | {
            "dry_run": self.engine.dry_run,
            "connected": link.up,
            "trouble": link.trouble.message or (None if link.up else "Connecting to the terminal."),
            "account": link.identity or None,
            "real": link.real if link.up else None,
            "currency": link.account.currency if link.up else None,
            "balance": link.account.balance if link.up else None,
            "equity": link.account.equity if link.up else None,
            "training": self.retraining.market,
            "markets": {name: self._describe(desk) for name, desk in self.engine.desks.items()},
        }
        if snapshot != self._published[0] or now - self._published[1] >= _SNAPSHOT_SECONDS:
            self._published = (snapshot, now)
            stamps = {"updated": self._clock.time(), "server_time": self.engine.ledger.server_time}
            with suppress(OSError):  # a full disk must not stop exits; the journal alerts for it
                content = json.dumps(snapshot | stamps).encode()
                write_atomically(self.folder.snapshot, content, durable=False)

    def _describe(self, desk: Desk) -> dict[str, Any]:
        engine, shelf = self.engine, self.shelves.get(desk.name)
        ledger, why = engine.ledger, None
        if not shelf:
            why = "It is no longer in the config."
        elif engine.link.up:
            doubt = ledger.in_doubt(desk.name) and "Waiting for the broker to confirm a trade."
            why = desk.trouble.message or engine.risk.standing_block(desk) or doubt or None
        warnings = [shelf.damage.message, shelf.ageing.message] if shelf else []
        held = (ledger.listed.get(position.id) for position in ledger.held(desk.name))
        return {
            "why": why,
            "warnings": [text for text in (*warnings, desk.state.lagging and LAGGING) if text],
            "bundle": desk.bundle and desk.bundle.manifest.id,
            "bundle_age_days": round(bundle_age_days(desk), 1),
            "next_training": shelf and self.retraining.next_run(shelf),
            "listed": {
                str(p.identifier): {"volume": p.volume, "stop": p.sl, "profit": p.profit + p.swap}
                for p in held
                if p
            },
        }
