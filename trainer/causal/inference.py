"""Slopes and means with their standard errors, for independent, clustered or serial rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metagate.trainer.causal.folds import Rows

Floats = NDArray[np.float64]

_MAX_COSINES = 512
_MAX_BATCHES = 8192
_ROWS_USED_BY_A_SLOPE, _ROWS_USED_BY_MODELS = 4, 20  # measured on simulated AR(1) series
_CLUSTERS_USED_BY_MODELS = 4  # measured on 40 simulated clusters of uneven size
_MAX_LEVERAGE = 0.9
_TOLERATED_BIAS = 0.02  # of a long-run variance


class Estimate(NamedTuple):
    value: float
    std_error: float
    degrees_of_freedom: float  # of the Student's t that `t` follows if the true value is zero

    @property
    def t(self) -> float:
        return self.value / self.std_error if self.std_error > 0 else 0.0

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        from scipy.special import stdtrit  # slow to import, and a verdict needs only `t`

        reach = self.std_error * float(stdtrit(self.degrees_of_freedom, (1 + level) / 2))
        return self.value - reach, self.value + reach

    @property
    def p_value(self) -> float:
        """Two-sided."""
        from scipy.special import stdtr

        if self.std_error == 0 and self.value != 0:
            return 0.0
        return 2 * float(stdtr(self.degrees_of_freedom, -abs(self.t)))


def slope(
    outcome: ArrayLike, treatment: ArrayLike, *, serial: bool = False, clusters: Rows | None = None
) -> Estimate:
    """The slope of one residual on another, through the origin.

    The error allows for unequal variances and, if `serial`, for rows that depend on their
    neighbours. Rows that share a number in `clusters` may depend on each other in any way.
    A treatment that is zero throughout has slope 0 and an infinite error.
    """
    column = np.asarray(treatment, dtype=np.float64)
    if not column.any():
        return Estimate(0.0, math.inf, 1.0)
    return slopes(outcome, column[:, None], serial=serial, clusters=clusters)[0]


def slopes(
    outcome: ArrayLike,
    treatments: ArrayLike,
    *,
    serial: bool = False,
    clusters: Rows | None = None,
    modelled: bool = False,
) -> list[Estimate]:
    """As `slope`, for each column of `treatments` with the others held fixed."""
    y, d = np.asarray(outcome, dtype=np.float64), np.asarray(treatments, dtype=np.float64)
    weights = np.linalg.inv(d.T @ d) @ d.T  # each slope is a weighted sum of the outcomes
    values = weights @ y
    errors = y - d @ values
    return [
        from_influence(
            value, row * errors, row, serial=serial, clusters=clusters, modelled=modelled
        )
        for value, row in zip(values, weights, strict=True)
    ]


def mean(values: ArrayLike, *, serial: bool = False) -> Estimate:
    x = np.asarray(values, dtype=np.float64)
    return from_influence(x.mean(), (x - x.mean()) / len(x), np.ones(len(x)), serial=serial)


def from_influence(
    value: float,
    influence: Floats,
    weights: Floats,
    *,
    serial: bool,
    clusters: Rows | None = None,
    modelled: bool = False,
) -> Estimate:
    """`influence` is each row's share of the error in `value`, and `weights` how much it counts.

    It is `modelled` if it comes from the residuals of models, whose own noise they do not show.
    """
    if clusters is not None:
        # The clusters are the independent observations. The estimate leans toward a heavy one,
        # which shrinks that cluster's residuals, so they are scaled back up by its leverage.
        squares = np.bincount(clusters, np.square(weights / np.abs(weights).max()))
        leverage = np.minimum(squares / squares.sum(), _MAX_LEVERAGE)
        influence, weights = np.bincount(clusters, influence) / (1 - leverage), np.sqrt(squares)
    rows = _effective_rows(weights)
    variance, freedom = float(influence @ influence), math.inf
    if serial and variance:
        plain, (variance, freedom) = variance, _long_run(influence)
        # Dependent rows count as fewer, and a fit to few rows makes its residuals too small.
        used_up = _ROWS_USED_BY_A_SLOPE / rows + modelled * _ROWS_USED_BY_MODELS / len(influence)
        variance *= 1 + min(used_up * variance / plain, 1)
    if clusters is not None and modelled:  # models that learn from few clusters are noisy
        variance *= 1 + _CLUSTERS_USED_BY_MODELS / rows
    return Estimate(float(value), math.sqrt(variance), max(min(freedom, rows - 1), 1.0))


def _effective_rows(weights: Floats) -> float:
    """How many equal rows would measure the variance of this weighted sum as well."""
    squares = np.square(weights / np.abs(weights).max())
    return float(squares.sum() ** 2 / (squares @ squares))


def autocorrelation(series: Floats) -> float:
    """The correlation of each value with the next."""
    centred = series - series.mean()
    total = centred @ centred
    return float(centred[1:] @ centred[:-1] / total) if total else 0.0


def _long_run(series: Floats) -> tuple[float, int]:
    """The variance of a dependent series' sum, and that figure's degrees of freedom.

    This is the equal-weighted cosine estimator: the mean power of the slowest cosines. It keeps
    its level better than Newey-West, and takes fewer cosines the longer the series remembers.
    """
    count = min(0.4 * len(series) ** (2 / 3), _MAX_COSINES)
    if len(series) > _MAX_BATCHES:  # slow cosines cannot tell the rows of a batch apart
        series = np.add.reduceat(series, np.arange(_MAX_BATCHES) * len(series) // _MAX_BATCHES)
    size = len(series)
    if (memory := autocorrelation(series)) > 0:
        flat_until = (1 - memory) * math.sqrt(3 * _TOLERATED_BIAS / memory)  # radians, for AR(1)
        count = min(count, size * flat_until / math.pi)
    cosines = np.arange(1, min(max(round(count), 4), max(size - 1, 1)) + 1)
    spectrum = np.fft.rfft(series, 2 * size)[cosines] * np.exp(-0.5j * np.pi * cosines / size)
    return 2 * float(np.mean(spectrum.real**2)), len(cosines)
