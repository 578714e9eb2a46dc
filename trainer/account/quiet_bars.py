"""Passes over the rest of a bar in which no order is due and no level or limit can be reached.

That is true of most bars, and it saves valuing every position at three more prices. Plain Python
that numba compiles.
"""

import math
from typing import NamedTuple

from metagate.core.rule import FLAT
from metagate.trainer.account import books
from metagate.trainer.account.books import LAST_STEP, NEVER
from metagate.trainer.account.tables import AccountTables, Ledger
from metagate.trainer.backtest.fills import closing_points, exit_within


class EquityRange(NamedTuple):
    """Until the next bar of any market opens, only equity can change, and only within a range."""

    until: int
    lowest: float
    highest: float


_UNKNOWN = EquityRange(NEVER, -math.inf, math.inf)


def equity_range(account: AccountTables, ledger: Ledger, now: int) -> EquityRange:
    """Each open position is valued at the low and the high of the bar that has just opened.

    The range is unknown if an order waits, a stop or take-profit is hit, a longer bar goes on
    past that time, or an exchange rate changes before it.
    """
    bars, next_open, last_close, next_rate = account.bars, NEVER, now, NEVER
    lowest = highest = 0.0
    for index in range(len(ledger.markets)):
        market, terms = ledger.markets[index], account.terms[index]
        bar, side, is_moving = market.bar, market.side, market.step != LAST_STEP
        if market.wanted != FLAT or market.leaving:
            return _UNKNOWN
        if is_moving and (market.step or terms.waits or bar + 1 == terms.end):
            return _UNKNOWN
        next_open = min(next_open, bars.time[bar + 1] if is_moving else market.next_time)
        last_close = max(last_close, market.closes_at if is_moving else now)
        if side == FLAT:
            continue
        if market.rate < terms.last_rate:
            next_rate = min(next_rate, account.rate_times[market.rate + 1])
        low = high = market.price
        if is_moving:
            if exit_within(books.open_trade(market), bars, bar, terms.scale)[0]:
                return _UNKNOWN
            spread = bars.spread_within[bar]
            low = min(low, closing_points(bars.low[bar], side, spread, terms.scale))
            high = max(high, closing_points(bars.high[bar], side, spread, terms.scale))
        value = terms.contract_size * account.rates[market.rate]
        at_low = books.floating_at(low, terms, market, value)
        at_high = books.floating_at(high, terms, market, value)
        lowest, highest = lowest + min(at_low, at_high), highest + max(at_low, at_high)
    if not last_close <= next_open <= next_rate:
        return _UNKNOWN
    balance = ledger.account[0].balance
    return EquityRange(next_open, balance + lowest, balance + highest)


def finish_bars(account: AccountTables, ledger: Ledger) -> None:
    """Take each market straight to the close of its bar."""
    bars = account.bars
    for index in range(len(ledger.markets)):
        market, scale = ledger.markets[index], account.terms[index].scale
        if market.step != LAST_STEP:
            bar = market.bar
            market.step, market.next_time = LAST_STEP, bars.time[bar + 1]
            market.price = closing_points(
                bars.close[bar], market.side, bars.spread_within[bar], scale
            )
