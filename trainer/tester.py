"""The fast tester: the daemon's own rule, compiled, with the fills that `docs/testing.md` lists."""

import inspect
import zlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

import core.costs
import core.rule
from core.bars import Bars, Floats, Ints
from core.costs import Costs, swap_nights, whole_points
from core.features import VOLATILITY_BARS, volatility
from core.rule import BUY, FLAT, SELL, Limits, Reason, Rule, decide, distance_points, spread_is_wide
from trainer.results import TRADE, Result, Trades


class Tester:
    """Trades signals on one set of bars. Build it once to try many signals."""

    def __init__(self, bars: Bars, costs: Costs, limits: Limits) -> None:
        self.bars, self.costs, self.limits = bars, costs, limits
        self.spread_points: Ints = np.maximum(
            bars.spread, whole_points(costs.spread_floor, bars.point)
        )
        self.volatility = np.zeros(len(bars))
        self.volatility[VOLATILITY_BARS:] = volatility(bars, VOLATILITY_BARS)
        self._time = np.ascontiguousarray(bars.time)
        self._prices = tuple(
            map(np.ascontiguousarray, (bars.open, bars.high, bars.low, bars.close))
        )

    def run(
        self, rule: Rule, p_buy: Floats, p_gate: Floats, first: int = 1, stop: int | None = None
    ) -> Result:
        """Trade from the open of bar `first` to the close of the bar before `stop`.

        The probabilities have one value for each of the bars, known at its close.
        """
        stop = len(self.bars) if stop is None else stop
        trades: Trades = np.empty(max(stop - first, 0), TRADE)
        equity = np.empty(len(trades))
        count = _walk(
            rule,
            self.limits,
            self.costs,
            self.bars.timeframe.seconds,
            self.bars.digits,
            self._time,
            self._prices,
            self.spread_points,
            self.volatility,
            p_buy,
            p_gate,
            first,
            trades,
            equity,
        )
        return Result(self.bars, first, trades[:count].copy(), equity, self.costs)


def _compile(shared_source: int) -> Callable[..., int]:
    @numba.njit(cache=True, nogil=True)
    def walk(
        rule: Rule,
        limits: Limits,
        costs: Costs,
        bar_seconds: int,
        digits: int,
        time: Ints,
        prices: tuple[Floats, Floats, Floats, Floats],
        spreads: Ints,
        volatilities: Floats,
        p_buy: Floats,
        p_gate: Floats,
        first: int,
        trades: Any,
        equity: Floats,
    ) -> int:
        """Prices are whole points in here, so that a touch of a level is exact."""
        _ = shared_source  # numba keys its cache on this file and on closures, not on `core`
        opens, highs, lows, closes = prices
        scale, point = 10.0**digits, 10.0**-digits
        slippage = whole_points(costs.slippage, point)
        held = barred = FLAT
        count = entry_bar = entry = stop = goal = 0
        banked = carry = 0.0
        last = first + len(equity) - 1

        def quote(bid: float, closing: int, spread: int) -> int:
            """The price at which a position on side `closing` is closed."""
            return round(bid * scale) + (spread if closing == SELL else 0)

        def touched(side: int, worst: int, best: int, stop: int, goal: int) -> Reason:
            if stop and side * (worst - stop) <= 0:
                return Reason.STOP
            return Reason.TAKE_PROFIT if goal and side * (best - goal) >= 0 else Reason.HOLD

        def book(n: int, price: int, bar: int, reason: Reason) -> float:
            trade = trades[n]
            trade.side, trade.reason = held, reason.value
            trade.entry_bar, trade.entry_price = entry_bar, entry / scale
            trade.exit_bar, trade.exit_price = bar, price / scale
            net: float = held * (price - entry) / scale + carry
            trade.net = net
            return net

        for bar in range(first, last + 1):
            spread, recent = spreads[bar], volatilities[bar - 1]
            opening = 0
            if held != FLAT:
                swap = costs.swap_long if held == BUY else costs.swap_short
                carry += swap * swap_nights(time[bar - 1], time[bar], costs.triple_swap_day)
                opening = quote(opens[bar], held, spread)
                gap = touched(held, opening, opening, stop, goal)
                if gap != Reason.HOLD:
                    banked += book(count, opening, bar, gap)
                    count, barred, held = count + 1, held, FLAT

            target, barred, reason = decide(
                rule,
                limits,
                p_buy[bar - 1],
                p_gate[bar - 1],
                held,
                bar - entry_bar,
                barred,
                time[bar],
                bar_seconds,
            )
            if held not in (FLAT, target):
                banked += book(count, opening - held * slippage, bar, reason)
                count, held = count + 1, FLAT
            if target != held and not spread_is_wide(limits, spread, point, recent):
                held, entry_bar, carry = target, bar, -costs.commission
                bid, closing = quote(opens[bar], BUY, spread), quote(opens[bar], held, spread)
                entry = quote(opens[bar], -held, spread) + held * slippage
                stop = distance_points(rule.stop_multiple, recent, point, bid, spread)
                goal = distance_points(rule.take_profit_multiple, recent, point, bid, spread)
                stop = closing - held * stop if stop else 0
                goal = closing + held * goal if goal else 0

            floating = 0.0
            if held != FLAT:
                worst = quote(lows[bar] if held == BUY else highs[bar], held, spread)
                best = quote(highs[bar] if held == BUY else lows[bar], held, spread)
                closing = quote(closes[bar], held, spread)
                hit = touched(held, worst, best, stop, goal)
                if hit != Reason.HOLD:
                    banked += book(count, stop if hit == Reason.STOP else goal, bar, hit)
                    count, barred, held = count + 1, held, FLAT
                elif bar == last:
                    banked += book(count, closing - held * slippage, bar, Reason.END)
                    count += 1
                else:
                    floating = held * (closing - entry) / scale + carry
            equity[bar - first] = banked + floating
        return count

    return walk


_SHARED = (core.rule, core.costs)
for _module in _SHARED:
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(_function)
_walk = _compile(zlib.crc32("".join(map(inspect.getsource, _SHARED)).encode()))
