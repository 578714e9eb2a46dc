"""The effect of timing, by Double ML.

The treatment is the position and the outcome is the return until the rule can next act. Both are
predicted, out of time block, from what a passive holder gets anyway: trend, hour and volatility.
"""

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Floats, Ints
from metagate.core.rule import Reason
from metagate.core.timeframes import DAY, HOUR
from metagate.trainer.backtest.results import Result
from metagate.trainer.causal.folds import time_blocks
from metagate.trainer.causal.inference import Estimate, slope
from metagate.trainer.dataset import Dataset

_BLOCKS, _GAP_STEPS = 10, 100
_TREND_BARS = 2_000
_RIDGE = 1.0


class Timing:
    def __init__(self, history: Dataset, result: Result, p_buy: Floats) -> None:
        self.fills, ends = history.steps(range(result.first - 1, result.first + len(result.equity)))
        moves = history.bid[ends] - history.bid[self.fills]
        returns = moves / history.risk(self.fills, moves)
        position = _positions(result)[self.fills]
        self._outcome, self._treatment = np.zeros((2, len(returns)))
        if len(returns) > _BLOCKS and np.ptp(position):
            # Scaling the rows makes all three regressions weighted ones.
            scale = np.sqrt(_weights(position, p_buy[self.fills - 1]))[:, None]
            covariates = _covariates(history, self.fills)
            covariates *= scale
            targets = np.c_[returns, position] * scale
            self._outcome, self._treatment = _residuals(covariates, targets).T

    @property
    def gains(self) -> Floats:
        """What each step adds to the effect."""
        return self._outcome * self._treatment

    def effect(self, steps: NDArray[np.bool_] | slice = slice(None)) -> Estimate:
        return slope(self._outcome[steps], self._treatment[steps], serial=True)


def _positions(result: Result) -> Floats:
    """The side held just after each bar's open.

    A trade that ends within a bar counts for all of it: at the open nobody knew that it would.
    """
    trades, changes = result.trades, np.zeros(len(result.bars) + 1)
    within = np.isin(trades["reason"], (Reason.STOP, Reason.TAKE_PROFIT, Reason.END))
    np.add.at(changes, trades["entry_bar"], trades["side"])
    np.add.at(changes, trades["exit_bar"] + within, -trades["side"])
    return changes.cumsum()


def _weights(position: Floats, p_buy: Floats) -> Floats:
    """A step counts for more if the model was surer beforehand, which sharpens the test."""
    sureness, held = np.sqrt(np.abs(p_buy - 0.5)), position != 0
    return np.where(held, sureness / (sureness[held].mean() or 1), 1.0)


def _covariates(history: Dataset, fills: Ints) -> NDArray[np.float32]:
    """Known before each fill: the hour (whose columns also carry a steady trend), the slow
    trend, and the level of volatility."""
    bars = history.bars
    close = bars.close[fills - 1]
    trend = np.log(close / bars.close[np.maximum(fills - 1 - _TREND_BARS, 0)])
    level = np.log(np.maximum(history.tester.atr[fills - 1], bars.point) / close)
    covariates = np.zeros((len(fills), 26), np.float32)
    covariates[np.arange(len(fills)), history.market_time[fills] % DAY // HOUR] = 1
    for column, values in ((24, trend), (25, level)):
        covariates[:, column] = (values - values.mean()) / (values.std() or 1)
    return covariates


def _residuals(covariates: NDArray[np.float32], targets: Floats) -> Floats:
    """What a ridge regression, fitted on the other blocks, leaves unexplained."""
    penalty = _RIDGE * np.eye(covariates.shape[1])

    def fit(rows: Ints) -> Floats:
        known = covariates[rows]
        moments = known.T @ targets[rows].astype(np.float32)
        return np.linalg.solve(known.T @ known + penalty, moments).astype(np.float64)

    blocks = time_blocks(len(targets), _BLOCKS, _GAP_STEPS)
    return np.concatenate([targets[test] - covariates[test] @ fit(rest) for rest, test in blocks])
