"""The curves that a weak learner can draw over one feature's bins.

A shape is a basis, [BINS, curves], scaled so that random weights of size 1 give a curve of size 1.
Ridge regression on it is then a Gaussian process.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from metagate.core.bars import Floats
from metagate.core.features import Role
from metagate.trainer.learning.forest import Columns

Bins = NDArray[np.uint8]

BINS = 24
_WIDTH = 0.2  # of a bin, in standard deviations of a normal feature
_EDGES = (np.arange(1, BINS) - BINS / 2) * _WIDTH
_CENTRES = (np.arange(BINS) - (BINS - 1) / 2) * _WIDTH
_MASS = np.diff(ndtr(_EDGES), prepend=0, append=1)
_SAMPLE = 8_192


def binned(values: Columns, role: Role) -> Bins:
    """By rank, so that neither a feature's scale nor its outliers matter."""
    sample = values[:: len(values) // _SAMPLE | 1]
    if role is Role.CYCLE:
        edges = np.linspace(0, values.max(), BINS + 1)[1:-1]
    else:
        ranked = np.sort(np.r_[sample, -sample] if role is Role.DIRECTION else sample)
        edges = ranked[(ndtr(_EDGES) * len(ranked)).astype(int)]
    bins = np.zeros(len(values), np.uint8)
    for edge in edges.astype(np.float32):
        # A tie goes outwards, so that a mirrored value gets the mirrored bin.
        bins += (values >= edge if edge > 0 else values > edge).view(np.uint8)
    return bins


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


# An odd curve treats buying and selling alike, so each row also counts as its mirror image.
FLAT = np.ones((BINS, 1))
SLOPE = _one(np.tanh(_CENTRES / 1.3))
ODD = _odd(0.7, 4)
FREE = _basis(_near(_CENTRES, _CENTRES, 1.0) + 0.5 * np.outer(_CENTRES, _CENTRES), 5)
BENT = _basis(_near(_CENTRES, _CENTRES, 2.0), 3)
CONTEXT = _basis(_near(np.tanh(_CENTRES), np.tanh(_CENTRES), 0.7), 5)
WAVE = _around(1.2, 5)
SPIKES = _around(0.3, 17)
#: One curve each: an effect that sets in beyond a level, on both sides or on one.
TAILS = [
    _one(np.sign(_CENTRES) * (np.abs(_CENTRES) > level))
    for level in (0, 0.4, 0.8, 1, 1.2, 1.4, 1.6, 2)
]
SIDES = [_one(np.maximum(side * SLOPE[:, 0], 0)) for side in (1, -1)]
#: Two curves each: one effect below a level and another above it.
SPLITS = [
    _basis(np.equal.outer(level < _CENTRES, level < _CENTRES) * 1.0, 2)
    for level in (-1, -0.6, -0.4, -0.2, 0, 0.2, 0.4, 0.6, 0.8, 1.2)
]
