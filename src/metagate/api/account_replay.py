"""The real daemon's engine trading several markets on one simulated account."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from copy import copy
from functools import lru_cache, partial
from itertools import count

import numpy as np

from metagate.api.replay_engine import UNLIMITED, Replay, exit_reason, simulated_related
from metagate.core.account_limits import HALT_NAMES
from metagate.core.bars import Ints
from metagate.core.bundle import Bundle
from metagate.core.quotes import STEP_TENTHS, WAITING_TENTHS
from metagate.core.registry import TrainingRecord
from metagate.core.settings import BarSettings, Market, Settings
from metagate.core.zones import TYPICAL_SERVER_ZONE
from metagate.daemon.state import commands
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Position
from metagate.daemon.state.trades import trade_on_bars
from metagate.simulator.clock import ServerClock, SimulatedClock
from metagate.simulator.terminal import Habits, SimulatedAccount, SimulatedSymbol, SimulatedTerminal
from metagate.trainer.account.loop import STOP_OUT_PERCENT
from metagate.trainer.account.tables import ACCOUNT_TRADE, Records
from metagate.trainer.account.tester import AccountRun, AccountTester, Halt, MarketTest
from metagate.trainer.backtest.fills import OpenTrade, book


def replay_run(
    tester: AccountTester,
    bundles: Sequence[Bundle],
    progress: Callable[[float], None] | None = None,
) -> AccountRun:
    """The daemon does not count the entries that it skips, so the fast tester supplies those."""
    tests, steps = tester.tests, [_steps(test) for test in tester.tests]
    warm_ups = [test.tester.bars.time[test.first - 1] for test in tests]
    times = np.unique(np.concatenate([warm_ups, *(own.ravel() for own in steps)])).tolist()
    order_times = set(np.concatenate([warm_ups, *(own[-1] for own in steps)]))
    order_times |= set(np.concatenate([own[:, :2].ravel() for own in steps]).tolist())
    read = [simulated_related(b, t.tester.bars) for b, t in zip(bundles, tests, strict=True)]
    bundles = [_without_expectation(bundle) for bundle, _ in read]
    related = [symbol for _, symbols in read for symbol in symbols]
    terminal, halts = _terminal(tester, related, times[0]), list[Halt]()
    with closing(Journal()) as journal:
        replay = Replay(_settings(tester), terminal, journal)
        strategies = replay.engine.strategies
        agenda: dict[int, list[Callable[[], None]]] = defaultdict(list)
        for test, bundle, own in zip(tests, bundles, steps, strict=True):
            name, proven = test.market.name, test.proven[test.first :]
            strategies[name].calendar.blackouts = test.tester.bars.blackouts
            for bar in np.flatnonzero(np.r_[True, proven[1:] != proven[:-1]]):
                deploy = partial(strategies[name].deploy, bundle, _training(bundle, proven[bar]))
                agenda[own[bar, 0]].append(deploy)
            agenda[own[-1, -1]].append(partial(commands.apply, journal, "flatten", [name]))

        for number, (time, following) in enumerate(zip(times, [*times[1:], math.inf], strict=True)):
            # While the account is flat, nothing happens within a bar.
            is_waiting = any(s.decision and s.decision.to_enter for s in strategies.values())
            if not (time in order_times or terminal.books.positions or is_waiting):
                continue
            for action in agenda.pop(time, ()):
                action()
            for second in count(time):
                sent, before = len(terminal.sent), journal.account.halts
                replay.step_at(second)
                begun = journal.account.halts & ~before
                halts += [Halt(second, name) for bit, name in HALT_NAMES.items() if begun & bit]
                looks_again = second == time and len(terminal.sent) > sent
                looks_again |= any(each.related.is_waiting for each in strategies.values())
                if not looks_again or second + 1 >= following:
                    break
            if progress and not number % 1024:
                progress(number / len(times))
        positions = journal.trades()
    trades = [_as_trades([p for p in positions if p.market == t.market.name], t) for t in tests]
    return AccountRun(trades, halts, tester.run().skipped)


def _steps(test: MarketTest) -> Ints:
    """A row for each bar that trades: its open, when its order is sent, and its other steps."""
    bars, waits = test.tester.bars, test.tester.quotes.waits
    opens = bars.time[test.first :]
    spans = np.minimum(np.diff(opens, append=UNLIMITED), bars.timeframe.seconds)
    tenths = (WAITING_TENTHS if waits else STEP_TENTHS)[1:]
    later = opens[:, None] + np.ceil(np.outer(spans, tenths) / 10).astype(np.int64)
    sent = test.order_times()[test.first :] if waits else opens
    return np.column_stack([opens, np.where(sent < later[:, 0], sent, opens), later])


def _terminal(
    tester: AccountTester, related: list[SimulatedSymbol], start: int
) -> SimulatedTerminal:
    """Each market has a symbol and a profit currency of its own, both under the market's name."""
    terms, symbols = tester.terms, list(related)
    rates = {test.market.name: test.valuation.rates for test in tester.tests}
    for test in tester.tests:
        instrument, per_lot = test.valuation.instrument, test.valuation.commission_per_lot
        costs = test.tester.costs if per_lot is None else test.tester.costs._replace(commission=0.0)
        symbol = SimulatedSymbol(
            test.tester.bars,
            costs,
            test.market.name,
            trade_contract_size=instrument.contract_size,
            currency_profit=test.market.name,
            commission_per_lot=per_lot or 0.0,
            volume_min=instrument.volume_min,
            volume_max=min(instrument.volume_max, UNLIMITED),
            volume_step=instrument.volume_step,
            quotes=test.tester.quotes,
        )
        symbols.append(symbol)
    account = SimulatedAccount(
        balance=terms.balance,
        currency=terms.currency,
        currency_digits=8,
        hedging=not terms.netting,
        demo=not terms.real,
        leverage=terms.leverage,
        stop_out_percent=STOP_OUT_PERCENT,
    )

    @lru_cache(2 * len(rates))  # each look at the account values every position
    def exchange_rate(market: str, _currency: str, time: float) -> float:
        times, values = rates[market]
        return float(values[max(int(times.searchsorted(int(time), side="right")) - 1, 0)])

    return SimulatedTerminal(
        SimulatedClock(start),
        symbols,
        account,
        server_clock=ServerClock.fixed(),
        habits=Habits(commission_on_both_deals=False),
        exchange_rate=exchange_rate,
    )


def _settings(tester: AccountTester) -> Settings:
    settings, markets = tester.settings, []
    for test in tester.tests:
        market = test.market
        # A test of one bundle has no retraining, and the blackouts come with the bars.
        off = {"max_bundle_age_days": UNLIMITED, "blackouts": None}
        risk = market.risk.model_copy(
            update=off | {"max_signal_age_seconds": test.max_signal_age_seconds}
        )
        size = market.model_dump(include={"name", "timeframe", "volume", "risk_percent"})
        markets.append(Market(symbol=market.name, risk=risk, **size))
    return Settings(
        allow_real_money=True,
        markets=markets,
        account=settings.account,
        funded=settings.funded.model_copy(update={"initial_balance": tester.terms.balance}),
        # The simulated server keeps UTC, so its measured offset says nothing about these bars.
        bars=BarSettings(server_zone=settings.bars.server_zone or TYPICAL_SERVER_ZONE),
    )


def _without_expectation(bundle: Bundle) -> Bundle:
    """The pause for underperforming lasts until a person ends it, so no test has it."""
    bundle, verdict = copy(bundle), bundle.manifest.verdict.model_copy(update={"expected": None})
    bundle.manifest = bundle.manifest.model_copy(update={"verdict": verdict})
    return bundle


def _training(bundle: Bundle, proven: bool) -> TrainingRecord:
    """The market's newest training, as far as the real-money gate asks."""
    return TrainingRecord(
        id=bundle.manifest.id,
        last_bar=bundle.manifest.last_bar,
        outcome="proven" if proven else "unproven",
        variant="",
        bundle_format=bundle.manifest.format,
    )


def _as_trades(positions: list[Position], test: MarketTest) -> Records:
    """The daemon works out `net` from money at the entry's rate, so it is taken from the prices."""
    bars, trades = test.tester.bars, np.zeros(len(positions), ACCOUNT_TRADE)
    scale = 10.0**bars.digits
    for trade, position in zip(trades, positions, strict=True):
        fills = trade_on_bars(position, bars)
        held = OpenTrade(fills.side, fills.entry_bar, round(fills.entry_price * scale), 0, 0)
        price, reason = round(fills.exit_price * scale), exit_reason(position)
        book(trade, held, price, fills.exit_bar, reason, test.tester.costs, bars.time, scale)
        trade["volume"], trade["profit"] = position.volume, position.profit
    return trades
