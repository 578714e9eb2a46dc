"""The curves that a weak learner can draw over the bins of one feature or of two.

A shape is a basis, [BINS * BINS, curves], scaled so that random weights of size 1 give a curve of
size 1. Ridge regression on it is then a Gaussian process.
"""

from collections.abc import Iterable, Sequence

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from metagate.core.bars import Floats
from metagate.core.feature_families import Role
from metagate.trainer.learning.forest import Columns

Bins = NDArray[np.uint8]
BINS = 24
_WIDTH = 0.2  # of a bin, in standard deviations of a normal feature
_EDGES = (np.arange(1, BINS) - BINS / 2) * _WIDTH
_CENTRES = (np.arange(BINS) - (BINS - 1) / 2) * _WIDTH
_MASS = np.diff(ndtr(_EDGES), prepend=0, append=1)
_SAMPLE = 4_096


def bin_edges(columns: Columns, roles: Sequence[Role | None]) -> Columns:
    """[features, BINS - 1]. They go by rank, so neither scale nor outliers matter."""
    edges = np.empty((len(roles), BINS - 1), np.float32)
    for own, values, role in zip(edges, columns, roles, strict=True):
        sample = values[:: len(values) // _SAMPLE | 1]
        if role is Role.CYCLE:
            own[:] = np.linspace(0, values.max(), BINS + 1)[1:-1]
        else:
            mirrored = np.concatenate([sample, -sample]) if role is Role.DIRECTION else sample
            own[:] = np.sort(mirrored)[(ndtr(_EDGES) * len(mirrored)).astype(int)]
    # A tie goes outwards, so that a mirrored value gets the mirrored bin.
    return np.where(edges > 0, np.nextafter(edges, np.float32(0)), edges)


def binned(columns: Columns, edges: Columns) -> Bins:
    bins = np.zeros(columns.shape, np.uint8)
    for own, values, borders in zip(bins, columns, edges, strict=True):
        _count_edges_below(np.ascontiguousarray(values), borders, own)
    return bins


@numba.njit(cache=True, nogil=True)
def _count_edges_below(values: Columns, edges: Columns, counts: Bins) -> None:
    for edge in edges:
        for row in range(len(values)):
            counts[row] += values[row] > edge


def _basis(covariance: Floats, curves: int, mass: Floats = _MASS) -> Floats:
    root = np.sqrt(mass)
    sizes, vectors = np.linalg.eigh(covariance * np.outer(root, root))
    sizes, vectors = sizes[-curves:], vectors[:, -curves:]
    basis: Floats = vectors * np.sqrt(sizes / sizes.sum()) / root[:, None]
    return basis


def _near(a: Floats, b: Floats, reach: float) -> Floats:
    return np.exp(-0.5 * (np.subtract.outer(a, b) / reach) ** 2)


def _one(curve: Floats) -> Floats:
    return _basis(np.outer(curve, curve), 1)


def _around(reach: float, curves: int) -> Floats:
    angles = np.arange(BINS) * 2 * np.pi / BINS
    covariance = np.exp((np.cos(np.subtract.outer(angles, angles)) - 1) / reach**2)
    return _basis(covariance, curves, np.full(BINS, 1 / BINS))


def _odd(reach: float, curves: int) -> Floats:
    bends = _near(_CENTRES, _CENTRES, reach) - _near(_CENTRES, -_CENTRES, reach)
    return _basis(bends + np.outer(_CENTRES, _CENTRES), curves)


_FLAT = np.ones((BINS, 1))


def _shapes(own: Iterable[Floats], context: Sequence[Floats] = (_FLAT,)) -> Floats:
    """[shapes, cells, curves]: each basis on one feature, times each basis on the other."""
    return np.stack([np.kron(first, second) for first in own for second in context]).astype(float)


# An odd curve treats buying and selling alike, so each row also counts as its mirror image.
_SLOPE = _one(np.tanh(_CENTRES / 1.3))
_SIDES = [_one(np.maximum(side * _SLOPE[:, 0], 0)) for side in (1, -1)]
_WAVE = _around(1.2, 5)
_ABOVE = [level < _CENTRES for level in (-1, -0.6, -0.4, -0.2, 0, 0.2, 0.4, 0.6, 0.8, 1.2)]

SLOPE = _shapes([_SLOPE])
ODD = _shapes([_odd(0.7, 4)])
FREE = _shapes([_basis(_near(_CENTRES, _CENTRES, 1.0) + 0.5 * np.outer(_CENTRES, _CENTRES), 5)])
WAVE = _shapes([_WAVE])
SPIKES = _shapes([_around(0.3, 17)])
#: An effect that sets in beyond a level, on both sides.
TAILS = _shapes(
    _one(np.sign(_CENTRES) * (np.abs(_CENTRES) > level))
    for level in (0, 0.4, 0.8, 1, 1.2, 1.4, 1.6, 2)
)
#: An effect on one side only.
ONE_SIDE = _shapes(_SIDES)

#: A slope that changes smoothly with the context, or with the time.
SLOPE_BY_CONTEXT = _shapes([_SLOPE], [_basis(_near(np.tanh(_CENTRES), np.tanh(_CENTRES), 0.7), 5)])
SLOPE_BY_TIME = _shapes([_SLOPE], [_WAVE])
ONE_SIDE_BY_CONTEXT = _shapes(_SIDES, [_basis(_near(_CENTRES, _CENTRES, 2.0), 3)])
#: One slope below a level of the context, and another above it.
TWO_REGIMES = _shapes([_SLOPE], [_basis(np.equal.outer(at, at) * 1.0, 2) for at in _ABOVE])
#: A slope on one side of such a level, and nothing on the other.
ONE_REGIME = _shapes([_SLOPE], [_one(part.astype(float)) for at in _ABOVE for part in (at, ~at)])
#: A slope that counts only where it agrees with a trend, or only where it goes against it.
WITH_OR_AGAINST = np.stack(
    [np.sqrt(2) * _SLOPE * (way * np.outer(_CENTRES, _CENTRES) > 0) for way in (1, -1)]
).reshape(2, -1, 1)
#: One slope with the trend, and another against it.
WITH_AND_AGAINST = WITH_OR_AGAINST.T / np.sqrt(2)
