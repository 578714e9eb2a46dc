"""Retrains one market at a time: history to the archive, a child process, a checked bundle."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from metagate.core.archive import archive_path, extend_archive
from metagate.core.bars import Bars
from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.schedule import Schedule
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import HOUR, MINUTE
from metagate.daemon.broker.mt5 import DisconnectedError, UnavailableError
from metagate.daemon.broker.specification import charges
from metagate.daemon.engine import Engine
from metagate.daemon.models.loader import Shelf
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.child import Child
from metagate.daemon.runtime.logs import alert, log

#: Starts `metagate train --no-promote --json` for a market.
StartTraining = Callable[[Market], Child]
_DOWNLOAD_SECONDS = 120  # the terminal fetches history in the background once asked
_QUIET_SECONDS = 2  # a history that has not grown for this long is all that there is


@dataclass(slots=True)
class _Run:
    shelf: Shelf
    started: float
    grew_at: float
    bars_pulled: int = 0
    child: Child | None = None


class Retraining:
    def __init__(
        self,
        settings: Settings,
        engine: Engine,
        shelves: Sequence[Shelf],
        clock: Clock,
        start: StartTraining,
    ) -> None:
        self._state_dir, self._schedule = settings.state_dir, Schedule(settings.schedule)
        self._engine, self._shelves, self._clock, self._start = engine, shelves, clock, start
        self._needy = {shelf.desk.name: Backoff(MINUTE, 6 * HOUR) for shelf in shelves}
        self._next_runs: dict[str, tuple[float, float | None]] = {}
        self._run: _Run | None = None

    @property
    def market(self) -> str | None:
        """The one in training."""
        return self._run.shelf.desk.name if self._run else None

    @property
    def child(self) -> Child | None:
        return self._run.child if self._run else None

    def next_run(self, shelf: Shelf) -> float | None:
        """UTC. In the past if a run was missed; however many were, one makes up for them."""
        state, now = shelf.desk.state, self._clock.time()
        if state.trained_at is None or state.trained_at > now + HOUR:  # or the clock was wrong
            bundle = shelf.desk.bundle
            state.trained_at = min(now, bundle.manifest.created.timestamp()) if bundle else now
            self._engine.journal.put(state)
        known = self._next_runs.get(state.name)
        if not known or known[0] != state.trained_at:
            known = (state.trained_at, self._schedule.next_after(state.trained_at))
            self._next_runs[state.name] = known
        return known[1]

    def step(self) -> None:
        now = self._clock.monotonic()
        if not self._run and (shelf := next(filter(self._due, self._shelves), None)):
            self._run = _Run(shelf, now, now)
        if not (run := self._run):
            return
        try:
            if run.child:
                self._collect(run, run.child)
            elif not self._engine.link.up:
                self._run = None
            elif self._archive(run):
                run.child, run.started = self._start(run.shelf.desk.market), now
                log.info("training", market=self.market, bars_pulled=run.bars_pulled)
        except DisconnectedError as error:
            self._engine.link.drop(error)
        except (MetagateError, OSError) as error:
            self._end(run, str(error), failed=True)

    def stop(self) -> None:
        """The run was not recorded, so it happens again at start-up."""
        if self.child:
            self.child.kill()

    def _due(self, shelf: Shelf) -> bool:
        desk, needy = shelf.desk, self._needy[shelf.desk.name]
        scheduled = (self.next_run(shelf) or math.inf) <= self._clock.time()
        if not self._engine.link.up or not desk.feed.spec:
            return False
        if not desk.bundle_fault and not shelf.expired:
            needy.reset()
        elif not shelf.index.pinned and needy.ready(self._clock.monotonic()):
            return True
        return scheduled or desk.state.retrain

    def _archive(self, run: _Run) -> bool:
        """True once the terminal has given all the history that it is going to."""
        terminal, desk, now = self._engine.terminal, run.shelf.desk, self._clock.monotonic()
        market, patient = desk.market, now - run.started < _DOWNLOAD_SECONDS
        # The terminal refuses a count that reaches its "Max bars" option.
        wanted = min(market.training.history_bars + 1, self._engine.link.info.maxbars - 1)
        self._engine.link.check()
        try:
            rates = terminal.rates(market.symbol, market.timeframe, wanted)
            if len(rates) > run.bars_pulled:
                run.bars_pulled, run.grew_at = len(rates), now
            growing = len(rates) < wanted and now - run.grew_at < _QUIET_SECONDS
            if patient and (growing or not len(rates) or desk.feed.is_behind(rates)):
                return False
            spec = terminal.symbol(market.symbol)
            costs = charges(terminal, spec)
        except UnavailableError:
            if patient:
                return False
            raise

        closed = Bars.from_rates(rates[:-1], market.symbol, market.timeframe, spec.digits)
        path = archive_path(self._state_dir, market.name)
        count = len(extend_archive(path, closed, costs))
        if len(rates) < wanted:
            log.warning("short_history", market=market.name, asked=wanted - 1, got=len(closed))
        if count < market.training.min_bars:
            raise MetagateError(
                f"The terminal gave {len(closed):,} of {wanted - 1:,} bars, and training needs "
                f'{market.training.min_bars:,}. Raise "Max bars in chart", or use a shorter '
                "timeframe."
            )
        return True

    def _collect(self, run: _Run, child: Child) -> None:
        shelf, status = run.shelf, child.poll()
        training = shelf.desk.market.training
        if status is None:
            if self._clock.monotonic() - run.started > training.timeout_minutes * MINUTE:
                child.kill()
                raise MetagateError(f"It took over {training.timeout_minutes:g} minutes.")
            return
        if status:
            log.warning("training_output", market=self.market, stderr=child.err[-4_000:])
            last_words = child.err.strip().rpartition("\n")[2].removeprefix("metagate: ")
            raise MetagateError(last_words or f"The trainer ended with status {status}.")
        # The user's own features may have printed before the result.
        bundle_id = json.loads(child.out.strip().rpartition("\n")[2])["bundle"]
        verdict = shelf.load(bundle_id).manifest.verdict
        note = "" if shelf.store.offer(bundle_id) else " The pinned bundle stays."
        shelf.watch(self._clock.monotonic())
        in_use = shelf.desk.bundle.manifest.id if shelf.desk.bundle else None
        shelf.store.prune(training.keep_bundles, in_use)
        self._end(run, f"Bundle {bundle_id} is {verdict.outcome}. {verdict.reasons[0]}{note}")

    def _end(self, run: _Run, outcome: str, *, failed: bool = False) -> None:
        state = run.shelf.desk.state
        state.trained_at, state.retrain = self._clock.time(), False
        state.training_failures = state.training_failures + 1 if failed else 0
        times = f" {state.training_failures} times running" * (state.training_failures > 1)
        state.training_outcome = f"Training failed{times}. {outcome}" if failed else outcome
        self._engine.journal.put(state)
        self._needy[state.name].fail(self._clock.monotonic())
        self._run = None
        event = "training_failed" if failed else "verdict"
        alert(event, state.name, state.training_outcome, trouble=failed)
