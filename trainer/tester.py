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
from core.costs import Costs, swap, whole_points
from core.features import VOLATILITY_BARS, volatility
from core.rule import BUY, FLAT, SELL, Limits, Reason, Rule, decide, distance_points, spread_is_wide
from trainer.results import NET_DECIMALS, TRADE, Result, Trades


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
        )
        return self.result(trades[:count].copy(), first, stop)

    def result(self, trades: Trades, first: int, stop: int) -> Result:
        """Mark trades to market at every close, whoever made them."""
        # Float noise must not make a win of a trade that broke even.
        trades["net"] = trades["net"].round(self.bars.digits + NET_DECIMALS)
        equity = np.empty(max(stop - first, 0))
        closes, point = self._prices[-1], self.bars.point
        _mark(trades, self.costs, point, self._time, closes, self.spread_points, first, equity)
        return Result(self.bars, first, trades, equity, self.costs)


def _compile(shared_source: int) -> tuple[Callable[..., int], Callable[..., None]]:
    """numba keys its cache on this file and on closures, so the source in `core` rides in one."""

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
    ) -> int:
        """Prices are whole points in here, so that a touch of a level is exact."""
        _ = shared_source
        opens, highs, lows, closes = prices
        scale, point = 10.0**digits, 10.0**-digits
        slippage = whole_points(costs.slippage, point)
        held = barred = FLAT
        count = entry_bar = entry = stop = goal = 0
        last = first + len(trades) - 1

        def quote(bid: float, closing: int, spread: int) -> int:
            """The price at which a position on side `closing` is closed."""
            return round(bid * scale) + (spread if closing == SELL else 0)

        def touched(side: int, worst: int, best: int, stop: int, goal: int) -> Reason:
            if stop and side * (worst - stop) <= 0:
                return Reason.STOP
            return Reason.TAKE_PROFIT if goal and side * (best - goal) >= 0 else Reason.HOLD

        def book(n: int, price: int, bar: int, reason: Reason) -> None:
            trade = trades[n]
            trade.side, trade.reason = held, reason.value
            trade.entry_bar, trade.entry_price = entry_bar, entry / scale
            trade.exit_bar, trade.exit_price = bar, price / scale
            nights = swap(costs, held, time[entry_bar], time[bar])
            trade.net = held * (price - entry) / scale - costs.commission + nights

        for bar in range(first, last + 1):
            spread, recent = spreads[bar], volatilities[bar - 1]
            opening = 0
            if held != FLAT:
                opening = quote(opens[bar], held, spread)
                gap = touched(held, opening, opening, stop, goal)
                if gap != Reason.HOLD:
                    book(count, opening, bar, gap)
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
                book(count, opening - held * slippage, bar, reason)
                count, held = count + 1, FLAT
            if target != held and not spread_is_wide(limits, spread, point, recent):
                held, entry_bar = target, bar
                bid, closing = quote(opens[bar], BUY, spread), quote(opens[bar], held, spread)
                entry = quote(opens[bar], -held, spread) + held * slippage
                stop = distance_points(rule.stop_multiple, recent, point, bid, spread)
                goal = distance_points(rule.take_profit_multiple, recent, point, bid, spread)
                stop = closing - held * stop if stop else 0
                goal = closing + held * goal if goal else 0

            if held != FLAT:
                worst = quote(lows[bar] if held == BUY else highs[bar], held, spread)
                best = quote(highs[bar] if held == BUY else lows[bar], held, spread)
                hit = touched(held, worst, best, stop, goal)
                if hit != Reason.HOLD:
                    book(count, stop if hit == Reason.STOP else goal, bar, hit)
                    count, barred, held = count + 1, held, FLAT
                elif bar == last:
                    book(count, quote(closes[bar], held, spread) - held * slippage, bar, Reason.END)
                    count += 1
        return count

    @numba.njit(cache=True, nogil=True)
    def mark(
        trades: Any,
        costs: Costs,
        point: float,
        time: Ints,
        closes: Floats,
        spreads: Ints,
        first: int,
        equity: Floats,
    ) -> None:
        _ = shared_source
        banked, marked = 0.0, first
        for trade in trades:
            equity[marked - first : trade.entry_bar - first] = banked
            cost = -costs.commission
            for bar in range(trade.entry_bar, trade.exit_bar):
                closing = closes[bar] + (spreads[bar] * point if trade.side == SELL else 0.0)
                equity[bar - first] = banked + trade.side * (closing - trade.entry_price) + cost
                cost += swap(costs, trade.side, time[bar], time[bar + 1])
            banked, marked = banked + trade.net, trade.exit_bar
        equity[marked - first :] = banked

    return walk, mark


_SHARED = (core.rule, core.costs)
for _module in _SHARED:
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(_function)
_walk, _mark = _compile(zlib.crc32("".join(map(inspect.getsource, _SHARED)).encode()))
