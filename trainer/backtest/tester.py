"""The fast tester: the daemon's own rule, on whole arrays of signals."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.costs import Costs, whole_points
from metagate.core.features import VOLATILITY_BARS, volatility
from metagate.core.rule import Limits, Rule
from metagate.trainer.backtest.results import NET_DECIMALS, TRADE, Result, Trades

_CHUNK_BARS = 32_768  # keeps the intermediates in the processor's cache
_WORTH_COMPILING_BARS = 200_000  # Python walks this many in the time that numba takes to load


class Tester:
    """Trades signals on one set of bars. Build it once to try many signals."""

    def __init__(self, bars: Bars, costs: Costs, limits: Limits, *, once: bool = False) -> None:
        """`once` says that this process will test nothing else."""
        self.bars, self.costs, self.limits = bars, costs, limits
        self.spread_points: Ints = np.maximum(
            bars.spread, whole_points(costs.spread_floor, bars.point)
        )
        self.volatility = np.zeros(len(bars))
        for start in range(VOLATILITY_BARS, len(bars), _CHUNK_BARS):
            chunk = bars[start - VOLATILITY_BARS : start + _CHUNK_BARS]
            self.volatility[start : start + _CHUNK_BARS] = volatility(chunk, VOLATILITY_BARS)
        self._compiled = not once or len(bars) > _WORTH_COMPILING_BARS
        self._loops = import_module(
            "metagate.trainer.backtest.compiled"
            if self._compiled
            else "metagate.trainer.backtest.fills"
        )
        prices = (bars.open, bars.high, bars.low, bars.close)
        self._series = self._as_series(bars.time, *prices, self.spread_points, self.volatility)

    def run(
        self, rule: Rule, p_buy: Floats, p_gate: Floats, first: int = 1, stop: int | None = None
    ) -> Result:
        """Trade from the open of bar `first` to the close of the bar before `stop`.

        The probabilities have one value for each of the bars, known at its close.
        """
        stop = len(self.bars) if stop is None else stop
        trades: Trades = np.empty(max(stop - first, 0), TRADE)
        count = self._loops.walk(
            rule,
            self.limits,
            self.costs,
            self.bars.timeframe.seconds,
            self.bars.digits,
            self._series,
            self._as_series(p_buy, p_gate),
            first,
            trades,
        )
        return self.result(trades[:count].copy(), first, stop)

    def result(self, trades: Trades, first: int, stop: int) -> Result:
        """Mark trades to market at every close, whoever made them."""
        # Float noise must not make a win of a trade that broke even.
        trades["net"] = trades["net"].round(self.bars.digits + NET_DECIMALS)
        equity = np.empty(max(stop - first, 0))
        self._loops.mark(trades, self.costs, self.bars.point, self._series, first, equity)
        return Result(self.bars, first, trades, equity, self.costs)

    def _as_series(self, *arrays: NDArray[Any]) -> tuple[Any, ...]:
        """A memoryview gives Python's own numbers, which Python adds much faster than numpy's."""
        whole = tuple(map(np.ascontiguousarray, arrays))
        return whole if self._compiled else tuple(array.data for array in whole)
