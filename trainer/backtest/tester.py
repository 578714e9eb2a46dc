"""The fast tester: the daemon's own rule, on whole arrays of signals."""

from copy import copy
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Bars, Floats, Mask
from metagate.core.costs import Costs
from metagate.core.features import ATR_BARS, atr
from metagate.core.manifest import MarketHours
from metagate.core.quotes import estimate_quotes
from metagate.core.restrictions import restrictions
from metagate.core.rule import Limits, Rule
from metagate.core.thin_times import ThinTimes
from metagate.core.weekend import flat_bars
from metagate.trainer.backtest.fills import NO_TRADE, BarSeries, OpenTrade
from metagate.trainer.backtest.results import NET_DECIMALS, TRADE, Result, Trades

_CHUNK_BARS = 32_768  # keeps the intermediates in the processor's cache
_WORTH_COMPILING_BARS = 200_000  # Python walks this many in the time that numba takes to load


class Tester:
    """Trades signals on one set of bars. Build it once to try many signals."""

    def __init__(
        self,
        bars: Bars,
        costs: Costs,
        limits: Limits,
        hours: MarketHours | None = None,
        *,
        once: bool = False,
    ) -> None:
        """`once` says that this process will test nothing else."""
        self.bars, self.costs, self.limits = bars, costs, limits
        self.thin_times = ThinTimes(hours or MarketHours(), bars.timeframe.seconds)
        self.atr = np.zeros(len(bars))
        for start in range(ATR_BARS, len(bars), _CHUNK_BARS):
            chunk = bars[start - ATR_BARS : start + _CHUNK_BARS]
            self.atr[start : start + _CHUNK_BARS] = atr(chunk, ATR_BARS)
        self.quotes = quotes = estimate_quotes(bars, costs, self.thin_times, self.atr)
        self._compiled = not once or len(bars) > _WORTH_COMPILING_BARS
        self._loops = import_module(
            "metagate.trainer.backtest.compiled"
            if self._compiled
            else "metagate.trainer.backtest.fills"
        )
        prices = (quotes.bid, bars.high, bars.low, bars.close, quotes.spread, quotes.spread_within)
        skipped = self.thin_times.skipped(bars.time)
        weekend = flat_bars(limits.weekend_from, bars.time, bars.timeframe.seconds)
        self._series = self._as_series(bars.time, *prices, self.atr, skipped, weekend)
        self._marks = self._as_series(bars.time, bars.close, quotes.usual_spread)
        self._unfamiliar: Mask | bool = False
        self._restrictions: dict[tuple[int, ...], NDArray[np.int8]] = {}

    def avoiding(self, unfamiliar: Mask) -> Self:
        """A copy that does not enter on the bar after an unfamiliar close."""
        tester = copy(self)
        tester._unfamiliar, tester._restrictions = np.r_[False, unfamiliar[:-1]], {}
        return tester

    def restrictions(self, rule: Rule) -> NDArray[np.int8]:
        """The `Restriction` on each bar."""
        session = rule.entry_from, rule.entry_until, rule.entry_days, rule.close_at_session_end
        if session not in self._restrictions:
            self._restrictions[session] = restrictions(
                rule, self.bars.blackouts, self.thin_times, self.bars.time, self._unfamiliar
            )
        return self._restrictions[session]

    def series(self, rule: Rule) -> BarSeries:
        """What the fills read of each bar, under this rule."""
        return BarSeries(*self._series, *self._as_series(self.restrictions(rule)))

    def run(
        self, rule: Rule, p_buy: Floats, p_gate: Floats, first: int = 1, stop: int | None = None
    ) -> Result:
        """Trade from the open of bar `first` to the close of the bar before `stop`.

        The probabilities have one value for each of the bars, known at its close.
        """
        stop = len(self.bars) if stop is None else stop
        return self.result(self.trades(rule, p_buy, p_gate, first, stop), first, stop)

    def trades(self, rule: Rule, p_buy: Floats, p_gate: Floats, first: int, stop: int) -> Trades:
        """The trades of `run`, without the equity."""
        return self.take_over(NO_TRADE, rule, p_buy, p_gate, first, stop)[0]

    def take_over(
        self, held: OpenTrade, rule: Rule, p_buy: Floats, p_gate: Floats, first: int, stop: int
    ) -> tuple[Trades, OpenTrade]:
        """Start with a trade that another bundle opened, and also return the one left open."""
        trades: Trades = np.empty(max(stop - first, 0) + 1, TRADE)
        count, held = self._loops.walk(
            rule,
            self.limits,
            self.costs,
            self.bars.timeframe.seconds,
            self.bars.digits,
            self.series(rule),
            self._as_series(p_buy, p_gate),
            first,
            stop - 1,
            held,
            trades,
        )
        # Copied as plain bytes, which is several times as fast as field by field.
        return trades[:count].view(np.uint8).copy().view(TRADE), held

    def entry_levels(self, rule: Rule, start: int, stop: int) -> Floats:
        """The score that opens the gate at the close of each bar from `start` to before `stop`."""
        fills = np.arange(start + 1, stop + 1).clip(max=len(self.bars) - 1)
        spreads, levels = self.quotes.spread[fills] * self.bars.point, np.empty(stop - start)
        self._loops.entry_levels(rule, *self._as_series(spreads, self.atr[start:stop]), levels)
        return levels

    def result(self, trades: Trades, first: int, stop: int) -> Result:
        """Mark trades to market at every close, whoever made them."""
        # Float noise must not make a win of a trade that broke even.
        trades["net"] = trades["net"].round(self.bars.digits + NET_DECIMALS)
        equity = np.empty(max(stop - first, 0))
        self._loops.mark(trades, self.costs, self.bars.point, self._marks, first, equity)
        return Result(self.bars, first, trades, equity, self.costs, self.quotes)

    def _as_series(self, *arrays: NDArray[Any]) -> tuple[Any, ...]:
        """A memoryview gives Python's own numbers, which Python adds much faster than numpy's."""
        whole = tuple(map(np.ascontiguousarray, arrays))
        return whole if self._compiled else tuple(array.data for array in whole)
