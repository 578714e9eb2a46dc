"""The real daemon's engine on the simulated terminal, as fast as it can go."""

from collections.abc import Callable
from contextlib import closing

import numpy as np

from metagate.api.replay_engine import UNLIMITED, Replay, exit_reason, simulated_related
from metagate.core.bars import Bars
from metagate.core.settings import AccountSettings, Market, Settings
from metagate.daemon.state import commands
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Position
from metagate.daemon.state.trades import trade_on_bars
from metagate.simulator.clock import ServerClock, SimulatedClock
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol, SimulatedTerminal
from metagate.trainer.backtest.bundle_test import BundleTest
from metagate.trainer.backtest.results import TRADE, Result, Trades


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
        SimulatedAccount(balance=UNLIMITED, currency_digits=8),
        server_clock=ServerClock.fixed(),
    )
    with closing(Journal()) as journal:
        replay = Replay(settings, mt5, journal)
        step_at, strategy = replay.step_at, replay.engine.strategies[market.name]
        step_at(clock.time())  # a quote counts as fresh once it is seen to change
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


def _without_account_limits(market: Market) -> Settings:
    """What the tester cannot know is off: account limits, order caps and expiry."""
    off = dict.fromkeys(("max_volume", "max_orders_per_hour", "max_bundle_age_days"), UNLIMITED)
    risk = market.risk.model_copy(update=off | {"blackouts": None})  # they come with the bars
    market = Market(symbol="REPLAY", timeframe=market.timeframe, volume=1.0, risk=risk)
    account = AccountSettings(max_daily_loss_percent=100, max_drawdown_percent=100)
    return Settings(markets=[market], account=account)


def _as_trades(positions: list[Position], bars: Bars) -> Trades:
    rows = []
    for position in positions:
        *fills, _, net = trade_on_bars(position, bars)
        rows.append((*fills, exit_reason(position), net))
    return np.array(rows, TRADE)
