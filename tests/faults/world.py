"""The daemon on a simulated terminal, where it can be killed at any call or commit."""

import random
from datetime import datetime
from functools import cache

from metagate.core.bundle import Bundle
from metagate.core.costs import Costs
from metagate.core.rule import BUY, FLAT, SELL, Rule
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
from tests.faults.host import Host
from tests.faults.promises import Promises

VOLUMES = (0.01, 0.1, 1.0)
ACCOUNTS = {"hedging": {}, "netting": {"hedging": False}, "fifo": {"fifo": True}}
FIRST_BAR, _BARS = 330, 520
_TOO_WEAK = (0.9, 0.2)  # to enter or to stay in, but enough for a practice trade
_START = datetime(2024, 1, 9, 18, 25)  # so that the run crosses server midnight, and pays swap
_COSTS = Costs(commission=6e-5, slippage=1e-5, swap_long=-3e-5, swap_short=1e-5)


class World:
    """Everything but the faults. All that varies comes from `seed`."""

    def __init__(self, seed, kind, *, plain=False):
        """A `plain` world is for a scripted test: only its prices are drawn."""
        self.random = draw = (_Usual if plain else random.Random)(seed)
        self.trace = []
        self.at_seam = lambda name: None
        instruments = [self._instrument(symbol) for symbol in ("EURUSD", "GBPUSD")]
        self.clock = SimulatedClock(ServerClock().to_utc(_first_time(instruments)))
        self.account = SimulatedAccount(balance=1e6, **ACCOUNTS[kind])
        self.mt5 = SimulatedTerminal(self.clock, instruments, self.account, habits=self._habits())
        self.mt5.faults.before_call = self._terminal_seam
        second = ("EURUSD", "M3") if kind == "hedging" else ("GBPUSD", "M3")
        self.volumes = {market: draw.choice(VOLUMES) for market in (("EURUSD", "M1"), second)}
        self.options = {
            "risk.max_orders_per_hour": 1000,
            "risk.max_signal_age_seconds": draw.choice((None, 50)),
            "practice_trades": draw.choice(("false", "false", "true")),
            "terminal.login": draw.choice((None, None, self.account.login)),
        }
        # These limits are a few points on one lot, so that some seeds reach them.
        self.loss_limits = {
            "account.max_daily_loss_percent": draw.choice((None, None, None, 0.003)),
            "account.max_drawdown_percent": draw.choice((None, None, None, 0.005)),
        }
        rule = Rule(
            stay_gate=0.3,
            reverse=True,
            stop_multiple=draw.choice((12.0, 3.0, 1.0)),
            take_profit_multiple=draw.choice((0.0, 0.0, 1.5)),
            trailing_multiple=draw.choice((0.0, 0.0, 0.0, 2.0)),
            break_even_multiple=draw.choice((0.0, 0.0, 0.0, 0.5)),
        )
        self.bundle = _bundle(rule)
        self.host = Host(self, self.config_text())
        self.settings = self.host.config.settings  # as they were at first
        self.signals = {market.name: _Signals(draw.random()) for market in self.settings.markets}
        self.audit = Audit(self)
        self.promises = Promises(self)
        self.removed = set()  # markets that the saved config lacks
        self._commanding = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.host.close()

    @property
    def may_clear_halts(self):
        return self._commanding or self.host.has_commands_waiting

    def config_text(self, markets=2):
        options = self.options | self.loss_limits
        lines = [f"{key} = {value}" for key, value in options.items() if value]
        for (symbol, timeframe), volume in list(self.volumes.items())[:markets]:
            lines += ["[[markets]]", f'symbol = "{symbol}"', f'timeframe = "{timeframe}"']
            lines += [f"volume = {volume}"]
        return "\n".join(lines)

    def note(self, event):
        self.trace.append((self.clock.monotonic(), event))

    def step(self):
        self.audit.begin_step()
        self.host.step()
        self.audit.look()
        if self.host.worker:
            self.promises.after_step()

    def command(self, action, market=None, **options):
        """Runs the user's command as the command line would, whether or not the daemon is up."""
        self.note(f"metagate {action} {market or ''} {options or ''}")
        every = [each.name for each in self.settings.markets if market in (None, each.name)]
        running = self.host.worker.engine.strategies if self.host.worker else every
        named = [name for name in every if name in running and name not in self.removed]
        self.promises.command_begins(action, every, **options)
        self.audit.begin_step()
        self._commanding = True
        succeeded = self.host.command(action, market, **options) is not None
        self._commanding = False
        if succeeded:
            self.promises.command_succeeded(action, named)
        return succeeded

    def attach(self):
        """The MetaTrader5 package of one more process."""
        package = self.mt5.for_another_process()
        send = package.order_send

        def watched_send(request):
            self.seam("before send")
            self.audit.sending(request, by_command=not self.host.in_daemon)
            if request.get("sl") and "position" not in request:
                self.promises.entering(self.audit.markets[request["magic"]])
            reply = send(request)
            self.note((request, reply and reply[:2]))
            self.seam("after send")
            return reply

        package.order_send = watched_send
        return package

    def signal(self, market, _bundle, bars):
        bar_time = int(bars.time[-1]) - self.audit.restamped_seconds
        self.promises.decided(market, bar_time)
        side = self.signals[market.name][bar_time]
        return SIGNALS[side] if side else _TOO_WEAK

    def seam(self, name):
        self.at_seam(name)

    def hear(self, alert):
        self.note(alert.message.replace(str(self.host.config_path.parent), ""))
        if alert.message.startswith("It failed with"):
            self.audit.fail(f"the daemon raised: {alert.message}")
        if self.host.in_daemon:
            self.promises.hear(alert)

    def _terminal_seam(self, name):
        if name != "order_send":  # `watched_send` has been here already
            self.at_seam(name)

    def _instrument(self, name):
        draw = self.random
        seed = draw.getrandbits(32)
        bars = generate(
            _BARS, seed=seed, symbol=name, timeframe="M1", start=_START, spread_points=2
        )
        if draw.random() < 0.2:  # the market closes for a while
            closes = bars.time[FIRST_BAR + draw.randrange(2, 12)]
            bars = bars[(bars.time < closes) | (bars.time >= closes + 180)]
        symbol = SimulatedSymbol(
            bars,
            _COSTS._replace(triple_swap_day=draw.choice((2, 3, 7))),
            filling_mode=draw.choice((1, 2, 3)),
            trade_exemode=draw.choice((2, 2, 1, 3)),
            trade_stops_level=draw.choice((0, 0, 20)),
            trade_tick_size=draw.choice((1e-5, 1e-5, 5e-5)),
            swap_mode=draw.choice((1, 2, 3, 9)),
        )
        if draw.random() < 0.3:
            symbol.bad_data.symbol_info["trade_tick_value"] = draw.choice((0.0, 0.1))
        return symbol

    def _habits(self):
        draw = self.random
        habits = Habits(
            comment_length=draw.choice((0, 31)),
            done_retcode=draw.choice((10009, 10009, 0)),
            commission_booked=draw.choice(("with the deal", "with the deal", "daily", "monthly")),
            stray_bars=draw.choice((0, 1)),
        )
        for name in habits.__slots__:
            if isinstance(usual := getattr(habits, name), bool) and draw.random() < 0.3:
                setattr(habits, name, not usual)
        return habits


class _Usual(random.Random):
    """Takes the first of any choice, and lets no chance event happen."""

    def choice(self, options):
        return options[0]

    def random(self):
        return 0.99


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
    return Bundle(manifest(_START, id="scripted", rule=rule, practice_gate=0.1), ALWAYS, ALWAYS)
