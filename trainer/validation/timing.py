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
_MOVE_PRIOR_STEPS, _POSITION_PRIOR_STEPS = 100, 30
# In units of its noise. A few wild moves would drown the rest. The profit's test counts them whole.
_WILDEST_MOVE = 2.5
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
    outcome, treatment = np.zeros((2, len(fills)))
    move_ridge, position_ridge = (
        ForwardRidge(_MOVE_PRIOR_STEPS),
        ForwardRidge(_POSITION_PRIOR_STEPS),
    )
    for start, stop in _blocks(first, len(fills)):
        block, earlier = slice(start, stop), slice(max(start - _NOISE_STEPS, 0), start)
        noise = dataset.noise_by_hour(fills[earlier], moves[earlier])[dataset.hour[fills[block]]]
        covariates = _covariates(dataset, fills[block])
        move = (moves[block] / noise).clip(-_WILDEST_MOVE, _WILDEST_MOVE)
        # A step counts for more if the model was surer beforehand, which sharpens the test.
        sureness = np.sqrt(np.nan_to_num(np.abs(p_buy[fills[block] - 1] - 0.5)))
        outcome[block] = np.sqrt(sureness) * (move - move_ridge.predict(covariates))
        treatment[block] = np.sqrt(sureness) * (
            position[block] - position_ridge.predict(covariates)
        )
        # An error in the predicted move recurs at every later step, where it would pass for
        # timing. So all steps weigh the same in that prediction, and no few can sway it.
        move_ridge.learn(covariates, move, np.ones(len(move)))
        position_ridge.learn(covariates, position[block], sureness)
    judged = slice(first + _FIRST_BLOCK_STEPS, None)  # nothing could predict the first block
    return Timing(ends[judged], (outcome * treatment)[judged], treatment[judged] ** 2)


class ForwardRidge:
    """A weighted ridge regression on the rows that it has learnt so far."""

    def __init__(self, prior_steps: float) -> None:
        """The penalty is worth `prior_steps` rows, which keeps the first predictions near zero."""
        self._gram, self._moments = np.zeros((_COVARIATES,) * 2), np.zeros(_COVARIATES)
        self._prior_steps, self._weight, self._rows = prior_steps, 0.0, 0

    def predict(self, covariates: Floats) -> Floats:
        penalty = self._prior_steps * self._weight / self._rows if self._weight else 1.0
        slopes = np.linalg.solve(self._gram + penalty * np.eye(_COVARIATES), self._moments)
        predicted: Floats = covariates @ slopes
        return predicted

    def learn(self, covariates: Floats, target: Floats, weights: Floats) -> None:
        weighted = covariates.T * weights
        self._gram += weighted @ covariates
        self._moments += weighted @ target
        self._weight, self._rows = self._weight + weights.sum(), self._rows + len(weights)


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
