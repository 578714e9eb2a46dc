"""The daemon's engine on a simulated terminal, where it can be killed at any call or commit."""

import random
from datetime import datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from metagate.core.bundle import Bundle
from metagate.core.costs import Costs
from metagate.core.rule import BUY, FLAT, SELL, Rule
from metagate.core.settings import Settings
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.engine import Engine
from metagate.daemon.runtime import logs
from metagate.daemon.state import commands as control
from metagate.daemon.state.paths import StateFolder
from metagate.simulator.clock import SimulatedClock
from metagate.simulator.markets import generate
from metagate.simulator.terminal import (
    Habits,
    ServerClock,
    SimulatedAccount,
    SimulatedSymbol,
    SimulatedTerminal,
)
from tests.bundles import ALWAYS, manifest
from tests.daemon.rig import SIGNALS
from tests.faults.audit import Audit
from tests.faults.disk import Disk

ACCOUNTS = {"hedging": {}, "netting": {"hedging": False}, "fifo": {"fifo": True}}
FIRST_BAR, _BARS = 330, 520
_START = datetime(2024, 1, 9, 18, 25)  # so that the run crosses server midnight, and pays swap
_COSTS = Costs(commission=6e-5, slippage=1e-5, swap_long=-3e-5, swap_short=1e-5)


class Crash(BaseException):
    """The process dies here: no handler of the daemon's catches this."""


class World:
    """Everything but the faults. All that varies comes from `seed`."""

    def __init__(self, seed, kind):
        self.random = draw = random.Random(seed)
        self.trace = []
        self.at_seam = lambda name: None
        instruments = [self._instrument(symbol) for symbol in ("EURUSD", "GBPUSD")]
        self.clock = SimulatedClock(ServerClock().to_utc(_first_time(instruments)))
        self.account = SimulatedAccount(balance=1e6, **ACCOUNTS[kind])
        self.mt5 = SimulatedTerminal(self.clock, instruments, self.account, habits=self._habits())
        self.mt5.faults.before_call = self._seam
        second = ("EURUSD", "M3") if kind == "hedging" else ("GBPUSD", "M3")
        markets = [
            {"symbol": symbol, "timeframe": timeframe, "volume": draw.choice((0.01, 0.1, 1.0))}
            for symbol, timeframe in (("EURUSD", "M1"), second)
        ]
        risk = {"max_signal_age_seconds": draw.choice((None, 50)), "max_orders_per_hour": 1000}
        self.settings = Settings.model_validate({"markets": markets, "risk": risk})
        self.signals = {market.name: _Signals(draw.random()) for market in self.settings.markets}
        self._rule = Rule(
            stay_gate=0.3,
            reverse=True,
            stop_multiple=draw.choice((1.0, 3.0, 12.0)),
            take_profit_multiple=draw.choice((0.0, 0.0, 1.5)),
        )
        self.audit, self.disk = Audit(self), Disk(self._seam)
        self.engine = self.journal = None
        self._scratch = TemporaryDirectory()
        self._folder = StateFolder(Path(self._scratch.name))
        self.power_was_cut = False
        logs.configure(on_alert=self._hear)

    def close(self):
        self.disk.close()
        self._scratch.cleanup()

    def note(self, event):
        self.trace.append((self.clock.monotonic(), event))

    def step(self):
        """One turn of the daemon's loop, starting it first if it is dead."""
        self.audit.begin_step()
        self._as_daemon(lambda: self.engine.step())
        self.audit.look()

    def command(self, action):
        def obey():
            control.obey(self._folder, self.journal, self.engine.strategies)

        control.post(self._folder, action, None)
        self.note(action)
        self._as_daemon(obey)

    def _as_daemon(self, work):
        try:
            if not self.engine:
                self._start()
            work()
        except Crash:
            self.engine = None

    def _start(self):
        self.journal = self.disk.open_journal(after_power_cut=self.power_was_cut)
        self.power_was_cut = False
        package = self.mt5.for_another_process()
        send = package.order_send

        def watched_send(request):
            self._seam("before send")
            self.audit.sending(request)
            reply = send(request)
            self.note((request, reply and reply[:2]))
            self._seam("after send")
            return reply

        package.order_send = watched_send
        broker = MT5Broker(package, self.settings.terminal)
        self.engine = Engine(
            self.settings, broker, self.journal, self.clock, first_start=False, signal=self._signal
        )
        for strategy in self.engine.strategies.values():
            strategy.deploy(_bundle(self._rule))

    def _signal(self, market, _bundle, bars):
        return SIGNALS[self.signals[market.name][int(bars.time[-1])]]

    def _seam(self, name):
        if name != "order_send":  # `watched_send` has been here already
            self.at_seam(name)

    def _hear(self, alert):
        self.note(alert.message)
        if alert.message.startswith("It failed with"):
            self.audit.fail(f"the daemon raised: {alert.message}")

    def _instrument(self, symbol):
        draw = self.random
        seed = draw.getrandbits(32)
        bars = generate(
            _BARS, seed=seed, symbol=symbol, timeframe="M1", start=_START, spread_points=2
        )
        if draw.random() < 0.2:  # the market closes for a while
            closes = bars.time[FIRST_BAR + draw.randrange(2, 12)]
            bars = bars[(bars.time < closes) | (bars.time >= closes + 180)]
        return SimulatedSymbol(
            bars,
            _COSTS,
            filling_mode=draw.choice((1, 2, 3)),
            trade_exemode=draw.choice((1, 2, 2, 3)),
            trade_stops_level=draw.choice((0, 0, 20)),
            trade_tick_size=draw.choice((1e-5, 1e-5, 5e-5)),
        )

    def _habits(self):
        habits = Habits(comment_length=self.random.choice((0, 31)))
        for name in habits.__slots__:
            if isinstance(usual := getattr(habits, name), bool) and self.random.random() < 0.3:
                setattr(habits, name, not usual)
        return habits


class _Signals:
    """The side that the models favour after each closed bar, by that bar's time."""

    def __init__(self, seed):
        draw = random.Random(seed)
        self._sides = draw.choices((BUY, SELL, FLAT), (2, 2, 1), k=97)
        self.forced = {}  # from each of these times on

    def __getitem__(self, bar_time):
        forced = [side for since, side in self.forced.items() if since <= bar_time]
        return forced[-1] if forced else self._sides[bar_time // 60 % 97]


def _first_time(instruments):
    return int(instruments[0].bars.time[FIRST_BAR]) - 5


@cache
def _bundle(rule):
    return Bundle(manifest(_START, id="scripted", rule=rule), ALWAYS, ALWAYS)
