"""What the replays of one market and of an account share."""

from copy import copy

from metagate.core.bars import Bars
from metagate.core.bundle import Bundle
from metagate.core.errors import MetagateError
from metagate.core.rule import Reason
from metagate.core.settings import BarSettings, Settings
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.engine import Engine
from metagate.daemon.runtime import logs
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Position
from metagate.simulator.symbol import BadData, SimulatedSymbol
from metagate.simulator.terminal import SimulatedTerminal

UNLIMITED = 10**15


class Replay:
    """An engine that is stepped by hand. The terminal's server must keep UTC."""

    def __init__(self, settings: Settings, terminal: SimulatedTerminal, journal: Journal) -> None:
        logs.configure()
        # The tester's bars have been adjusted for splits already, if that was wanted.
        bars = BarSettings(splits="keep", server_zone=settings.bars.server_zone)
        settings = settings.model_copy(update={"bars": bars, "practice_trades": False})
        broker, self._clock = MT5Broker(terminal, settings.terminal), terminal.clock
        self.engine = Engine(settings, broker, journal, self._clock, is_replay=True)

    def step_at(self, time: float) -> None:
        engine = self.engine
        self._clock.advance_to(time)
        engine.step()
        troubles = *map(engine.failure, engine.strategies), engine.connection.failure
        if any(troubles):
            raise MetagateError(f"The replay failed. {next(filter(None, troubles))}")


def exit_reason(position: Position) -> Reason:
    """A replay ends a market with `flatten`."""
    return Reason.END if position.exit_reason == "flatten" else Reason[position.exit_reason.upper()]


def simulated_related(
    bundle: Bundle, bars: Bars, late_seconds: float = 0
) -> tuple[Bundle, list[SimulatedSymbol]]:
    """A symbol of its own for each of the bundle's related series, and the bundle that reads them.

    The simulated terminal has one series of bars for a symbol, and these may cover other dates.
    """
    spec, symbols, related = bundle.manifest.features, [], {}
    for number, (name, described) in enumerate(spec.related.items()):
        alias = f"{bars.symbol}_{bars.timeframe}_RELATED_{number}"
        related[name] = described.model_copy(update={"symbol": alias})
        late = BadData(bars_late_seconds=late_seconds)
        symbols.append(SimulatedSymbol(bars.related[name], name=alias, bad_data=late))
    bundle = copy(bundle)
    features = spec.model_copy(update={"related": related})
    bundle.manifest = bundle.manifest.model_copy(update={"features": features})
    return bundle, symbols
