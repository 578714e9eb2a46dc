"""A ridge regression whose weights change smoothly through the day and the week.

The edges of real markets tend to be spread thinly over many recent moves, and to differ by
session. No single feature shows such an edge, and trees approximate it poorly.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.trainer.learning.forest import Columns

HOURS = 7 * 24  # of the week, on the market's clock
_MONDAY_OPEN, _FRIDAY_CLOSE = 2, 5 * 24 - 1
_PENALTY = 7_000  # an effect is expected to be about a hundredth of a move's noise
_CLIP = 3  # in usual sizes of a feature


def _hour_basis() -> Floats:
    """[HOURS, curves], such that random weights on them vary through the week as real ones may.

    A weight has a steady part, a part for each end of the week, and parts that it shares with the
    same hour of other days and with the hours near that.
    """
    hours = np.arange(HOURS)
    apart = np.abs((np.subtract.outer(hours, hours) + 12) % 24 - 12)
    covariance = 1 + 0.5 * (apart == 0)
    for variance, reach in ((0.5, 2.3), (0.25, 1.15)):
        covariance += variance * np.exp(-((apart / reach) ** 2) / 2)
    for end in (_MONDAY_OPEN, _FRIDAY_CLOSE):
        near = 1.5 * np.exp(-np.abs(hours - end) / 7)
        covariance += np.outer(near, near)
    variances, curves = np.linalg.eigh(covariance)
    basis: Floats = curves[:, variances > 1e-3] * np.sqrt(variances[variances > 1e-3])
    return basis


_BASIS = _hour_basis()


@dataclass(frozen=True, eq=False)
class HourlyRidge:
    inputs: Ints  # the features that it weighs
    clock: int | None  # the feature that gives the hour of the week; without one, it is always 0
    limits: Columns  # each input is clipped to this size
    weights: Floats  # [HOURS, inputs]

    @classmethod
    def fit(
        cls, columns: Columns, target: Floats, noise: Floats, inputs: Ints, clock: int | None
    ) -> Self:
        """`noise` is each target's standard deviation, about 1. A noisier row counts for less."""
        sizes = np.sqrt(np.mean(np.square(columns[inputs]), axis=1, dtype=float)).clip(1e-12)
        limits, weights = (_CLIP * sizes).astype(np.float32), np.zeros((HOURS, len(inputs)))
        return cls(inputs, clock, limits, weights).plus(columns, target, noise, _PENALTY)

    def plus(self, columns: Columns, target: Floats, noise: Floats, penalty: float) -> Self:
        """A ridge that predicts what this one does, and `target` on top of it."""
        count, sizes = len(self.inputs), self.limits.astype(float) / _CLIP
        values, hours = self._clipped(columns), self._hours(columns)
        grams, moments = np.zeros((HOURS, count, count)), np.zeros((HOURS, count))
        order = np.argsort(hours.astype(np.uint8), kind="stable")
        values = values.take(order, axis=1) / (sizes[:, None] * noise[order])
        target, edges = (target / noise)[order], hours[order].searchsorted(range(HOURS + 1))
        for hour, (start, stop) in enumerate(pairwise(edges)):
            own = values[:, start:stop]
            grams[hour], moments[hour] = own @ own.T, own @ target[start:stop]
        size = _BASIS.shape[1] * count
        gram = np.tensordot(_BASIS[:, :, None] * _BASIS[:, None], grams, (0, 0)).swapaxes(1, 2)
        gram = gram.reshape(size, size) + penalty * np.eye(size)
        solved = np.linalg.solve(gram, (_BASIS.T @ moments).ravel())
        weights = _BASIS @ solved.reshape(_BASIS.shape[1], count) / sizes
        return replace(self, weights=self.weights + weights)

    def predict(self, columns: Columns) -> Floats:
        weights = self.weights[self._hours(columns)]
        predicted: Floats = np.einsum("ir,ri->r", self._clipped(columns), weights)
        return predicted

    def each(self, columns: Columns) -> Iterator[Floats]:
        """What each input adds to the prediction, the most important first."""
        values, hours = self._clipped(columns), self._hours(columns)
        return (values[n] * self.weights[hours, n] for n in np.argsort(-self.importance))

    def scaled(self, factor: float) -> Self:
        return replace(self, weights=self.weights * factor)

    @property
    def importance(self) -> Floats:
        """The variance of the prediction that each input would give alone."""
        variances: Floats = np.mean((self.weights * self.limits / _CLIP) ** 2, axis=0)
        return variances

    def _clipped(self, columns: Columns) -> Columns:
        return columns[self.inputs].clip(-self.limits[:, None], self.limits[:, None])

    def _hours(self, columns: Columns) -> Ints:
        if self.clock is None:
            return np.zeros(columns.shape[1], np.int64)
        hours: Ints = columns[self.clock].astype(np.int64)
        return hours
