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
_FRIDAY_CLOSE = 5 * 24 - 1
_PENALTY = 10_000  # an effect is expected to be a hundredth of a move's noise
_CLIP = 3  # in usual sizes of a feature


def _peaks(hours_apart: int) -> Floats:
    """[HOURS, curves]: each peaks daily at its own hour, and is zero at the next one's."""
    away = (np.arange(HOURS)[:, None] - np.arange(0, 24, hours_apart)) % 24
    peaks: Floats = np.maximum(1 - np.minimum(away, 24 - away) / hours_apart, 0)
    return peaks / float(np.sqrt((peaks**2).sum(axis=1).mean()))


def _hour_basis() -> Floats:
    """[HOURS, curves]: a steady part, one for each end of the week, and three daily ones."""
    hours = np.arange(HOURS)
    ends = [1.5 * np.exp(-np.abs(hours - end) / 7) for end in (2, _FRIDAY_CLOSE)]
    parts = np.column_stack(
        [np.ones(HOURS), *ends, 0.7 * _peaks(4), 0.5 * _peaks(2), 0.5 * _peaks(1)]
    )
    curves, sizes, _ = np.linalg.svd(parts, full_matrices=False)
    basis: Floats = (curves * sizes)[:, sizes > 1e-6]  # the same span and prior, in fewer curves
    return basis


_BASIS = _hour_basis()


@dataclass(frozen=True, eq=False)
class HourlyRidge:
    inputs: Ints  # the features that it weighs
    clock: (
        int | None
    )  # the feature that gives the hour of the week; without one, every row is in hour 0
    limits: Columns  # each input is clipped to this size
    weights: Floats  # [HOURS, inputs]

    @classmethod
    def fit(
        cls, columns: Columns, target: Floats, noise: Floats, inputs: Ints, clock: int | None
    ) -> Self:
        """`noise` is each target's standard deviation, about 1. A noisier row counts for less."""
        count = len(inputs)
        sizes = np.sqrt(np.mean(np.square(columns[inputs]), axis=1, dtype=float)).clip(1e-12)
        empty = cls(inputs, clock, (_CLIP * sizes).astype(np.float32), np.zeros((HOURS, count)))
        values, hours = empty._clipped(columns), empty._hours(columns)
        grams, moments = np.zeros((HOURS, count, count)), np.zeros((HOURS, count))
        order = np.argsort(hours.astype(np.uint8), kind="stable")
        values = values.take(order, axis=1) / (sizes[:, None] * noise[order])
        target, edges = (target / noise)[order], hours[order].searchsorted(range(HOURS + 1))
        for hour, (start, stop) in enumerate(pairwise(edges)):
            own = values[:, start:stop]
            grams[hour], moments[hour] = own @ own.T, own @ target[start:stop]
        size = _BASIS.shape[1] * count
        gram = np.tensordot(_BASIS[:, :, None] * _BASIS[:, None], grams, (0, 0)).swapaxes(1, 2)
        gram = gram.reshape(size, size) + _PENALTY * np.eye(size)
        solved = np.linalg.solve(gram, (_BASIS.T @ moments).ravel())
        return replace(empty, weights=_BASIS @ solved.reshape(_BASIS.shape[1], count) / sizes)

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
