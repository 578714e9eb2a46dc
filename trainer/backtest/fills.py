"""The fills that `docs/testing.md` lists, and one market's loops over them.

The account test calls the same functions. All of it is plain Python that numba can compile. Prices
are whole points in here, so that a touch of a level is exact.
"""

from typing import Any, NamedTuple

from metagate.core.bars import Floats
from metagate.core.costs import Costs, swap, whole_points
from metagate.core.rule import (
    BUY,
    FLAT,
    SELL,
    Limits,
    Reason,
    Restriction,
    Rule,
    decide,
    distance_points,
    entry_level,
    moved_stop,
    moves_stop,
    reaches_weekend,
    spread_is_wide,
)

Series = Any  # an array, or a memoryview of one


class BarSeries(NamedTuple):
    """One value for each bar. `core.quotes.Quotes` explains the bid and the spreads."""

    time: Series
    bid: Series
    high: Series
    low: Series
    close: Series
    spread: Series
    spread_within: Series
    atr: Series
    thin: Series
    weekend: Series
    restriction: Series


class OpenTrade(NamedTuple):
    side: int
    entry_bar: int
    entry: int
    stop: int  # 0 for none
    take_profit: int


NO_TRADE = OpenTrade(FLAT, 0, 0, 0, 0)


def closing_points(bid: float, side: int, spread: int, scale: float) -> int:
    """The price at which a position on `side` is closed. `scale` is the points in a price of 1."""
    return round(bid * scale) + (spread if side == SELL else 0)


def exit_at_open(held: OpenTrade, bars: BarSeries, bar: int, scale: float) -> tuple[int, int]:
    """The reason, if the bar has gapped past the stop or the take-profit, and the closing price."""
    side = held.side
    price = closing_points(bars.bid[bar], side, bars.spread[bar], scale)
    if held.stop and side * (price - held.stop) <= 0:
        return Reason.STOP.value, price
    if held.take_profit and side * (price - held.take_profit) >= 0:
        return Reason.TAKE_PROFIT.value, price
    return 0, price


def exit_within(held: OpenTrade, bars: BarSeries, bar: int, scale: float) -> tuple[int, int]:
    """The reason and the price, if the bar reaches either. If it reaches both, the stop counts."""
    side, spread, stop, goal = held.side, bars.spread_within[bar], held.stop, held.take_profit
    worst, best = (
        (bars.low[bar], bars.high[bar]) if side == BUY else (bars.high[bar], bars.low[bar])
    )
    if stop and side * (closing_points(worst, side, spread, scale) - stop) <= 0:
        return Reason.STOP.value, stop
    if goal and side * (closing_points(best, side, spread, scale) - goal) >= 0:
        return Reason.TAKE_PROFIT.value, goal
    return 0, 0


def decide_at_open(
    rule: Rule,
    limits: Limits,
    bars: BarSeries,
    signals: tuple[Series, ...],
    bar: int,
    held: OpenTrade,
    barred: int,
    bar_seconds: int,
    point: float,
) -> tuple[int, int, Reason, OpenTrade]:
    """What `decide` returns, with no target whose entry the spread forbids, and the open trade."""
    spread, atr = bars.spread[bar], bars.atr[bar - 1]
    target, barred, reason = decide(
        rule,
        limits,
        signals[0][bar - 1],
        signals[1][bar - 1],
        entry_level(rule, spread * point, atr),
        held.side,
        bar - held.entry_bar,
        barred,
        bars.time[bar],
        bar_seconds,
        bars.thin[bar],
        bars.restriction[bar],
    )
    if bars.weekend[bar]:  # the market may close earlier than the rule's own limit
        target, reason = FLAT, Reason.WEEKEND
    if target != held.side and spread_is_wide(limits, spread, point, atr):
        target = FLAT
    if target == held.side != FLAT and moves_stop(rule) and reason != Reason.THIN_TIME:
        close = round(bars.close[bar - 1] / point)
        now = closing_points(bars.bid[bar], target, spread, 1 / point)
        stop = moved_stop(rule, target, held.stop, held.entry, close, now, spread, atr, point)
        held = OpenTrade(target, held.entry_bar, held.entry, stop, held.take_profit)
    return target, barred, reason, held


def next_active_bar(
    rule: Rule,
    limits: Limits,
    bars: BarSeries,
    signals: tuple[Series, ...],
    first: int,
    last: int,
    held: OpenTrade,
    barred: int,
    bar_seconds: int,
    scale: float,
    point: float,
) -> int:
    """The first bar from `first` on in which anything may change, or else `last`.

    Most bars change nothing, and passing over them here is three times as fast as deciding on them.
    """
    p_buy, p_gate = signals
    if barred != FLAT or (held.side != FLAT and moves_stop(rule)):
        return first
    if held.side == FLAT:
        for bar in range(first, last):
            if p_gate[bar - 1] >= entry_level(rule, bars.spread[bar] * point, bars.atr[bar - 1]):
                return bar
        return last
    if rule.max_age_bars:
        last = max(min(last, held.entry_bar + rule.max_age_bars), first)
    has_levels = held.stop != 0 or held.take_profit != 0
    for bar in range(first, last):
        if (p_buy[bar - 1] > 0.5) != (held.side == BUY) or p_gate[bar - 1] < rule.stay_gate:
            return bar
        if bars.weekend[bar] or reaches_weekend(limits, bars.time[bar], bar_seconds):
            return bar
        if bars.restriction[bar] >= Restriction.SESSION_END.value:
            return bar
        if has_levels and (
            exit_at_open(held, bars, bar, scale)[0] or exit_within(held, bars, bar, scale)[0]
        ):
            return bar
    return last


def enter(
    rule: Rule, side: int, bars: BarSeries, bar: int, slippage: int, scale: float, point: float
) -> OpenTrade:
    opening, spread, atr = bars.bid[bar], bars.spread[bar], bars.atr[bar - 1]
    bid = closing_points(opening, BUY, spread, scale)
    closing = closing_points(opening, side, spread, scale)
    stop = distance_points(rule.stop_multiple, atr, point, bid, spread)
    goal = distance_points(rule.take_profit_multiple, atr, point, bid, spread)
    return OpenTrade(
        side,
        bar,
        closing_points(opening, -side, spread, scale) + side * slippage,
        closing - side * stop if stop else 0,
        closing + side * goal if goal else 0,
    )


def book(
    trade: Any,
    held: OpenTrade,
    price: int,
    bar: int,
    reason: int,
    costs: Costs,
    time: Series,
    scale: float,
) -> None:
    """Fill in a row of `results.TRADE`."""
    trade["side"], trade["reason"] = held.side, reason
    trade["entry_bar"], trade["entry_price"] = held.entry_bar, held.entry / scale
    trade["exit_bar"], trade["exit_price"] = bar, price / scale
    nights = swap(costs, held.side, time[held.entry_bar], time[bar])
    trade["net"] = held.side * (price - held.entry) / scale - costs.commission + nights


def walk(
    rule: Rule,
    limits: Limits,
    costs: Costs,
    bar_seconds: int,
    digits: int,
    bars: BarSeries,
    signals: tuple[Series, ...],
    first: int,
    last: int,
    held: OpenTrade,
    trades: Any,
) -> tuple[int, OpenTrade]:
    """Returns how many rows of `trades` were filled in, and the trade that the end cut short."""
    scale, point, time = 10.0**digits, 10.0**-digits, bars.time
    slippage = whole_points(costs.slippage, point)
    barred, count, price, bar = FLAT, 0, 0, first - 1

    while bar < last:
        bar = next_active_bar(
            rule, limits, bars, signals, bar + 1, last, held, barred, bar_seconds, scale, point
        )
        if held.side != FLAT:
            hit, price = exit_at_open(held, bars, bar, scale)
            if hit:
                book(trades[count], held, price, bar, hit, costs, time, scale)
                count, barred, held = count + 1, held.side, NO_TRADE

        target, barred, reason, held = decide_at_open(
            rule, limits, bars, signals, bar, held, barred, bar_seconds, point
        )
        if target != held.side:
            if held.side != FLAT:
                price -= held.side * slippage
                book(trades[count], held, price, bar, reason.value, costs, time, scale)
                count, held = count + 1, NO_TRADE
            if target != FLAT:
                held = enter(rule, target, bars, bar, slippage, scale, point)

        if held.side != FLAT:
            hit, price = exit_within(held, bars, bar, scale)
            if hit:
                book(trades[count], held, price, bar, hit, costs, time, scale)
                count, barred, held = count + 1, held.side, NO_TRADE

    if held.side != FLAT:
        price = closing_points(bars.close[last], held.side, bars.spread_within[last], scale)
        price -= held.side * slippage
        book(trades[count], held, price, last, Reason.END.value, costs, time, scale)
        count += 1
    return count, held


def entry_levels(rule: Rule, spreads: Series, atrs: Series, levels: Floats) -> None:
    for bar in range(len(levels)):
        levels[bar] = entry_level(rule, spreads[bar], atrs[bar])


def mark(
    trades: Any, costs: Costs, point: float, bars: tuple[Series, ...], first: int, equity: Floats
) -> None:
    """Fill in the equity at each close from bar `first` on."""
    time, closes, spreads = bars
    banked, marked = 0.0, first
    for trade in trades:
        side, price, cost = int(trade["side"]), float(trade["entry_price"]), -costs.commission
        equity[marked - first : trade["entry_bar"] - first] = banked
        for bar in range(trade["entry_bar"], trade["exit_bar"]):
            closing = closes[bar] + (spreads[bar] * point if side == SELL else 0.0)
            equity[bar - first] = banked + side * (closing - price) + cost
            cost += swap(costs, side, time[bar], time[bar + 1])
        banked, marked = banked + float(trade["net"]), trade["exit_bar"]
    equity[marked - first :] = banked
