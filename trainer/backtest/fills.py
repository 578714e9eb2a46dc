"""The tester's loops, with the fills that `docs/testing.md` lists.

Plain Python that numba can compile. Each series is an array or a memoryview of one.
"""

from typing import Any

from metagate.core.bars import Floats
from metagate.core.costs import Costs, swap, whole_points
from metagate.core.rule import (
    BUY,
    FLAT,
    SELL,
    Limits,
    Reason,
    Rule,
    decide,
    distance_points,
    entry_level,
    spread_is_wide,
)

Series = Any


def walk(
    rule: Rule,
    limits: Limits,
    costs: Costs,
    bar_seconds: int,
    digits: int,
    bars: tuple[Series, ...],
    signals: tuple[Series, ...],
    first: int,
    trades: Any,
) -> int:
    """Trade a bar for each row of `trades`, and return how many rows were filled in.

    Prices are whole points in here, so that a touch of a level is exact.
    """
    time, opens, highs, lows, closes, spreads, spreads_within, atrs, thin, weekend = bars
    p_buy, p_gate = signals
    scale, point = 10.0**digits, 10.0**-digits
    slippage = whole_points(costs.slippage, point)
    held = barred = FLAT
    count = entry_bar = entry = stop = goal = 0
    last = first + len(trades) - 1

    def quote(bid: float, closing: int, spread: int) -> int:
        """The price at which a position on side `closing` is closed."""
        return round(bid * scale) + (spread if closing == SELL else 0)

    def touched(worst: int, best: int) -> Reason:
        if stop and held * (worst - stop) <= 0:
            return Reason.STOP
        return Reason.TAKE_PROFIT if goal and held * (best - goal) >= 0 else Reason.HOLD

    def book(price: int, bar: int, reason: Reason) -> None:
        trade = trades[count]
        trade["side"], trade["reason"] = held, reason.value
        trade["entry_bar"], trade["entry_price"] = entry_bar, entry / scale
        trade["exit_bar"], trade["exit_price"] = bar, price / scale
        nights = swap(costs, held, time[entry_bar], time[bar])
        trade["net"] = held * (price - entry) / scale - costs.commission + nights

    for bar in range(first, last + 1):
        spread, atr = spreads[bar], atrs[bar - 1]
        opening = 0
        if held != FLAT:
            opening = quote(opens[bar], held, spread)
            gap = touched(opening, opening)
            if gap != Reason.HOLD:
                book(opening, bar, gap)
                count, barred, held = count + 1, held, FLAT

        target, barred, reason = decide(
            rule,
            limits,
            p_buy[bar - 1],
            p_gate[bar - 1],
            entry_level(rule, spread * point, atr),
            held,
            bar - entry_bar,
            barred,
            time[bar],
            bar_seconds,
            thin[bar],
        )
        if weekend[bar]:  # the market may close earlier than the rule's own limit
            target, reason = FLAT, Reason.WEEKEND
        if held not in (FLAT, target):
            book(opening - held * slippage, bar, reason)
            count, held = count + 1, FLAT
        if target != held and not spread_is_wide(limits, spread, point, atr):
            held, entry_bar = target, bar
            bid, closing = quote(opens[bar], BUY, spread), quote(opens[bar], held, spread)
            entry = quote(opens[bar], -held, spread) + held * slippage
            stop = distance_points(rule.stop_multiple, atr, point, bid, spread)
            goal = distance_points(rule.take_profit_multiple, atr, point, bid, spread)
            stop = closing - held * stop if stop else 0
            goal = closing + held * goal if goal else 0

        if held != FLAT:
            spread = spreads_within[bar]
            worst = quote(lows[bar] if held == BUY else highs[bar], held, spread)
            best = quote(highs[bar] if held == BUY else lows[bar], held, spread)
            hit = touched(worst, best)
            if hit != Reason.HOLD:
                book(stop if hit == Reason.STOP else goal, bar, hit)
                count, barred, held = count + 1, held, FLAT
            elif bar == last:
                book(quote(closes[bar], held, spread) - held * slippage, bar, Reason.END)
                count += 1
    return count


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
