"""The daemon proper: the engine, and once a second the upkeep around it."""

from collections.abc import Callable

from metagate.core.clock import Clock
from metagate.core.registry import ModelRegistry
from metagate.core.settings import Settings
from metagate.daemon.broker.paper import PaperBroker
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.data.recorder import BarRecorder
from metagate.daemon.engine import Engine
from metagate.daemon.models.loader import ModelLoader
from metagate.daemon.models.retraining import Retraining, StartTraining
from metagate.daemon.runtime.logs import log
from metagate.daemon.runtime.snapshot import SnapshotWriter
from metagate.daemon.state import commands
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.pruning import DecisionPruner
from metagate.daemon.strategy import SignalSource, model_signal

_UPKEEP_SECONDS = 1.0


class Worker:
    def __init__(
        self,
        settings: Settings,
        broker: Broker,
        clock: Clock,
        start_training: StartTraining,
        *,
        dry_run: bool = False,
        first_start: bool = True,
        signal: SignalSource = model_signal,
    ) -> None:
        self._settings, self._broker, self._clock = settings, broker, clock
        self.folder = StateFolder(settings.state_dir, dry_run)
        self.journal = journal = Journal(self.folder.journal)
        trading_broker = broker
        if dry_run:  # it sends nothing, so any account will do
            settings = settings.model_copy(update={"allow_real_money": True})
            journal.tie_to_account("")
            trading_broker = PaperBroker(broker, journal)
        self.engine = engine = Engine(
            settings, trading_broker, journal, clock, first_start=first_start, signal=signal
        )
        self._loaders = {
            name: ModelLoader(engine.strategies[name], ModelRegistry(settings.models_dir / name))
            for name in (market.name for market in settings.markets)
        }
        # Retraining learns the commission from past deals, so it never asks the paper broker.
        self.retraining = Retraining(
            settings,
            broker,
            engine.connection,
            journal,
            self._loaders.values(),
            clock,
            start_training,
        )
        self._recorder = BarRecorder(
            settings.state_dir, engine.connection, engine.strategies.values()
        )
        self._pruner = DecisionPruner(
            journal, engine.strategies.values(), settings.monitor.keep_decisions_days
        )
        self._snapshot = SnapshotWriter(self.folder, engine, self._loaders, self.retraining, clock)
        self._upkeep_at = 0.0
        self._read_commands_and_bundles()
        self._snapshot.write()

    def run(self, keep_going: Callable[[], bool]) -> None:
        while keep_going():
            self.step()
            self._clock.sleep(self._settings.terminal.poll_seconds)

    def step(self) -> None:
        upkeep = self._clock.monotonic() >= self._upkeep_at
        if upkeep:
            self._read_commands_and_bundles()
        self.engine.step()
        if upkeep:
            self.retraining.step()
            self._recorder.step(self.engine.server_time)
            self.journal.flush()
            self._pruner.step()
            self._snapshot.write()
            self._upkeep_at = self._clock.monotonic() + _UPKEEP_SECONDS

    def close(self) -> None:
        """Positions stay as they are, with their stops at the broker."""
        self.retraining.stop()
        self.journal.close()
        self._broker.disconnect()
        self._snapshot.remove()
        log.info("stopped", open_positions=self.engine.portfolio.position_count())

    def _read_commands_and_bundles(self) -> None:
        commands.obey(self.folder, self.journal, self.engine.strategies)
        for loader in self._loaders.values():
            loader.step(self._clock.monotonic())
