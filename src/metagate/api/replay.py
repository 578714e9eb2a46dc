"""The real daemon's engine on the simulated terminal, as fast as it can go."""

from collections.abc import Callable
from contextlib import closing
from copy import copy

import numpy as np

from metagate.core.bars import Bars
from metagate.core.bundle import Bundle
from metagate.core.errors import MetagateError
from metagate.core.rule import Reason
from metagate.core.settings import AccountSettings, BarSettings, Market, Settings
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.engine import Engine
from metagate.daemon.runtime import logs
from metagate.daemon.state import commands
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Position
from metagate.daemon.state.trades import trade_on_bars
from metagate.simulator.clock import ServerClock, SimulatedClock
from metagate.simulator.symbol import BadData
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol, SimulatedTerminal
from metagate.trainer.backtest.bundle_test import BundleTest
from metagate.trainer.backtest.results import TRADE, Result, Trades

_UNLIMITED = 10**15


def replay_test(
    test: BundleTest,
    progress: Callable[[float], None] | None = None,
    related_late_seconds: float = 0,
) -> Result:
    bars = test.tester.bars
    bundle, related = simulated_related(test.bundle, bars, related_late_seconds)
    times, seconds = bars.time.tolist(), bars.timeframe.seconds
    settings = _without_account_limits(test.market)
    (market,) = settings.markets
    clock = SimulatedClock(times[test.first - 1])
    mt5 = SimulatedTerminal(
        clock,
        [
            SimulatedSymbol(bars, test.tester.costs, market.symbol, quotes=test.tester.quotes),
            *related,
        ],
        SimulatedAccount(balance=_UNLIMITED, currency_digits=8),
        server_clock=ServerClock.fixed(),
    )
    logs.configure()
    with closing(Journal()) as journal:
        engine = Engine(
            settings, MT5Broker(mt5, settings.terminal), journal, clock, never_down=True
        )

        def step_at(time: float) -> None:
            clock.advance_to(time)
            engine.step()
            if trouble := engine.failure(market.name) or engine.connection.failure:
                raise MetagateError(f"The replay failed. {trouble}")

        step_at(clock.time())  # a quote counts as fresh once it is seen to change
        strategy = engine.strategies[market.name]
        strategy.deploy(bundle)
        strategy.calendar.blackouts = bars.blackouts
        for bar in range(test.first, len(times)):
            step_at(times[bar])
            while strategy.related.is_waiting:
                step_at(clock.time() + 1)
            if test.tester.quotes.waits:
                sent = strategy.next_order_time(times[bar])
                if times[bar] < sent < times[bar] + seconds:
                    step_at(sent)
            if progress and not bar % 1024:
                progress(bar / len(times))
        commands.apply(journal, "flatten", [market.name])
        step_at(times[-1] + seconds - 1)
        trades = _as_trades(journal.trades(), bars)
    return test.tester.result(trades, test.first, len(bars))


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


def _without_account_limits(market: Market) -> Settings:
    """What the tester cannot know is off: account limits, order caps and expiry."""
    off = dict.fromkeys(("max_volume", "max_orders_per_hour", "max_bundle_age_days"), _UNLIMITED)
    risk = market.risk.model_copy(update=off | {"blackouts": None})  # they come with the bars
    market = Market(symbol="REPLAY", timeframe=market.timeframe, volume=1.0, risk=risk)
    account = AccountSettings(max_daily_loss_percent=100, max_drawdown_percent=100)
    # The tester's bars have been adjusted for splits already, if that was wanted.
    return Settings(
        markets=[market], account=account, bars=BarSettings(splits="keep"), practice_trades=False
    )


def _as_trades(positions: list[Position], bars: Bars) -> Trades:
    rows = []
    for position in positions:
        *fills, exit_reason, net = trade_on_bars(position, bars)
        reason = Reason.END if exit_reason == "flatten" else Reason[exit_reason.upper()]
        rows.append((*fills, reason, net))
    return np.array(rows, TRADE)
