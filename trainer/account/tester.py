"""The fast test of an account. Its loop runs the daemon's own rule, sizing and limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagate.core.account_limits import HALT_NAMES, AccountLimits
from metagate.core.bars import Floats, Ints
from metagate.core.costs import whole_points
from metagate.core.firm_days import FirmDays
from metagate.core.money import Valuation
from metagate.core.rule import Rule, in_pause
from metagate.core.settings import Market, Settings
from metagate.core.sizing import Obstacle
from metagate.core.timeframes import DAY, MINUTE
from metagate.trainer.account import tables
from metagate.trainer.account.books import LAST_STEP, NEVER
from metagate.trainer.account.loop import Ending
from metagate.trainer.account.tables import AccountTables, Ledger, MarketTerms, Records, table
from metagate.trainer.backtest.fills import BarSeries
from metagate.trainer.backtest.tester import Tester

# An entry that had to wait is made at the open's price, which stands for half the bar.
_LONGEST_SIGNAL_AGE_BARS = 0.49


class AccountTerms(NamedTuple):
    balance: float
    currency: str
    leverage: int
    netting: bool
    real: bool  # entries need the real-money gate


@dataclass(frozen=True, eq=False)
class MarketTest:
    """One market of an account, with its signals."""

    market: Market
    tester: Tester
    rule: Rule
    signals: tuple[Floats, Floats]  # `p_buy` and `p_gate` at each of the tester's bars
    first: int  # the first bar that trades
    valuation: Valuation
    proven: NDArray[np.bool_]  # for each bar, whether real money could have entered in it

    @property
    def max_signal_age_seconds(self) -> float:
        seconds = self.tester.bars.timeframe.seconds
        chosen = self.market.risk.max_signal_age_seconds or seconds / 4
        return min(chosen, _LONGEST_SIGNAL_AGE_BARS * seconds)

    def order_times(self) -> Ints:
        """The first moment in each bar at which the rule may send an order."""
        thin, times = self.tester.thin_times, self.tester.bars.time
        if thin.orders_wait:
            sent = (thin.next_order_time(self.rule, time, time) for time in times.tolist())
            return np.fromiter(sent, np.int64)
        sent_at, skipped = times.copy(), np.asarray(self.tester.series(self.rule).thin)
        sent_at[skipped] = thin.end(times[skipped])
        return sent_at

    def paused_minutes(self, order_times: Ints) -> Ints:
        """The minutes in which a signal is still fresh, but its entry may not be sent.

        An entry that waits for a free place can meet a thin time, the pause or a blackout.
        """
        fresh = np.arange(int(self.max_signal_age_seconds) // MINUTE + 2)
        minutes = np.sort((order_times[:, None] // MINUTE + fresh).ravel()) * MINUTE
        paused = self.tester.thin_times.at(minutes) | in_pause(self.rule, minutes)  # type: ignore[arg-type]
        if blackouts := self.tester.bars.blackouts:
            paused |= blackouts.touch(minutes, minutes + 1)
        return np.asarray(minutes[paused])


class Halt(NamedTuple):
    time: int
    name: str


class AccountRun(NamedTuple):
    """What the fast tester or a replay did."""

    trades: list[Records]  # for each market, of `ACCOUNT_TRADE`, counting its own bars
    halts: list[Halt]
    skipped: Ints  # the entries not made, by market and `Obstacle`


class AccountTester:
    """Build it once to trade from many dates, or under other limits."""

    def __init__(
        self, tests: Sequence[MarketTest], settings: Settings, terms: AccountTerms
    ) -> None:
        self.tests, self.settings, self.terms = tests, settings, terms
        self.start = min(int(test.tester.bars.time[test.first]) for test in tests)
        self.end = max(int(test.tester.bars.time[-1]) for test in tests)
        self._rows = np.cumsum([0, *(len(test.tester.bars) for test in tests)])
        rates = [test.valuation.rates for test in tests]
        rate_rows = np.cumsum([0, *(len(each.times) for each in rates)])
        order_times = [test.order_times() for test in tests]
        pauses = [
            np.append(test.paused_minutes(own), NEVER)
            for test, own in zip(tests, order_times, strict=True)
        ]
        pause_rows = np.cumsum([0, *map(len, pauses)])
        p_buy, p_gate = zip(*(test.signals for test in tests), strict=True)
        series = zip(*(test.tester.series(test.rule) for test in tests), strict=True)
        self._account = AccountTables(
            terms=table(list(map(_terms, tests, self._rows, rate_rows, pause_rows))),
            rules=table([test.rule for test in tests]),
            limits=table([test.tester.limits for test in tests]),
            costs=table([test.tester.costs for test in tests]),
            sizings=table([test.market.sizing(test.valuation.instrument) for test in tests]),
            bars=BarSeries(*map(np.concatenate, series)),
            signals=(np.concatenate(p_buy, dtype=float), np.concatenate(p_gate, dtype=float)),
            opens=np.concatenate([test.tester.bars.open for test in tests]),
            order_times=np.concatenate(order_times),
            paused_minutes=np.concatenate(pauses),
            allowed=np.concatenate([test.proven for test in tests]) | (not terms.real),
            rate_times=np.concatenate([each.times for each in rates]),
            rates=np.concatenate([each.values for each in rates]),
            firm_days=self._firm_days(),
            balance=float(terms.balance),
            leverage=float(terms.leverage),
            max_open_positions=settings.account.max_open_positions,
        )

    def run(self, limits: AccountLimits | None = None) -> AccountRun:
        """Under the config's limits, unless others are given."""
        ledger, _ = self._trade(self.start, limits or self.settings.account_limits, False)
        (state,) = ledger.account
        made = ledger.trades[: state["trade_count"]]
        markets = made["market"].copy()
        trades = [made.compress(markets == index) for index in range(len(self.tests))]
        for own, first_row in zip(trades, self._rows, strict=False):
            own["entry_bar"] -= first_row
            own["exit_bar"] -= first_row
        halts = ledger.halts[: state["halt_count"]].tolist()
        return AccountRun(trades, [Halt(t, HALT_NAMES[halt]) for t, halt in halts], ledger.skipped)

    def challenge(self, start: int) -> tuple[Ending, int]:
        """How a firm's challenge that began at this time ends, and on which server day."""
        ledger, ending = self._trade(start, self.settings.account_limits, True)
        return Ending(ending), int(ledger.account["day"][0])

    def _trade(self, start: int, limits: AccountLimits, is_challenge: bool) -> tuple[Ledger, int]:
        from metagate.trainer.account.compiled import trade_account  # numba is slow to import

        account, count = self._account, len(self.tests)
        markets = np.zeros(count, tables.MARKET_ROW)
        for market, terms in zip(markets, account.terms, strict=True):
            times = account.bars.time[terms["first"] : terms["end"]]
            later = times.searchsorted(start)
            market["bar"], market["step"] = terms["first"] + later - 1, LAST_STEP
            market["next_time"] = times[later] if later < len(times) else NEVER
            market["rate"], market["pause"] = terms["first_rate"], terms["first_pause"]
        state = np.zeros(1, tables.ACCOUNT_ROW)
        state["balance"] = state["initial_balance"] = account.balance
        ledger = Ledger(
            markets,
            state,
            np.empty(self._rows[-1], tables.ACCOUNT_TRADE),  # a bar has at most one entry
            np.empty((len(HALT_NAMES) * ((self.end - start) // DAY + 32), 2), np.int64),
            np.zeros((count, len(Obstacle)), np.int64),
        )
        return ledger, trade_account(account, limits, ledger, is_challenge)

    def _firm_days(self) -> Ints:
        if not self.settings.funded.applies:
            return np.zeros(0, np.int64)
        days = FirmDays(self.settings)
        numbers = range(days.day_at(self.start), days.day_at(self.end) + 32)
        return np.fromiter(map(days.start, numbers), np.int64)


def _terms(test: MarketTest, first_row: int, first_rate: int, first_pause: int) -> MarketTerms:
    bars, costs, per_lot = test.tester.bars, test.tester.costs, test.valuation.commission_per_lot
    return MarketTerms(
        first=first_row + test.first,
        end=first_row + len(bars),
        bar_seconds=bars.timeframe.seconds,
        scale=10.0**bars.digits,
        point=bars.point,
        slippage=whole_points(costs.slippage, bars.point),
        waits=test.tester.quotes.waits,
        max_signal_age=test.max_signal_age_seconds,
        max_orders_per_hour=test.market.risk.max_orders_per_hour,
        contract_size=test.valuation.instrument.contract_size,
        commission=costs.commission if per_lot is None else 0.0,
        commission_per_lot=per_lot or 0.0,
        first_rate=first_rate,
        last_rate=first_rate + len(test.valuation.rates.times) - 1,
        first_pause=first_pause,
    )
