"""Thousands of weak learners, each trusted as far as the evidence for it goes.

A learner is a tiny ridge regression on one or two binned features. Its marginal likelihood says
how much better than noise it explains the target, so their weighted mean is a Bayesian model
average: it leans on a few learners where there is an edge, and stays near zero where there is none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Floats, Ints
from metagate.core.features import Role
from metagate.trainer.recipes import shapes
from metagate.trainer.recipes.shapes import BINS, Bins

#: How large an effect may be, against the noise of one row.
SIZES = np.array([0.02, 0.04, 0.08, 0.16])
_STAGES = 3  # each explains what those before it left, so several edges can add up
_MOST_PAIRS = 24  # that a stage keeps


class Kind(NamedTuple):
    """Learners for every feature in a role, or every pair in two roles, in each of some shapes."""

    prior: float
    role: Role
    own_shapes: Sequence[Floats]
    context: Role | None = None
    context_shapes: Sequence[Floats] = (shapes.FLAT,)


KINDS = [
    Kind(4, Role.DIRECTION, [shapes.SLOPE]),
    Kind(1, Role.DIRECTION, [shapes.ODD]),
    Kind(2, Role.DIRECTION, shapes.TAILS),
    Kind(1, Role.DIRECTION, shapes.SIDES),
    Kind(1, Role.DIRECTION, [shapes.FREE]),
    Kind(1, Role.CONTEXT, [shapes.FREE]),
    Kind(1, Role.CYCLE, [shapes.WAVE]),
    Kind(0.5, Role.CYCLE, [shapes.SPIKES]),
    Kind(1, Role.DIRECTION, [shapes.SLOPE], Role.CONTEXT, [shapes.CONTEXT]),
    Kind(2, Role.DIRECTION, [shapes.SLOPE], Role.CONTEXT, shapes.SPLITS),
    Kind(0.5, Role.DIRECTION, shapes.SIDES, Role.CONTEXT, [shapes.BENT]),
    Kind(1, Role.DIRECTION, [shapes.SLOPE], Role.CYCLE, [shapes.WAVE]),
]


@dataclass(frozen=True, eq=False)
class Vote:
    """All the learners on one pair of features. A single feature is paired with itself."""

    features: tuple[int, int]
    trust: float  # the chance that the edge lies in this pair
    table: Floats  # [BINS, BINS]: their expected target, already weighted by trust

    def predict(self, bins: Bins) -> Floats:
        first, second = self.features
        cells: NDArray[np.uint16] = bins[first].astype(np.uint16) * BINS + bins[second]
        return self.table.take(cells)


class _Batch:
    """The learners of one kind, by shape, pair and curve."""

    def __init__(self, kind: Kind, pairs: Ints, counts: Floats) -> None:
        self.pairs = pairs
        self._across = np.stack([a for a in kind.own_shapes for _ in kind.context_shapes])[:, None]
        self._along = np.stack([b for _ in kind.own_shapes for b in kind.context_shapes])[:, None]
        self._log_prior = np.log(kind.prior / (len(SIZES) * len(self._across) * len(pairs)))
        a, b = self._across.shape[-1], self._along.shape[-1]
        gram = _squares(self._across).mT @ counts[pairs] @ _squares(self._along)
        gram = gram.reshape(-1, len(pairs), a, a, b, b).swapaxes(3, 4)
        strength, self._axes = np.linalg.eigh(gram.reshape(-1, len(pairs), a * b, a * b))
        # [size, shape, pair, curve]
        precision = np.maximum(strength, 0) + SIZES[:, None, None, None] ** -2
        self._variance = 1 / precision
        self._complexity = np.log(precision * SIZES[:, None, None, None] ** 2).sum(axis=-1)

    def fit(self, sums: Floats) -> Floats:
        """The log of each learner's prior times its evidence against noise."""
        seen = self._across.mT @ sums[self.pairs] @ self._along
        along_axes = (seen.reshape(*seen.shape[:2], 1, -1) @ self._axes)[:, :, 0]
        self._weights = along_axes * self._variance
        explained = (self._weights * along_axes).sum(axis=-1)
        scores: Floats = (explained - self._complexity) / 2 + self._log_prior
        return scores

    def tables(self, trust: Floats) -> Floats:
        """[pair, BINS, BINS]: the latest fits, weighted."""
        weights = self._axes @ (trust[..., None] * self._weights).sum(axis=0)[..., None]
        weights = weights.reshape(*weights.shape[:2], self._across.shape[-1], -1)
        # One product over shapes and curves together, which sums the shapes on the way.
        rows = np.concatenate(self._across @ weights, axis=-1)
        tables: Floats = rows @ np.concatenate(self._along[:, 0].mT)
        return tables


def learn(bins: Bins, roles: Sequence[Role], target: Floats) -> list[Vote]:
    """The most trusted first. `target` has a variance of 1, and `bins` a column for each value."""
    listed = [(kind, list(_pairs(kind, roles))) for kind in KINDS]
    places = {pair: n for n, pair in enumerate(dict.fromkeys(p for _, ps in listed for p in ps))}
    pairs = np.array(list(places))
    counts = _sum_by_cell(bins, pairs, np.ones(len(target)))
    batches = [
        _Batch(kind, np.array([places[pair] for pair in own]), counts)
        for kind, own in listed
        if own
    ]
    noise = np.log(sum(kind.prior for kind in KINDS))  # as likely as all edges together
    votes: list[Vote] = []
    for _ in range(_STAGES):
        sums = _sum_by_cell(bins, pairs, target)
        scores = [batch.fit(sums) for batch in batches]
        total = np.logaddexp.reduce([noise, *(np.logaddexp.reduce(s, axis=None) for s in scores)])
        odds = total - noise  # the log of one over the chance that all that is left is noise
        if votes and odds < np.log(2):  # the first stage always votes, so that there is a signal
            break
        trust, tables = np.zeros(len(pairs)), np.zeros_like(sums)
        for batch, score in zip(batches, scores, strict=True):
            own = np.exp(score - total)
            trust[batch.pairs] += own.sum(axis=(0, 1))
            tables[batch.pairs] += batch.tables(own)
        for n in np.argsort(-trust, kind="stable")[:_MOST_PAIRS]:
            if trust[n] >= trust.max() / 500:
                votes.append(Vote(tuple(pairs[n].tolist()), trust[n], tables[n]))
                target = target - votes[-1].predict(bins)
        if odds < np.log(4):
            break
    return sorted(votes, key=lambda vote: -vote.trust)


def _pairs(kind: Kind, roles: Sequence[Role]) -> Iterator[tuple[int, int]]:
    def having(wanted: Role) -> list[int]:
        also = wanted if wanted is Role.CYCLE else Role.UNKNOWN
        return [n for n, role in enumerate(roles) if role in (wanted, also)]

    for first in having(kind.role):
        if kind.context:
            yield from ((first, second) for second in having(kind.context) if second != first)
        else:
            yield first, first


def _squares(basis: Floats) -> Floats:
    """The product of every two curves."""
    return (basis[..., :, None] * basis[..., None, :]).reshape(*basis.shape[:-1], -1)


@numba.njit(cache=True, nogil=True)
def _sum_by_cell(bins: Bins, pairs: Ints, values: Floats) -> Floats:
    sums = np.zeros((len(pairs), BINS, BINS))
    for n in range(len(pairs)):
        first, second, cells = bins[pairs[n, 0]], bins[pairs[n, 1]], sums[n]
        for row in range(len(values)):
            cells[first[row], second[row]] += values[row]
    return sums
