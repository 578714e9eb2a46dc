"""The real daemon on the simulated terminal, with signals and trainings that a test dictates."""

import json
from datetime import datetime

from metagate.core.registry import ModelRegistry
from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.settings import Settings
from metagate.core.timeframes import to_datetime, to_seconds
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.runtime import logs
from metagate.daemon.runtime.config_file import ConfigFile
from metagate.daemon.runtime.worker import Worker
from metagate.daemon.state import commands as control
from metagate.simulator.clock import SimulatedClock
from metagate.simulator.markets import generate
from metagate.simulator.terminal import ServerClock, SimulatedSymbol, SimulatedTerminal
from tests.bundles import write_bundle

START = datetime(2024, 1, 9, 10)  # a Tuesday, in server time
SIGNALS = {BUY: (0.9, 0.9), SELL: (0.1, 0.9), FLAT: (0.5, 0.0)}


def hourly_bars(symbol="EURUSD", **options):
    return generate(4_000, symbol=symbol, end=datetime(2024, 3, 30), **options)


class FakeTraining:
    """Stands in for the child process. It ends when the test says so."""

    pid = None

    def __init__(self, rig, market):
        self._rig, self.market = rig, market
        self.status, self.out, self.err, self.killed = None, "", "", False

    def succeed(self, **fields):
        bundle = self._rig.write_bundle(self.market, promote=False, **fields)
        self.status, self.out = 0, json.dumps({"bundle": bundle})
        return bundle

    def fail(self, message="metagate: it broke"):
        self.status, self.err = 1, message

    def poll(self):
        return self.status

    def kill(self):
        self.killed = True


class Rig:
    def __init__(self, folder, config=None, instruments=None, start=START, **terminal_options):
        """One market for each instrument, unless `config` lists them."""
        instruments = instruments or [SimulatedSymbol(hourly_bars())]
        markets = [
            {"symbol": each.name, "timeframe": each.bars.timeframe, "volume": 0.1}
            for each in instruments
        ]
        self.config = {"state_dir": folder, "markets": markets} | (config or {})
        server_clock = terminal_options.setdefault("server_clock", ServerClock())
        self.clock = SimulatedClock(server_clock.to_utc(to_seconds(start)))
        self.mt5 = SimulatedTerminal(self.clock, instruments, **terminal_options)
        self.signal = FLAT  # a side or (p_buy, p_gate), or a dict of them by market; None asks ONNX
        self.alerts, self.trainings, self.worker = [], [], None
        logs.configure(on_alert=self.alerts.append)

    @property
    def settings(self):
        return Settings.model_validate(self.config)

    @property
    def server_time(self):
        return self.mt5.server_clock.from_utc(self.clock.true_time())

    @property
    def journal(self):
        return self.worker.journal

    @property
    def strategy(self):
        return next(iter(self.worker.engine.strategies.values()))

    @property
    def positions(self):
        """The broker's own books."""
        return list(self.mt5.books.positions.values())

    @property
    def exposure(self):
        return [round(position.side * position.volume, 8) for position in self.positions]

    def store(self, market=None):
        return ModelRegistry(self.settings.models_dir / (market or self.settings.markets[0]).name)

    def write_bundle(self, market=None, **fields):
        market = market or self.settings.markets[0]
        fields = {"symbol": market.symbol, "timeframe": market.timeframe} | fields
        last_bar = fields.pop("last_bar", to_datetime(self.server_time))
        return write_bundle(self.store(market), last_bar, **fields)

    def start(
        self,
        *,
        bundles=True,
        dry_run=False,
        first_start=True,
        config=None,
        config_is_wrong=False,
        **bundle_fields,
    ):
        """Starts a daemon. Any earlier one is dropped as in a crash, with nothing flushed.

        With a loaded `config`, it runs by that and follows the file.
        """
        settings = config.settings if config else self.settings
        for market in settings.markets:
            if bundles and not self.store(market).ids():
                self.write_bundle(market, **bundle_fields)
        broker = MT5Broker(self.mt5.for_another_process(), settings.terminal)
        self.worker = Worker(
            settings,
            broker,
            self.clock,
            self._train,
            dry_run=dry_run,
            first_start=first_start,
            signal=self._signal,
            config_file=config and ConfigFile(config),
            config_is_wrong=config_is_wrong,
        )
        return self.run(2)

    def run(self, seconds, step=1):
        for _ in range(max(round(seconds / step), 1)):
            self.worker.step()
            self.clock.sleep(step)
        return self

    def next_bar(self, signal=..., seconds=2):
        """Skips to the next bar's first tick, and runs a little."""
        if signal is not ...:
            self.signal = signal
        times = self.mt5.instruments[self.strategy.market.symbol].bars.time
        return self.skip_to(times[times.searchsorted(self.server_time, side="right")], seconds)

    def skip_to(self, server_time, seconds=2):
        if isinstance(server_time, datetime):
            server_time = to_seconds(server_time)
        self.clock.advance_to(self.mt5.server_clock.to_utc(int(server_time)))
        return self.run(seconds)

    def command(self, action, market=None):
        control.post(self.worker.folder, action, market)
        return self.run(2)

    def why(self, name=None):
        """What `status` would give as the reason for not trading."""
        snapshot = json.loads(self.worker.folder.snapshot.read_bytes())
        return snapshot["trouble"] or snapshot["markets"][name or self.strategy.name]["why"]

    def heard(self, event):
        return [alert.message for alert in self.alerts if alert.event == event]

    def _train(self, market):
        self.trainings.append(FakeTraining(self, market))
        return self.trainings[-1]

    def _signal(self, market, bundle, bars):
        given = self.signal[market.name] if isinstance(self.signal, dict) else self.signal
        return bundle.signal(bars) if given is None else SIGNALS.get(given, given)
