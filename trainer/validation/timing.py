"""The effect of timing, by Double ML.

The treatment is the position and the outcome is the move until the rule can next act. Both are
predicted from what a passive holder gets anyway: trend, hour and volatility. The predictions are
fitted on earlier steps only, so later bars never change what a step has added to the evidence.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.rule import Reason
from metagate.trainer.backtest.results import Result
from metagate.trainer.dataset import Dataset

_FIRST_BLOCK_STEPS, _BLOCK_STEPS = 50, 500
_NOISE_STEPS = 10_000  # before a block, from which each hour's noise is measured
_TREND_BARS = 2_000
_PRIOR_STEPS = 30  # the ridge penalty, which keeps the first blocks' predictions near zero
_COVARIATES = 24 + 3


class Timing(NamedTuple):
    """One value for each step. The effect is the sum of `gains` over the sum of `exposures`."""

    ends: Ints  # the bar by which the step's move was known
    gains: Floats
    exposures: Floats


def measure_timing(dataset: Dataset, result: Result, p_buy: Floats) -> Timing:
    fills, ends = dataset.steps(range(dataset.first, result.first + len(result.equity)))
    moves, position = dataset.moves(fills, ends), _positions(result)[fills]
    first = int(fills.searchsorted(result.first))
    residuals, ridge = np.zeros((len(fills), 2)), ForwardRidge(_COVARIATES, targets=2)
    for start, stop in _blocks(first, len(fills)):
        block, earlier = slice(start, stop), slice(max(start - _NOISE_STEPS, 0), start)
        noise = dataset.noise_by_hour(fills[earlier], moves[earlier])[dataset.hour[fills[block]]]
        # A step counts for more if the model was surer beforehand, which sharpens the test.
        sureness = np.sqrt(np.nan_to_num(np.abs(p_buy[fills[block] - 1] - 0.5)))
        targets = np.column_stack([moves[block] / noise, position[block]])
        residuals[block] = ridge.residuals(_covariates(dataset, fills[block]), targets, sureness)
    judged = first + _FIRST_BLOCK_STEPS  # nothing earlier could predict the first block
    outcome, treatment = residuals[judged:].T
    return Timing(ends[judged:], outcome * treatment, treatment**2)


class ForwardRidge:
    """A weighted ridge regression that predicts each block of rows, and then learns from it."""

    def __init__(self, covariates: int, targets: int) -> None:
        self._gram, self._moments = np.zeros((covariates,) * 2), np.zeros((covariates, targets))
        self._weight, self._rows = 0.0, 0

    def residuals(self, covariates: Floats, targets: Floats, weights: Floats) -> Floats:
        """Each is scaled by the root of its weight."""
        roots = np.sqrt(weights)[:, None]
        covariates, targets = covariates * roots, targets * roots
        penalty = _PRIOR_STEPS * self._weight / self._rows if self._weight else 1.0
        slopes = np.linalg.solve(self._gram + penalty * np.eye(len(self._gram)), self._moments)
        self._gram += covariates.T @ covariates
        self._moments += covariates.T @ targets
        self._weight, self._rows = self._weight + weights.sum(), self._rows + len(weights)
        residuals: Floats = targets - covariates @ slopes
        return residuals


def _blocks(first: int, stop: int) -> Iterator[tuple[int, int]]:
    """They start short, so that the predictions soon catch up with a trend."""
    start = first
    while start < stop:
        length = min(max((start - first) // 2, _FIRST_BLOCK_STEPS), _BLOCK_STEPS + start // 50)
        yield start, start + length
        start += length


def _positions(result: Result) -> Floats:
    """The side held just after each bar's open.

    A trade that ends within a bar counts for all of it: at the open nobody knew that it would.
    """
    trades, changes = result.trades, np.zeros(len(result.bars) + 1)
    within = np.isin(trades["reason"], (Reason.STOP, Reason.TAKE_PROFIT, Reason.END))
    np.add.at(changes, trades["entry_bar"], trades["side"])
    np.add.at(changes, trades["exit_bar"] + within, -trades["side"])
    return changes.cumsum()


def _covariates(dataset: Dataset, fills: Ints) -> Floats:
    """Known before each fill: the hour, a steady trend, the slow trend and the volatility."""
    close, atr = dataset.bars.close, dataset.atr
    before = np.maximum(fills - _TREND_BARS, dataset.first)
    trend = (close[fills - 1] - close[before]) / (atr[fills] * np.sqrt(_TREND_BARS))
    volatility = np.log(atr[fills] / atr[before])
    return np.column_stack(
        [np.eye(24)[dataset.hour[fills]], np.ones(len(fills)), trend, volatility]
    )
