"""Retrains one market at a time: history to the archive, a child process, a checked bundle."""

import json
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from metagate.core.archive import archive_path, extend_archive, related_name
from metagate.core.clock import Clock
from metagate.core.contracts import TerminalTerms
from metagate.core.eligibility import awaits_new_verdict
from metagate.core.errors import MetagateError
from metagate.core.quote_samples import Source, samples_path
from metagate.core.rule import abstains
from metagate.core.schedule import Schedule
from metagate.core.settings import CostSettings, Market, Settings
from metagate.core.timeframes import HOUR, MINUTE
from metagate.daemon.broker.charges import read_charges
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.protocol import Broker, DisconnectedError, UnavailableError
from metagate.daemon.models.fitness import load_for_live
from metagate.daemon.models.loader import ModelLoader
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.child import Child
from metagate.daemon.runtime.logs import alert, log
from metagate.daemon.state.journal import Journal
from metagate.daemon.strategy import Strategy

#: Starts `metagate train --no-promote --json` for a market.
StartTraining = Callable[[Market], Child]
_ABSTAINS = " It abstains, because no signal is expected to pay its costs."
_DOWNLOAD_SECONDS = 120  # the terminal fetches history in the background once asked
_QUIET_SECONDS = 2  # a history that has not grown for this long is all that there is


@dataclass(slots=True)
class _TrainingRun:
    loader: ModelLoader
    started: float
    grew_at: float
    bars_pulled: int = 0
    child: Child | None = None


class TrainingPlan(NamedTuple):
    state: Literal["running", "queued", "retry", "scheduled"]
    time: float | None  # in UTC; None if it is due already, or never will be


class Retraining:
    def __init__(
        self,
        settings: Settings,
        broker: Broker,
        connection: BrokerConnection,
        journal: Journal,
        loaders: Collection[ModelLoader],
        clock: Clock,
        start: StartTraining,
    ) -> None:
        self._state_dir, self._schedule = settings.state_dir, Schedule(settings.schedule)
        self._broker, self._connection, self._journal = broker, connection, journal
        self._loaders, self._clock, self._start = loaders, clock, start
        # A market with no usable bundle trains without waiting for the schedule.
        self._early_runs = {loader.strategy.name: Backoff(MINUTE, 6 * HOUR) for loader in loaders}
        self._next_runs: dict[str, tuple[float, float | None]] = {}
        self._run: _TrainingRun | None = None

    @property
    def market(self) -> str | None:
        """The market that is being trained."""
        return self._run.loader.strategy.name if self._run else None

    @property
    def child(self) -> Child | None:
        return self._run.child if self._run else None

    def next_run(self, strategy: Strategy) -> float | None:
        """In UTC. It is in the past if runs were missed, and one run makes up for them all."""
        state, now = strategy.state, self._clock.time()
        # A last run in the future means that the host's clock was wrong then.
        if state.trained_at is None or state.trained_at > now + HOUR:
            bundle = strategy.bundle
            state.trained_at = min(now, bundle.manifest.created.timestamp()) if bundle else now
            self._journal.put(state)
        known = self._next_runs.get(state.name)
        if not known or known[0] != state.trained_at:
            known = (state.trained_at, self._schedule.next_after(state.trained_at))
            self._next_runs[state.name] = known
        return known[1]

    def plan(self, strategy: Strategy) -> TrainingPlan:
        """When the market will really train next, which may be before its scheduled time."""
        if strategy.name == self.market:
            return TrainingPlan("running", None)
        scheduled = self.next_run(strategy) or math.inf
        early = math.inf
        if self._needs_early_run(next(each for each in self._loaders if each.strategy is strategy)):
            early = (
                self._clock.time() + self._early_runs[strategy.name].until - self._clock.monotonic()
            )
        if strategy.state.retrain or min(scheduled, early) <= self._clock.time():
            return TrainingPlan("queued", None)
        if early < scheduled:
            return TrainingPlan("retry", round(early))
        return TrainingPlan("scheduled", scheduled if scheduled < math.inf else None)

    def step(self) -> None:
        now = self._clock.monotonic()
        if not self._run and (loader := next(filter(self._due, self._loaders), None)):
            self._run = _TrainingRun(loader, now, now)
        if not (run := self._run):
            return
        try:
            if run.child:
                self._collect(run, run.child)
            elif not self._connection.up:
                self._run = None
            elif self._archive(run):
                run.child, run.started = self._start(run.loader.strategy.market), now
                log.info("training", market=self.market, bars_pulled=run.bars_pulled)
        except DisconnectedError as error:
            self._connection.mark_down(error)
        except (MetagateError, OSError) as error:
            self._end(run, str(error), failed=True)

    def stop(self) -> None:
        """A training that is stopped is not recorded, so it runs again at the next start."""
        if self.child:
            self.child.kill()

    def _due(self, loader: ModelLoader) -> bool:
        strategy, early_run = loader.strategy, self._early_runs[loader.strategy.name]
        scheduled = (self.next_run(strategy) or math.inf) <= self._clock.time()
        if not self._connection.up or not strategy.feed.is_subscribed:
            return False
        if not self._needs_early_run(loader):
            early_run.reset()
        elif early_run.ready(self._clock.monotonic()):
            return True
        return scheduled or strategy.state.retrain

    def _needs_early_run(self, loader: ModelLoader) -> bool:
        strategy = loader.strategy
        # A pinned market trains too, so that the user has a bundle to promote.
        if strategy.bundle and awaits_new_verdict(strategy.bundle.manifest, loader.index.newest):
            return True
        is_unusable = bool(strategy.bundle_fault) or strategy.bundle_has_expired
        return is_unusable and not loader.index.pinned

    def _archive(self, run: _TrainingRun) -> bool:
        """True once the terminal has given all the history that it is going to."""
        strategy, now = run.loader.strategy, self._clock.monotonic()
        market, patient = strategy.market, now - run.started < _DOWNLOAD_SECONDS
        wanted = self._connection.status.bars_allowed(market.training.history_bars + 1)
        self._connection.check()
        try:
            history, spec = strategy.feed.history(wanted), strategy.feed.spec
            if strategy.feed.has_quote:  # some swaps are a share of the price
                spec = spec._replace(quote=strategy.feed.quote)
            related = strategy.related.beside(history.closed, market.related)
            if (pulled := history.size + sum(map(len, related.values()))) > run.bars_pulled:
                run.bars_pulled, run.grew_at = pulled, now
            growing = (history.size < wanted or related) and now - run.grew_at < _QUIET_SECONDS
            if patient and (growing or not history.size or strategy.feed.is_behind(history)):
                return False
            charges = read_charges(self._broker, spec)
        except UnavailableError:
            if patient:
                return False
            raise

        for warning in charges.warnings(market.costs):
            alert("costs_unknown", market.name, warning)
        closed, path = history.closed, archive_path(self._state_dir, market.name)
        account = self._connection.account
        netting = account.one_position_per_symbol
        terms = TerminalTerms(
            spec.instrument, account.currency, account.leverage, netting, spec.lot_value
        )
        archived, set_aside = extend_archive(
            path, closed, charges.costs, strategy.feed.latest_bar_time, terms
        )
        for name, bars in related.items():
            path = archive_path(self._state_dir, related_name(market.name, name))
            extend_archive(path, bars, CostSettings())
        if set_aside:
            for source in get_args(Source):  # these are stamped in the old clock too
                if (samples := samples_path(self._state_dir, market.name, source)).exists():
                    samples.replace(set_aside.with_suffix(f".{source}"))
            message = (
                "The broker has changed the times or prices of its past bars, so the archive "
                f"starts anew. The old one is kept as {set_aside}."
            )
            alert("history_rewritten", market.name, message)
        if history.size < wanted:
            log.warning("short_history", market=market.name, asked=wanted - 1, got=len(closed))
        if len(archived) < market.training.min_bars:
            raise MetagateError(
                f"The terminal gave {len(closed):,} of {wanted - 1:,} bars, and training needs "
                f'{market.training.min_bars:,}. Raise "Max bars in chart", or use a shorter '
                "timeframe."
            )
        return True

    def _collect(self, run: _TrainingRun, child: Child) -> None:
        loader, status = run.loader, child.poll()
        training = loader.strategy.market.training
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
        manifest = load_for_live(loader.registry, bundle_id, loader.strategy.market).manifest
        verdict, note = manifest.verdict, _ABSTAINS if abstains(manifest.rule) else ""
        note += "" if loader.registry.offer(bundle_id) else " The pinned bundle stays."
        loader.step(self._clock.monotonic())
        in_use = loader.strategy.bundle.manifest.id if loader.strategy.bundle else None
        loader.registry.prune(training.keep_bundles, in_use)
        self._end(run, f"Bundle {bundle_id} is {verdict.outcome}. {verdict.reasons[0]}{note}")

    def _end(self, run: _TrainingRun, outcome: str, *, failed: bool = False) -> None:
        state = run.loader.strategy.state
        state.trained_at, state.retrain = self._clock.time(), False
        state.training_failures = state.training_failures + 1 if failed else 0
        times = f" {state.training_failures} times running" * (state.training_failures > 1)
        state.training_outcome = f"Training failed{times}. {outcome}" if failed else outcome
        self._journal.put(state)
        self._early_runs[state.name].fail(self._clock.monotonic())
        self._run = None
        event = "training_failed" if failed else "verdict"
        alert(event, state.name, state.training_outcome, trouble=failed)
