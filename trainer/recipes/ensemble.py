"""Thousands of weak learners, each trusted as far as the evidence for it goes.

A learner is a tiny ridge regression on one or two binned features. Its marginal likelihood says
how much better than noise it explains the target, so their weighted mean is a Bayesian model
average: it leans on a few learners where there is an edge, and stays near zero where there is none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Floats, Ints
from metagate.core.feature_families import Role
from metagate.trainer.learning.cache import Arrays, FitCache
from metagate.trainer.learning.forest import Columns
from metagate.trainer.recipes import shapes
from metagate.trainer.recipes.shapes import BINS, Bins

#: How large an effect may be, against the noise of one row.
SIZES = np.array([0.02, 0.04, 0.08, 0.16])
# Each stage explains what those before it left, so several edges can add up. These are the odds,
# beforehand, that there is only noise for it to find. Most markets have some pattern before costs.
_NOISE_ODDS = (0.2, 1, 1)
_MOST_PAIRS = 24  # that a stage keeps
_LEAST_TRUST = 1 / 500  # of the most trusted pair's


@dataclass(frozen=True, eq=False)
class Kind:
    """Learners for every feature in a role, or every pair in two roles, in each of some shapes."""

    prior: float
    shapes: Floats  # [shapes, cells, curves]
    role: Role
    context: Role | None = None  # a direction here means one of the slow trends

    @cached_property
    def curves(self) -> Floats:
        """[cells, shapes * curves]"""
        return np.concatenate(self.shapes, axis=-1)

    @cached_property
    def squares(self) -> Floats:
        """[cells, shapes * curves * curves]: the product of every two curves of a shape."""
        products = self.shapes[..., :, None] * self.shapes[..., None, :]
        return np.concatenate(products.reshape(*products.shape[:2], -1), axis=-1)


KINDS = [
    Kind(4, shapes.SLOPE, Role.DIRECTION),
    Kind(1, shapes.ODD, Role.DIRECTION),
    Kind(2, shapes.TAILS, Role.DIRECTION),
    Kind(1, shapes.ONE_SIDE, Role.DIRECTION),
    Kind(1, shapes.FREE, Role.DIRECTION),
    Kind(1, shapes.FREE, Role.CONTEXT),
    Kind(1, shapes.WAVE, Role.CYCLE),
    Kind(0.5, shapes.SPIKES, Role.CYCLE),
    Kind(1, shapes.SLOPE_BY_CONTEXT, Role.DIRECTION, Role.CONTEXT),
    Kind(2, shapes.TWO_REGIMES, Role.DIRECTION, Role.CONTEXT),
    Kind(1.5, shapes.ONE_REGIME, Role.DIRECTION, Role.CONTEXT),
    Kind(0.5, shapes.ONE_SIDE_BY_CONTEXT, Role.DIRECTION, Role.CONTEXT),
    Kind(1, shapes.SLOPE_BY_TIME, Role.DIRECTION, Role.CYCLE),
    Kind(1, shapes.WITH_OR_AGAINST, Role.DIRECTION, Role.DIRECTION),
    Kind(0.5, shapes.WITH_AND_AGAINST, Role.DIRECTION, Role.DIRECTION),
]


class Vote(NamedTuple):
    """All the learners on one pair of features. A single feature is paired with itself."""

    features: tuple[int, int]
    trust: float  # the chance that the edge lies in this pair
    table: Floats  # their expected target in each cell, already weighted by trust

    def predict(self, bins: Bins) -> Floats:
        first, second = self.features
        cells: NDArray[np.uint16] = bins[first].astype(np.uint16) * BINS + bins[second]
        return self.table.take(cells)


@dataclass(frozen=True, eq=False)
class Ensemble:
    edges: Columns
    votes: list[Vote]  # the most trusted first

    @classmethod
    def fit(
        cls,
        columns: Columns,
        target: Floats,
        roles: Sequence[Role | None],
        trends: Sequence[int],
        fit_cache: FitCache,
    ) -> Self:
        """`target` has a variance of 1. A feature with no role is left out.

        `trends` are the slow directions among the features.
        """

        def learn() -> Arrays:
            edges = shapes.bin_edges(columns, roles)
            votes = _learn(shapes.binned(columns, edges), target, tuple(roles), tuple(trends))
            fields = zip(*sorted(votes, key=lambda vote: -vote.trust), strict=True)
            return dict(zip(Vote._fields, map(np.array, fields), strict=True), edges=edges)

        learnt = fit_cache.get(learn, repr([roles, trends]), columns, target)
        pairs = map(tuple, learnt["features"].tolist())
        return cls(learnt["edges"], list(map(Vote, pairs, learnt["trust"], learnt["table"])))

    def each(self, columns: Columns) -> Iterator[Floats]:
        """What each vote adds to the prediction."""
        bins = shapes.binned(columns, self.edges)
        return (vote.predict(bins) for vote in self.votes)

    def predict(self, columns: Columns) -> Floats:
        return sum(self.each(columns), np.zeros(columns.shape[1]))

    def trusted_features(self, most: int) -> Ints:
        trust = np.zeros(len(self.edges))
        for vote in self.votes:
            trust[list(vote.features)] += vote.trust
        ranked = np.argsort(-trust, kind="stable")[:most]
        return np.sort(ranked[trust[ranked] >= trust.max() / 100])


class _Batch:
    """The learners of one kind. Arrays run by effect size, pair, shape and curve."""

    def __init__(self, kind: Kind, pairs: Ints, counts: Floats) -> None:
        self.pairs, self._curves = pairs, kind.curves
        count, _, curves = kind.shapes.shape
        gram = (counts[pairs] @ kind.squares).reshape(len(pairs), count, curves, curves)
        strength, self._axes = np.linalg.eigh(gram)
        sizes = SIZES[:, None, None, None]
        self._variance = 1 / (np.maximum(strength, 0) + sizes**-2)
        self._log_prior = np.log(kind.prior / (len(SIZES) * count * len(pairs)))
        self._log_prior += np.log(self._variance / sizes**2).sum(axis=-1) / 2

    def fit(self, sums: Floats) -> Floats:
        """The log of each learner's prior times its evidence against noise."""
        seen = (sums[self.pairs] @ self._curves).reshape(self._axes.shape[:-1])
        along_axes = np.einsum("psc,psca->psa", seen, self._axes)
        self._weights = along_axes * self._variance
        scores: Floats = (self._weights * along_axes).sum(axis=-1) / 2 + self._log_prior
        return scores

    def tables(self, trust: Floats) -> Floats:
        """[pair, cell]: the latest fits, weighted."""
        along_axes = (trust[..., None] * self._weights).sum(axis=0)
        weights = np.einsum("psa,psca->psc", along_axes, self._axes)
        tables: Floats = weights.reshape(len(weights), -1) @ self._curves.T
        return tables


def _learn(
    bins: Bins, target: Floats, roles: tuple[Role | None, ...], trends: tuple[int, ...]
) -> Iterator[Vote]:
    pairs, pairs_by_kind = _all_pairs(roles, trends)
    both = _sum_by_cell(bins, pairs, target + 1j)  # sums and counts, in one pass over the rows
    sums, counts = both.real.copy(), both.imag.copy()
    batches = [_Batch(kind, own, counts) for kind, own in pairs_by_kind if len(own)]
    for stage, odds in enumerate(_NOISE_ODDS):
        noise = np.log(odds * sum(kind.prior for kind in KINDS))
        if stage:
            sums = _sum_by_cell(bins, pairs, target)
        scores = [batch.fit(sums) for batch in batches]
        best = max(noise, *(score.max() for score in scores))
        total = best + np.log(np.exp(noise - best) + sum(np.exp(s - best).sum() for s in scores))
        chance_of_noise = np.exp(noise - total)
        if stage and chance_of_noise > 1 / 2:
            return
        trust, tables = np.zeros(len(pairs)), np.zeros_like(sums)
        for batch, score in zip(batches, scores, strict=True):
            own = np.exp(score - total)
            trust[batch.pairs] += own.sum(axis=(0, 2))
            tables[batch.pairs] += batch.tables(own)
        for n in np.argsort(-trust, kind="stable")[:_MOST_PAIRS]:
            if trust[n] >= trust.max() * _LEAST_TRUST:
                yield (vote := Vote(tuple(pairs[n].tolist()), trust[n], tables[n].copy()))
                target = target - vote.predict(bins)
        if chance_of_noise > odds / 4:
            return


@cache
def _all_pairs(
    roles: tuple[Role | None, ...], trends: tuple[int, ...]
) -> tuple[Ints, list[tuple[Kind, Ints]]]:
    """Every pair of features that has a learner, and for each kind its places in that list."""

    def having(wanted: Role) -> list[int]:
        also = wanted if wanted is Role.CYCLE else Role.UNKNOWN
        return [n for n, role in enumerate(roles) if role in (wanted, also)]

    def pairs_of(kind: Kind) -> list[tuple[int, int]]:
        if not kind.context:
            return [(own, own) for own in having(kind.role)]
        others = trends if kind.context is Role.DIRECTION else having(kind.context)
        return [(own, other) for own in having(kind.role) for other in others if own != other]

    places: dict[tuple[int, int], int] = {}
    by_kind = [
        (kind, np.array([places.setdefault(pair, len(places)) for pair in pairs_of(kind)], int))
        for kind in KINDS
    ]
    return np.array(list(places)), by_kind


@numba.njit(cache=True, nogil=True)
def _sum_by_cell(bins: Bins, pairs: Ints, values: NDArray[Any]) -> NDArray[Any]:
    sums = np.zeros((len(pairs), BINS, BINS), values.dtype)
    for n in range(len(pairs)):
        first, second, cells = bins[pairs[n, 0]], bins[pairs[n, 1]], sums[n]
        for row in range(len(values)):
            cells[first[row], second[row]] += values[row]
    return sums.reshape(len(pairs), -1)
