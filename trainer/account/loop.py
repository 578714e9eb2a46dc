"""The daemon's side of the account test: it decides, sizes and halts as `Engine._trade` does.

Plain Python that numba compiles. Time moves from one step of any market's price to the next.
"""

import math
from enum import IntEnum
from typing import Any

from metagate.core import account_limits as limit
from metagate.core.account_limits import AccountLimits
from metagate.core.rule import FLAT, Reason
from metagate.core.sizing import Obstacle, entry_lots, money_obstacle, size_obstacle
from metagate.core.timeframes import DAY, HOUR, MINUTE
from metagate.trainer.account import books, quiet_bars
from metagate.trainer.account.books import NEVER
from metagate.trainer.account.tables import AccountTables, Ledger
from metagate.trainer.backtest.fills import decide_at_open, enter, next_active_bar

STOP_OUT_PERCENT = 50.0  # of the margin


class Ending(IntEnum):
    """How a firm's challenge ended."""

    UNFINISHED = 0  # the bars ran out
    PASSED = 1
    HALTED = 2  # for good, by one of our limits, before the firm's was reached
    FAILED = 3  # the firm's limit was reached


def trade_account(
    account: AccountTables, limits: AccountLimits, ledger: Ledger, is_challenge: bool
) -> int:
    """Trade on from the ledger's bars. A challenge stops as soon as it has an `Ending`."""
    markets, state = ledger.markets, ledger.account[0]
    now, seen_value, firm_day = NEVER, account.balance, 0
    for index in range(len(markets)):
        now = min(now, markets[index].next_time)
    while now < NEVER:
        following, is_busy = _move_prices(account, ledger, now)
        while firm_day < len(account.firm_days) and account.firm_days[firm_day] <= now:
            firm_day += 1
        # After an order the daemon looks again a second later, when a place may have come free.
        for time in range(now, min(now + 2, following)):
            _judge(limits, ledger, time, firm_day, seen_value)
            seen_value = max(state.equity, state.balance)
            if is_challenge and _ending(limits, state) != Ending.UNFINISHED:
                return _ending(limits, state).value
            if not (is_busy or state.halts) or not _route(account, limits, ledger, time):
                break
        ahead = quiet_bars.equity_range(account, ledger, now)
        if _changes_no_limit(ahead, account, limits, state, firm_day):
            quiet_bars.finish_bars(account, ledger)
            following = ahead.until
        now = following
    return Ending.UNFINISHED.value


def _move_prices(account: AccountTables, ledger: Ledger, now: int) -> tuple[int, bool]:
    """Returns the time of the next step, and whether any market wants an order."""
    markets, state = ledger.markets, ledger.account[0]
    following, floating, is_busy = NEVER, 0.0, False
    for index in range(len(markets)):
        market, terms = markets[index], account.terms[index]
        if market.next_time == now and books.take_step(account, terms, market, now):
            if market.side != FLAT:
                costs = account.costs[index]
                hit = books.follow_price(account, terms, costs, market, now)
                if hit:
                    market.barred = market.side
                    books.close_position(account, ledger, index, hit, now)
            if market.wanted != FLAT:
                ledger.skipped[index, market.obstacle] += 1
                market.wanted = FLAT
            market.is_due = market.step == 0 and market.bar >= market.active_bar
        if market.side != FLAT:
            books.revalue(account, terms, market, now)
            floating += market.floating
            if market.next_time == NEVER:
                market.leaving = Reason.END.value
        is_busy = is_busy or market.is_due or market.wanted != FLAT or market.leaving != 0
        following = min(following, market.next_time)
    state.equity = state.balance + floating
    while _is_stopped_out(state, state.equity):
        index = books.worst_position(ledger, now)
        if index < 0:
            break
        market = markets[index]
        market.price -= market.side * account.terms[index].slippage
        market.barred = market.side
        books.close_position(account, ledger, index, Reason.STOP_OUT.value, now)

    return following, is_busy


def _judge(
    limits: AccountLimits, ledger: Ledger, now: int, firm_day: int, seen_value: float
) -> None:
    state = ledger.account[0]
    halts = _halts_at(state.equity, limits, state, now // DAY, firm_day, seen_value)
    begun, state.halts = halts & ~state.halts, halts
    while begun:
        halt = limit.first_halt(begun)
        if state.halt_count < len(ledger.halts):
            ledger.halts[state.halt_count, 0], ledger.halts[state.halt_count, 1] = now, halt
            state.halt_count += 1
        begun -= halt


def _halts_at(
    equity: float, limits: AccountLimits, state: Any, day: int, firm_day: int, seen_value: float
) -> int:
    profit = equity - state.initial_balance
    halts = limit.judge_own_limits(limits, state, state.halts, day, profit, equity, state.profit)
    if not firm_day:
        return halts
    is_flat = not state.positions
    return limit.judge_firm_limits(limits, state, halts, firm_day, equity, seen_value, is_flat)


def _is_stopped_out(state: Any, equity: float) -> bool:
    return bool(state.positions and 100 * equity <= STOP_OUT_PERCENT * state.margin)


def _changes_no_limit(
    ahead: quiet_bars.EquityRange,
    account: AccountTables,
    limits: AccountLimits,
    state: Any,
    firm_day: int,
) -> bool:
    """True if no day can end, no peak can be passed and no halt or stop-out can begin."""
    until, lowest, highest = ahead
    if until // DAY != state.day or state.halts or _is_stopped_out(state, lowest):
        return False
    if firm_day < len(account.firm_days) and account.firm_days[firm_day] <= until:
        return False
    if highest - state.initial_balance > state.peak_profit:
        return False
    if firm_day and highest > state.firm_peak:
        return False
    # With no new day and no new peak, judging moves nothing that the limits count from.
    return not (
        _halts_at(lowest, limits, state, state.day, firm_day, 0.0)
        or _halts_at(highest, limits, state, state.day, firm_day, 0.0)
    )


def _ending(limits: AccountLimits, state: Any) -> Ending:
    if state.equity <= limit.highest_floor(limits, state, 0.0):
        return Ending.FAILED
    if state.positions:
        return Ending.UNFINISHED
    if state.halts & limit.PROFIT_TARGET:
        return Ending.PASSED
    is_for_good = state.halts & (limit.FIRM_MAX_LOSS | limit.DRAWDOWN)
    return Ending.HALTED if is_for_good else Ending.UNFINISHED


def _route(account: AccountTables, limits: AccountLimits, ledger: Ledger, now: int) -> bool:
    """Decide on each new bar, and send each market's exit and entry. True if any was filled."""
    state, filled = ledger.account[0], False
    for index in range(len(ledger.markets)):
        market, terms = ledger.markets[index], account.terms[index]
        if market.is_due:
            _decide(account, market, index)
        if market.side != FLAT and (market.leaving or state.halts):
            is_final = market.leaving == Reason.END.value
            if state.halts and not is_final:
                market.leaving = _halt_reason(state.halts).value
            is_urgent = state.halts or is_final or market.leaving == Reason.WEEKEND.value
            if now < market.closes_at and (is_urgent or now >= account.order_times[market.bar]):
                market.price -= market.side * terms.slippage
                books.close_position(account, ledger, index, market.leaving, now)
                filled = True
        if market.wanted != FLAT and market.side == FLAT:
            waited = now - account.order_times[market.bar]
            if 0 <= waited <= terms.max_signal_age and not _is_paused(account, market, now):
                filled |= _enter(account, limits, ledger, index, now)
    return filled


def _decide(account: AccountTables, market: Any, index: int) -> None:
    """Note the exit and the entry that the rule wants on the market's new bar."""
    rule, limits, terms = account.rules[index], account.limits[index], account.terms[index]
    bars, signals, bar, held = account.bars, account.signals, market.bar, books.open_trade(market)
    seconds, point, barred, last = terms.bar_seconds, terms.point, market.barred, terms.end - 1
    market.is_due = False
    market.active_bar = next_active_bar(
        rule, limits, bars, signals, bar, last, held, barred, seconds, terms.scale, point
    )
    if market.active_bar > bar:
        return
    target, market.barred, reason, held = decide_at_open(
        rule, limits, bars, signals, bar, held, barred, seconds, point
    )
    market.stop = held.stop
    if target != market.side:
        market.wanted, market.obstacle = target, 0
        is_new_reason = not market.leaving or reason == Reason.WEEKEND
        if market.side != FLAT and is_new_reason:
            market.leaving = reason.value


def _is_paused(account: AccountTables, market: Any, now: int) -> bool:
    while account.paused_minutes[market.pause] + MINUTE <= now:
        market.pause += 1
    return bool(account.paused_minutes[market.pause] <= now)


def _halt_reason(halts: int) -> Reason:
    halt = limit.first_halt(halts)
    if halt == limit.FIRM_MAX_LOSS:
        return Reason.FIRM_MAX_LOSS
    if halt == limit.DRAWDOWN:
        return Reason.DRAWDOWN
    if halt == limit.FIRM_DAILY_LOSS:
        return Reason.FIRM_DAILY_LOSS
    return Reason.DAILY_LOSS if halt == limit.DAILY_LOSS else Reason.PROFIT_TARGET


def _enter(
    account: AccountTables,
    limits: AccountLimits,
    ledger: Ledger,
    index: int,
    now: int,
) -> bool:
    market, terms, state = ledger.markets[index], account.terms[index], ledger.account[0]
    market.obstacle = _reason_to_wait(account, ledger, index, now).value
    if market.obstacle:
        return False
    side, market.wanted = market.wanted, FLAT
    rule, sizing = account.rules[index], account.sizings[index]
    trade = enter(rule, side, account.bars, market.bar, terms.slippage, terms.scale, terms.point)
    point_value = terms.point * books.lot_value(account, terms, market, now)
    quoted = trade.entry - side * terms.slippage
    loss_per_lot = side * (quoted - trade.stop) * point_value if trade.stop else math.inf
    lots = entry_lots(sizing, state.equity, loss_per_lot)
    obstacle = size_obstacle(sizing, lots)
    if obstacle == Obstacle.NONE:
        room = state.equity - limit.highest_floor(limits, state, limits.safety)
        at_risk = lots * loss_per_lot
        if room < math.inf:
            at_risk += _at_risk(account, ledger, now)
        margin = quoted * point_value * lots / account.leverage
        obstacle = money_obstacle(margin, state.equity - state.margin, at_risk, room)
    if obstacle != Obstacle.NONE:
        ledger.skipped[index, obstacle.value] += 1
        return False
    books.open_position(account, ledger, index, trade, lots, now)
    return True


def _reason_to_wait(account: AccountTables, ledger: Ledger, index: int, now: int) -> Obstacle:
    state, most_orders = ledger.account[0], account.terms[index].max_orders_per_hour
    if not account.allowed[ledger.markets[index].bar]:
        return Obstacle.NOT_PROVEN
    if state.halts:
        return Obstacle.HALT
    if state.positions >= account.max_open_positions:
        return Obstacle.MAX_OPEN_POSITIONS
    if _orders_in_last_hour(account, ledger, index, now) >= most_orders:
        return Obstacle.MAX_ORDERS_PER_HOUR
    return Obstacle.NONE


def _orders_in_last_hour(account: AccountTables, ledger: Ledger, index: int, now: int) -> int:
    """Call this only for a flat market. Exits by the broker do not count as our orders."""
    count = 0
    for row in range(ledger.account[0].trade_count - 1, -1, -1):
        trade = ledger.trades[row]
        if trade["exit_time"] <= now - HOUR:
            break
        if trade["market"] == index:
            forced = Reason.STOP.value, Reason.TAKE_PROFIT.value, Reason.STOP_OUT.value
            count += trade["reason"] not in forced
            count += account.order_times[trade["entry_bar"]] > now - HOUR
    return count


def _at_risk(account: AccountTables, ledger: Ledger, now: int) -> float:
    """What the open positions would lose from here to their stops."""
    total = 0.0
    for index in range(len(ledger.markets)):
        market, terms = ledger.markets[index], account.terms[index]
        if market.side != FLAT:
            points = max(market.side * (market.price - market.stop), 0) if market.stop else math.inf
            value = market.volume * books.lot_value(account, terms, market, now)
            total += points * terms.point * value
    return total
