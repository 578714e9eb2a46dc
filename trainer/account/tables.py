"""The arrays that the account's loop reads and writes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import NDArray

from metagate.core.account_limits import Baselines
from metagate.core.bars import Floats, Ints
from metagate.trainer.backtest.fills import BarSeries, OpenTrade
from metagate.trainer.backtest.results import TRADE

Records = NDArray[np.void]


class MarketTerms(NamedTuple):
    """What does not change in a market. Rows count through all the markets' series."""

    first: int  # the first row that trades
    end: int  # the row after its last
    bar_seconds: int
    scale: float
    point: float
    slippage: int
    waits: bool  # its orders are sent some time after the open
    max_signal_age: float
    max_orders_per_hour: int
    contract_size: float
    commission: float  # in price units
    commission_per_lot: float
    first_rate: int
    last_rate: int
    first_pause: int


class MarketProgress(NamedTuple):
    """What changes in a market. It only describes a row of a table, in which all start as 0."""

    bar: int
    step: int  # of the price's path through the bar
    next_time: int  # of its next step, or of the order that waits
    closes_at: int  # its quotes stop then, until the next bar
    price: int  # at which its position would close now, in points
    rate: int  # the row of the exchange rate in force
    pause: int  # the row of the paused minute that is running, or comes next
    active_bar: int  # no bar before this one needs a decision, unless the position changes
    is_due: bool  # a new bar awaits its decision
    barred: int
    wanted: int  # the side of an entry that has not been made yet
    obstacle: int  # what last stood in the way of that entry
    leaving: int  # the reason for an exit that has not been made yet
    volume: float
    margin: float
    swap: float
    commission: float
    floating: float  # with the swap


class AccountProgress(NamedTuple):
    """What changes in the account. It too describes a row."""

    balance: float
    equity: float
    margin: float
    positions: int
    halts: int
    trade_count: int
    halt_count: int


class AccountTables(NamedTuple):
    """Each of the `Records` has a row for each market. The series hold one market after another."""

    terms: Records
    rules: Records
    limits: Records
    costs: Records
    sizings: Records
    bars: BarSeries
    signals: tuple[Floats, Floats]
    opens: Floats
    order_times: Ints  # the first moment in each bar that is not thin
    paused_minutes: Ints  # in which a delayed entry may not be made; `NEVER` ends each market's
    allowed: NDArray[np.bool_]  # by the real-money gate
    rate_times: Ints
    rates: Floats
    firm_days: Ints  # when each begins; empty if no firm's rules apply
    balance: float
    leverage: float
    max_open_positions: int


class Ledger(NamedTuple):
    """What a run writes."""

    markets: Records  # of `MARKET_ROW`
    account: Records  # one row of `ACCOUNT_ROW`
    trades: Records  # of `ACCOUNT_TRADE`
    halts: Ints  # rows of a time and a halt
    skipped: Ints  # the entries not made, by market and `Obstacle`


def row_type(*described: type) -> np.dtype[np.void]:
    fields = (field for each in described for field in get_type_hints(each).items())
    return np.dtype(list(fields), align=True)


def table(rows: Sequence[Any]) -> Records:
    """Compiled code reads a row of this by the same names as the named tuple it was made from."""
    return np.array([tuple(row) for row in rows], row_type(type(rows[0])))


MARKET_ROW = row_type(MarketProgress, OpenTrade)
ACCOUNT_ROW = row_type(AccountProgress, Baselines)
ACCOUNT_TRADE = np.dtype(
    [*TRADE.descr, ("market", int), ("volume", float), ("profit", float), ("exit_time", int)]
)
