"""The broker's side of the account test: prices, stops, swap, margin and money.

Plain Python that numba compiles. `market` and `state` are rows of `Ledger.markets` and
`Ledger.account`, and `terms` is a row of `AccountTables.terms`.
"""

import math
from typing import Any

from metagate.core.costs import swap
from metagate.core.quotes import STEP_TENTHS, WAITING_TENTHS
from metagate.core.rule import BUY, FLAT, Reason
from metagate.trainer.account.tables import AccountTables, Ledger
from metagate.trainer.backtest.fills import (
    OpenTrade,
    book,
    closing_points,
    exit_at_open,
    exit_within,
)

LAST_STEP, NEVER = 3, 2**62


def step_time(opened: int, span: int, step: int, waits: bool) -> int:
    """When the price makes a step, in a bar whose quotes flow for `span` seconds."""
    if waits:
        return opened + math.ceil(span * WAITING_TENTHS[step] / 10)
    return opened + span * STEP_TENTHS[step] // 10


def take_step(account: AccountTables, terms: Any, market: Any, now: int) -> bool:
    """Move a market on to its next moment. False if that is only the time for a waiting order."""
    time, bar = account.bars.time, market.bar
    if market.step == LAST_STEP:
        market.bar, market.step = bar + 1, 0
        following = time[bar + 2] if bar + 2 < terms.end else NEVER
        market.closes_at = min(now + terms.bar_seconds, following)
        market.next_time = step_time(now, market.closes_at - now, 1, terms.waits)
        if terms.waits and now < account.order_times[bar + 1] < market.next_time:
            market.next_time = account.order_times[bar + 1]
        return True
    opened = time[bar]
    span = market.closes_at - opened
    moves = not terms.waits or now >= step_time(opened, span, 1, True)
    market.step += moves
    if market.step < LAST_STEP:
        market.next_time = step_time(opened, span, market.step + 1, terms.waits)
    else:
        market.next_time = time[bar + 1] if bar + 1 < terms.end else NEVER
    return moves


def follow_price(account: AccountTables, terms: Any, costs: Any, market: Any, now: int) -> int:
    """Take a position to the step just made. Returns what closes it there, or 0."""
    bars, bar, side, held = account.bars, market.bar, market.side, open_trade(market)
    if market.step == 0:
        nights = swap(costs, side, bars.time[bar - 1], now)
        if nights:
            market.swap += nights * market.volume * lot_value(account, terms, market, now)
        hit, market.price = exit_at_open(held, bars, bar, terms.scale)
        return hit
    spread = bars.spread_within[bar]
    if market.step == LAST_STEP:
        market.price = closing_points(bars.close[bar], side, spread, terms.scale)
        return 0
    # The first extreme is the one that lies away from the close.
    at_low = (bars.close[bar] >= account.opens[bar]) == (market.step == 1)
    hit, level = exit_within(held, bars, bar, terms.scale)
    if hit and (hit == Reason.STOP.value) == (at_low == (side == BUY)):
        market.price = level
        return hit
    extreme = bars.low[bar] if at_low else bars.high[bar]
    market.price = closing_points(extreme, side, spread, terms.scale)
    return 0


def open_trade(market: Any) -> OpenTrade:
    return OpenTrade(market.side, market.entry_bar, market.entry, market.stop, market.take_profit)


def lot_value(account: AccountTables, terms: Any, market: Any, now: int) -> float:
    """The money that one lot makes now when the price moves by 1."""
    while market.rate < terms.last_rate and account.rate_times[market.rate + 1] <= now:
        market.rate += 1
    value: float = terms.contract_size * account.rates[market.rate]
    return value


def floating_at(price: int, terms: Any, market: Any, value_of_lot: float) -> float:
    gain = market.side * (price - market.entry) * terms.point
    floating: float = gain * market.volume * value_of_lot + market.swap
    return floating


def revalue(account: AccountTables, terms: Any, market: Any, now: int) -> None:
    value = lot_value(account, terms, market, now)
    market.floating = floating_at(market.price, terms, market, value)


def open_position(
    account: AccountTables, ledger: Ledger, index: int, held: OpenTrade, lots: float, now: int
) -> None:
    terms, market, state = account.terms[index], ledger.markets[index], ledger.account[0]
    value = lots * lot_value(account, terms, market, now)
    market.side, market.entry_bar, market.entry, market.stop, market.take_profit = held
    market.volume, market.swap, market.leaving, market.active_bar = lots, 0.0, 0, 0
    market.commission = terms.commission * value + terms.commission_per_lot * lots
    market.margin = held.entry * terms.point * value / account.leverage
    market.price = exit_at_open(held, account.bars, market.bar, terms.scale)[1]
    revalue(account, terms, market, now)
    state.balance -= market.commission
    state.equity += market.floating - market.commission
    state.margin += market.margin
    state.positions += 1


def close_position(
    account: AccountTables, ledger: Ledger, index: int, reason: int, now: int
) -> None:
    """At the market's `price`."""
    terms, market, state = account.terms[index], ledger.markets[index], ledger.account[0]
    before = market.floating
    revalue(account, terms, market, now)
    trade, costs = ledger.trades[state.trade_count], account.costs[index]
    book(
        trade,
        open_trade(market),
        market.price,
        market.bar,
        reason,
        costs,
        account.bars.time,
        terms.scale,
    )
    trade["market"], trade["volume"], trade["exit_time"] = index, market.volume, now
    trade["profit"] = market.floating - market.commission
    state.trade_count += 1
    state.balance += market.floating
    state.equity += market.floating - before
    state.positions -= 1
    state.margin = state.margin - market.margin if state.positions else 0.0
    market.side, market.leaving, market.active_bar = FLAT, 0, 0


def worst_position(ledger: Ledger, now: int) -> int:
    """The market whose position a stop-out closes, or -1 if none can be closed now."""
    worst, markets = -1, ledger.markets
    for index in range(len(markets)):
        can_close = markets[index].side != FLAT and now < markets[index].closes_at
        if can_close and (worst < 0 or markets[index].floating < markets[worst].floating):
            worst = index
    return worst
