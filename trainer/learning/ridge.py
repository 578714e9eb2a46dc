"""A ridge regression whose weights change smoothly through the day.

The edges of real markets tend to be spread thinly over many recent moves, and to differ by
session. No single feature shows such an edge, and trees approximate it poorly.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.trainer.learning.forest import Columns

HOURS = 24
_PENALTY = 10_000  # an effect is expected to be a hundredth of a move's noise
_CLIP = 3  # in usual sizes of a feature


def _peaks(hours_apart: int) -> Floats:
    """[HOURS, curves]: each rises to a peak at its own hour, and is zero at the next one's."""
    away = (np.arange(HOURS)[:, None] - np.arange(0, HOURS, hours_apart)) % HOURS
    peaks: Floats = np.maximum(1 - np.minimum(away, HOURS - away) / hours_apart, 0)
    return peaks / float(np.sqrt((peaks**2).sum(axis=1).mean()))


def _hour_basis() -> Floats:
    """[HOURS, curves]: a weight is the sum of a steady part, a broad one and a fine one."""
    parts = np.column_stack([np.ones(HOURS), 0.7 * _peaks(4), 0.7 * _peaks(2)])
    curves, sizes, _ = np.linalg.svd(parts, full_matrices=False)
    basis: Floats = (curves * sizes)[:, sizes > 1e-6]  # the same span and prior, in fewer curves
    return basis


_BASIS = _hour_basis()


@dataclass(frozen=True, eq=False)
class HourlyRidge:
    inputs: Ints  # the features that it weighs
    clock: int | None  # the feature that gives the hour; without one, every row is in hour 0
    limits: Columns  # each input is clipped to this size
    weights: Floats  # [HOURS, inputs]

    @classmethod
    def fit(cls, columns: Columns, target: Floats, inputs: Ints, clock: int | None) -> Self:
        """`target` has a variance of about 1."""
        count = len(inputs)
        sizes = np.sqrt(np.mean(np.square(columns[inputs]), axis=1, dtype=float)).clip(1e-12)
        empty = cls(inputs, clock, (_CLIP * sizes).astype(np.float32), np.zeros((HOURS, count)))
        values, hours = empty._clipped(columns), empty._hours(columns)
        grams, moments = np.zeros((HOURS, count, count)), np.zeros((HOURS, count))
        for hour in range(HOURS):
            rows = np.flatnonzero(hours == hour)
            own = values.take(rows, axis=1) / sizes[:, None]
            grams[hour], moments[hour] = own @ own.T, own @ target[rows]
        size = _BASIS.shape[1] * count
        gram = np.einsum("ha,hb,hij->aibj", _BASIS, _BASIS, grams, optimize=True)
        gram = gram.reshape(size, size) + _PENALTY * np.eye(size)
        solved = np.linalg.solve(gram, (_BASIS.T @ moments).ravel())
        return replace(empty, weights=_BASIS @ solved.reshape(_BASIS.shape[1], count) / sizes)

    def predict(self, columns: Columns) -> Floats:
        weights = self.weights[self._hours(columns)]
        predicted: Floats = np.einsum("ir,ri->r", self._clipped(columns), weights)
        return predicted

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
