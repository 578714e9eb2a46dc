"""Ways to split rows, so that each is predicted by a model that never saw it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Rows = NDArray[np.intp]


class Fold(NamedTuple):
    """Row numbers, in rising order."""

    train: Rows
    test: Rows


def k_fold(rows: int, count: int, seed: int = 0, strata: ArrayLike | None = None) -> list[Fold]:
    """Random folds. Each gets its share of every value in `strata`."""
    order = np.random.default_rng(seed).permutation(rows)
    if strata is not None:
        order = order[np.argsort(np.asarray(strata)[order], kind="stable")]
    home = np.empty(rows, np.intp)
    home[order] = np.arange(rows) % count
    return [Fold(np.flatnonzero(home != k), np.flatnonzero(home == k)) for k in range(count)]


def leave_one_out(rows: int) -> list[Fold]:
    return time_blocks(rows, rows)


def time_blocks(rows: int, count: int, gap: int = 0) -> list[Fold]:
    """Runs of neighbouring rows. Training leaves out `gap` more rows on each side of the run."""
    every = np.arange(rows)
    edges = [rows * k // count for k in range(count + 1)]
    return [
        Fold(np.r_[every[: max(start - gap, 0)], every[stop + gap :]], every[start:stop])
        for start, stop in pairwise(edges)
    ]
