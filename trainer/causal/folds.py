"""Ways to split rows, so that each is predicted by a model that never saw it."""

import warnings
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
    # This import takes half a second, which folds in time do without.
    from sklearn.model_selection import KFold, StratifiedKFold

    stratify = strata is not None and np.unique(strata, return_counts=True)[1].max() >= count
    splitter = (StratifiedKFold if stratify else KFold)(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        # A stratum with fewer rows than folds is still spread as evenly as it can be.
        warnings.filterwarnings("ignore", "The least populated class")
        return [Fold(*pair) for pair in splitter.split(np.empty(rows), strata)]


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


def rows_of_clusters(folds: list[Fold], clusters: Rows) -> list[Fold]:
    """Turn folds of clusters into folds of their rows. `clusters` has each row's cluster."""
    return [Fold(*(np.flatnonzero(np.isin(clusters, part)) for part in fold)) for fold in folds]
