"""A result's baselines, and its breakdown by cost and by time. Amounts are in price units."""

from collections.abc import Iterator

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.costs import whole_points
from metagate.core.rule import Reason
from metagate.core.timeframes import DAY, HOUR
from metagate.trainer.backtest.results import Result
from metagate.trainer.backtest.tester import Tester
from metagate.trainer.report.subject import Subject

_RANDOM_RUNS = range(5, 41)
_RANDOM_BARS = 4_000_000  # over all runs, which keeps a long history quick
_FEWEST_BARS_TO_SHIFT = 50


class BaselineResults:
    """The tested signals and two simpler strategies, each traded on the out-of-sample bars only."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        tested, in_sample = subject.tested, subject.in_sample
        traded = np.r_[tested.start : in_sample.start, in_sample.stop : tested.stop]
        self._deciding: Ints = traded - 1  # An order follows the signal of the bar before it.
        self._p_buy, self._p_gate = (signal[self._deciding] for signal in subject.signals)

    def gated(self) -> Result:
        subject = self._subject
        return self._trade(self._p_buy, self._p_gate) if subject.in_sample else subject.result

    def ungated(self) -> Result:
        """The main model alone, with the gate always wide open."""
        return self._trade(self._p_buy, np.where(np.isnan(self._p_gate), np.nan, 1.0))

    def random_entries(self) -> Iterator[Result]:
        """The same signals shifted to other dates: as many trades, as long, at random moments."""
        count = len(self._deciding)
        if count < _FEWEST_BARS_TO_SHIFT:
            return
        runs = np.clip(_RANDOM_BARS // count, _RANDOM_RUNS[0], _RANDOM_RUNS[-1])
        for shift in np.random.default_rng(0).integers(count // 10, count - count // 10, runs):
            yield self._trade(np.roll(self._p_buy, shift), np.roll(self._p_gate, shift))

    def _trade(self, p_buy: Floats, p_gate: Floats) -> Result:
        """On every other bar the gate is shut, which also closes a position."""
        subject, size = self._subject, len(self._subject.tester.bars)
        sides, gates = np.full(size, 0.5), np.full(size, -1.0)
        sides[self._deciding], gates[self._deciding] = p_buy, p_gate
        tested = subject.tested
        return subject.tester.run(subject.rule, sides, gates, tested.start, tested.stop)


def costs_charged(tester: Tester, result: Result) -> dict[str, Floats]:
    """What each trade paid, by the kind of cost. Swap that was earned is negative."""
    trades, point, costs = result.trades, tester.bars.point, result.costs
    market_orders = 2 - np.isin(trades["reason"], (Reason.STOP, Reason.TAKE_PROFIT))
    move = trades["side"] * (trades["exit_price"] - trades["entry_price"])
    return {
        "spread": result.spreads_paid,
        "slippage": market_orders * whole_points(costs.slippage, point) * point,
        "commission": np.full(len(trades), costs.commission),
        "swap": move - costs.commission - trades["net"],
    }


def by_hour(result: Result) -> Floats:
    """The net of the trades that were entered in each hour of the day."""
    hours = result.bars.time[result.trades["entry_bar"]] % DAY // HOUR
    return np.bincount(hours, result.trades["net"], 24).astype(np.float64)


def by_period(times: Ints, equity: Floats, unit: str) -> dict[str, float]:
    """The change in equity in each calendar year ("Y") or month ("M")."""
    first, last = times[[0, -1]].astype("datetime64[s]").astype(f"datetime64[{unit}]")
    periods = np.arange(first, last + 1)
    ends = times.searchsorted((periods + 1).astype("datetime64[s]").astype(np.int64)) - 1
    gains = np.diff(equity[ends], prepend=0)
    return dict(zip(periods.astype(str).tolist(), gains.tolist(), strict=True))
