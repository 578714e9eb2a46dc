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
    """Random folds. Each gets its share of every value in `strata`.

    They equal scikit-learn's, whose import would take a third of the time of `effect`.
    """
    draw, fold_of = np.random.RandomState(seed), np.empty(rows, dtype=np.intp)
    in_turn = np.arange(rows) % count
    if strata is None or np.unique(strata, return_counts=True)[1].max() < count:
        fold_of[draw.permutation(rows)] = np.sort(in_turn)
    else:
        values = np.asarray(strata)
        for value in dict.fromkeys(values.tolist()):
            share, in_turn = np.split(in_turn, [np.count_nonzero(values == value)])
            fold_of[values == value] = draw.permutation(np.sort(share))
    return [Fold(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(count)]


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
