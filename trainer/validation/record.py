"""An out-of-sample record, as it stood at the end of each week. Each such moment is a look."""

from typing import NamedTuple, Self

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.timeframes import FIRST_MONDAY, WEEK
from metagate.trainer.backtest.results import Result
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.models import Signals
from metagate.trainer.validation.timing import measure_timing


class RunningSum(NamedTuple):
    """The sum of some gains at each look, and its variance if they are only noise."""

    total: Floats
    variance: Floats

    @classmethod
    def of(cls, gains: Floats, counts: Ints) -> Self:
        """`counts` says how many of the gains were known at each look."""
        return cls(np.r_[0, gains.cumsum()][counts], np.r_[0, (gains**2).cumsum()][counts])

    @property
    def t(self) -> Floats:
        return self.total / np.sqrt(np.where(self.variance > 0, self.variance, np.inf))

    def at(self, looks: Ints) -> "RunningSum":
        return RunningSum(self.total[looks], self.variance[looks])

    def since(self, looks: Ints) -> "RunningSum":
        """For each look, what was added after an earlier one."""
        return RunningSum(self.total - self.total[looks], self.variance - self.variance[looks])

    def without_best_week(self) -> "RunningSum":
        weekly = np.diff(self.total, prepend=0)
        record = np.maximum.accumulate(weekly)
        best = np.maximum.accumulate(np.where(weekly == record, np.arange(len(weekly)), 0))
        variance = self.variance - np.diff(self.variance, prepend=0)[best]
        return RunningSum(self.total - record, variance)


class WeeklyRecord(NamedTuple):
    """Each array has one value for each look."""

    result: Result
    looks: Ints
    trades: Ints  # entered so far
    steps: Ints  # chances to trade so far
    profit: RunningSum
    late_profit: RunningSum  # with every order a bar late, where its true price is not known
    timing: RunningSum
    exposure: Floats  # the timing effect is its total over this

    @classmethod
    def of(cls, dataset: Dataset, signals: Signals, first: int) -> Self:
        """Trades the signals from bar `first` on."""
        result = late = dataset.tester.run(dataset.rule, *signals, first)
        if dataset.tester.quotes.approximate:
            signals = dataset.delayed(signals[0]), dataset.delayed(signals[1])
            late = dataset.tester.run(dataset.rule, *signals, first)
        looks, timing = _weekly_looks(dataset, result), measure_timing(dataset, late, signals[0])
        steps = timing.ends.searchsorted(looks)
        return cls(
            result,
            looks,
            result.trades["entry_bar"].searchsorted(looks),
            steps,
            RunningSum.of(np.diff(result.equity, prepend=0), looks - first),
            RunningSum.of(np.diff(late.equity, prepend=0), looks - first),
            RunningSum.of(timing.gains, steps),
            RunningSum.of(timing.exposures, steps).total,
        )


def _weekly_looks(dataset: Dataset, result: Result) -> Ints:
    """The bars before which a weekly training would have stopped, and last the end of `result`."""
    stop = result.first + len(result.equity)
    weeks = (dataset.market_time[result.first : stop] - FIRST_MONDAY) // WEEK
    return np.append(result.first + 1 + np.flatnonzero(np.diff(weeks)), stop)
