"""The daemon proper: the engine, and once a second the upkeep around it."""

from collections.abc import Callable
from contextlib import closing, suppress

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.registry import ModelRegistry
from metagate.core.settings import Settings
from metagate.daemon.broker.paper import PaperBroker
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.data.recorder import BarRecorder
from metagate.daemon.engine import Engine
from metagate.daemon.markets import remember_markets, retired_markets
from metagate.daemon.models.loader import ModelLoader
from metagate.daemon.models.retraining import Retraining, StartTraining
from metagate.daemon.runtime.config_file import ConfigFile
from metagate.daemon.runtime.logs import alert, log
from metagate.daemon.runtime.reloading import Reloading
from metagate.daemon.runtime.snapshot import SnapshotWriter
from metagate.daemon.state import commands
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.marks import keep_marks, restore_marks, update_marks
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.pruning import DecisionPruner
from metagate.daemon.strategy import SignalSource, Strategy, model_signal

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
        config_file: ConfigFile | None = None,
        config_is_wrong: bool = False,
    ) -> None:
        """With a `config_file`, it follows the user's edits.

        If the `config_is_wrong`, it only exits until all of that file is in force.
        """
        self._broker, self._clock = broker, clock
        self._start_training, self._signal = start_training, signal
        self._poll_seconds = settings.terminal.poll_seconds
        self.folder = StateFolder(settings.state_dir, dry_run)
        self.journal = journal = Journal.for_trading(self.folder.journal)
        keep_marks(self.folder, journal)
        _recall_time_limits(settings, journal)
        if first_start or config_is_wrong:
            journal.account.exits_only = config_is_wrong
            if first_start:  # so that a fault which is still there is alerted again
                journal.account.config_fault = ""
            journal.put(journal.account)
        self._trading_broker = broker
        if dry_run:
            journal.tie_to_account("")
            self._trading_broker = PaperBroker(broker, journal, clock)
        self._assemble(settings, first_start=first_start)
        self._reloading = config_file and Reloading(config_file, settings, journal, self._apply)
        self._upkeep_at = 0.0
        self._read_commands_and_bundles()
        if dry_run and first_start:
            _inherit_pauses(StateFolder(settings.state_dir), journal)
        self._snapshot.write()

    def run(self, keep_going: Callable[[], bool]) -> None:
        while keep_going():
            self.step()
            self._clock.sleep(self._poll_seconds)

    def step(self) -> None:
        upkeep = self._clock.monotonic() >= self._upkeep_at
        if upkeep:
            self._read_commands_and_bundles()
        self.engine.step()
        if upkeep:
            if self._reloading:
                self._reloading.step(self.engine)
            self.retraining.step()
            self._recorder.step(self.engine.server_time)
            self.journal.flush()
            update_marks(self.folder, self.journal)
            if self.engine.is_idle:
                self.journal.checkpoint()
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

    def _assemble(self, settings: Settings, *, first_start: bool) -> None:
        """Build all that depends on the settings."""
        broker, journal, clock = self._broker, self.journal, self._clock
        retired = retired_markets(settings, journal)
        remember_markets(journal, settings.markets, retired)
        for market in retired:
            message = "It left the config with a position open, and only exits from now on."
            alert("market_retired", market.name, message)
        if self.folder.dry_run:  # it sends nothing, so any account will do
            settings = settings.model_copy(update={"allow_real_money": True})
        self.engine = engine = Engine(
            settings,
            self._trading_broker,
            journal,
            clock,
            first_start=first_start,
            signal=self._signal,
            stops_folder=self.folder.stops,
        )
        self._loaders = {
            name: ModelLoader(strategy, ModelRegistry(settings.models_dir / name))
            for name, strategy in engine.strategies.items()
        }
        active = [self._loaders[market.name] for market in settings.markets]
        # Retraining learns the commission from past deals, so it never asks the paper broker.
        self.retraining = Retraining(
            settings,
            broker,
            engine.connection,
            journal,
            active,
            clock,
            self._start_training,
        )
        self._recorder = BarRecorder(
            settings.state_dir, engine.connection, engine.strategies.values()
        )
        self._pruner = DecisionPruner(
            journal, engine.strategies.values(), settings.monitor.keep_decisions_days
        )
        self._snapshot = SnapshotWriter(self.folder, engine, self._loaders, self.retraining, clock)

    def _apply(self, settings: Settings) -> None:
        """Start afresh from the journal, as after a crash. A training under way begins again."""
        self.retraining.stop()
        before = self.engine.strategies
        self._assemble(settings, first_start=False)
        for name, strategy in self.engine.strategies.items():
            if name in before and _bars_of(before[name]) == _bars_of(strategy):
                # It goes on deciding exits if it no longer loads, as after a change of extension.
                strategy.deploy(before[name].bundle)
        self._read_commands_and_bundles()
        self.engine.step()

    def _read_commands_and_bundles(self) -> None:
        if commands.obey(self.folder, self.journal, self.engine.strategies):
            self.engine.review_soon()
        for loader in self._loaders.values():
            loader.step(self._clock.monotonic())


def _recall_time_limits(settings: Settings, journal: Journal) -> None:
    """A journal of format 1 holds none, and a position's bundle may no longer load."""
    for position in journal.open_positions():
        with suppress(MetagateError):
            if position.bundle and not position.max_age_bars:
                registry = ModelRegistry(settings.models_dir / position.market)
                position.max_age_bars = registry.manifest(position.bundle).rule.max_age_bars
                journal.put(position)


def _inherit_pauses(real: StateFolder, paper: Journal) -> None:
    """A dry run shows what a real run would do, so it begins paused where that one would."""
    with closing(Journal.salvaged(real.journal)) as journal:
        restore_marks(real, journal)
        commands.apply(paper, "pause", [state.name for state in journal.markets() if state.paused])


def _bars_of(strategy: Strategy) -> tuple[str, str]:
    return strategy.market.symbol, strategy.market.timeframe
