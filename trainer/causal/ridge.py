"""A ridge regression, linear or logistic, with those curves and interactions that the data support.

Trees approach a slope in steps, and what they miss of a confounder ends up in the effect. So
the default learner starts from this fit and leaves only the remainder to CatBoost.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from metagate.trainer.causal.folds import Rows
from metagate.trainer.causal.inference import Floats
from metagate.trainer.learning.forest import sigmoid

#: Makes one more column from the standardised ones.
Term = Callable[[Floats], Floats]

_MIN_ROWS_TO_SEARCH, _SEARCHED_ROWS = 50, 20_000
_MULTIPLIED_COLUMNS, _BENT_COLUMNS = 16, 8
_MAX_CHOSEN = 25
_REACH = 3.0  # in standard deviations, as are the knots below
_SHAPES: list[tuple[Term, Floats]] = [
    (np.abs, np.linspace(-1.5, 1.5, 7)),
    (np.sign, np.linspace(-1.5, 1.5, 25)),
    (lambda z: np.tanh(1.5 * z), np.linspace(-1.5, 1.5, 5)),
    (lambda z: np.exp(-z * z), np.linspace(-1.5, 1.5, 5)),
]
_PENALTIES = np.r_[1e-10, np.logspace(-5, 3, 25)]  # for each row


class RidgeModel:
    """Columns that clearly matter are not shrunk, so a few among many keep their full slope."""

    def __init__(
        self, x: Floats, y: Floats, weights: Floats, *, logistic: bool, clusters: Rows | None = None
    ) -> None:
        self._logistic = logistic
        self._centre, self._scale = x.mean(axis=0), scale_of(x)
        z = (x - self._centre) / self._scale
        # Clip far-out values. Few rows lie there, so interactions and log odds would run away.
        reach = np.where(((x == 0) | (x == 1)).all(axis=0), np.inf, _REACH)
        self._range = np.maximum(z.min(axis=0), -reach), np.minimum(z.max(axis=0), reach)
        self._terms: list[Term] = []
        if len(y) < _MIN_ROWS_TO_SEARCH:
            self._fit(x, y, weights, [0])
            return

        some = slice(None, None, len(y) // _SEARCHED_ROWS + 1)
        design, root = self.design(x[some]), np.sqrt(weights[some])
        clusters = None if clusters is None else clusters[some]
        clear = [0, *_choose(design, design[:, :1], y[some], root)]
        self._fit(x, y, weights, clear)

        strongest = _by_strength(z, y)
        bent = strongest[np.isfinite(reach[strongest])][:_BENT_COLUMNS]
        terms = _candidates(strongest[:_MULTIPLIED_COLUMNS], bent)
        error, curvature = self._errors(design, y[some])
        candidates, root = self._columns(x[some], terms), root * np.sqrt(curvature)
        chosen = _choose(candidates, design[:, clear], error / curvature, root, clusters)
        if chosen:
            self._terms = [terms[k] for k in chosen]
            self._fit(x, y, weights, clear + list(range(-len(chosen), 0)))

    def __call__(self, x: Floats) -> Floats:
        """The prediction; in log odds if logistic."""
        return self.design(x) @ self._coefficients

    def design(self, x: Floats) -> Floats:
        z = (x - self._centre) / self._scale
        straight = z.clip(*self._range) if self._logistic else z
        return np.column_stack([np.ones(len(x)), straight, self._columns(x, self._terms)])

    def _columns(self, x: Floats, terms: Sequence[Term]) -> Floats:
        z = np.asfortranarray(np.clip((x - self._centre) / self._scale, *self._range))
        columns = np.empty((len(x), len(terms)), order="F")
        for k, term in enumerate(terms):
            columns[:, k] = term(z)
        return columns

    def _fit(self, x: Floats, y: Floats, weights: Floats, clear: list[int]) -> None:
        design = self.design(x)
        penalties = np.full(design.shape[1], _best_penalty(design, y, weights, clear))
        penalties[clear] = 1e-10 * len(y)
        if self._logistic:
            # On the scale of log odds. The floor keeps a separable treatment's slope finite.
            penalties[1:] = np.maximum(penalties[1:] * y.var(), 0.01)
        self._coefficients = np.zeros(design.shape[1])
        for _ in range(25 if self._logistic else 1):  # Newton's method
            error, curvature = self._errors(design, y)
            step = np.linalg.solve(
                (design.T * (weights * curvature)) @ design + np.diag(penalties),
                design.T @ (weights * error) - penalties * self._coefficients,
            )
            self._coefficients += step
            if np.abs(step).max() < 1e-4:
                break

    def _errors(self, design: Floats, y: Floats) -> tuple[Floats, Floats]:
        fitted = design @ self._coefficients
        if not self._logistic:
            return y - fitted, np.ones(len(y))
        chance = sigmoid(fitted)
        return y - chance, np.maximum(chance * (1 - chance), 1e-6)


def scale_of(x: Floats) -> Floats:
    """Each column's standard deviation, or 1 for a constant column, so that it can divide."""
    return np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)


def whitened(columns: Floats) -> Floats:
    """An orthonormal basis of `columns`."""
    sizes, axes = np.linalg.eigh(columns.T @ columns)
    real = sizes > 1e-11 * sizes.max()
    return np.asarray(columns @ (axes[:, real] / np.sqrt(sizes[real])))


def residuals(targets: Floats, design: Floats) -> Floats:
    """What least squares leaves of each column of `targets`."""
    basis = whitened(design)
    return targets - basis @ (basis.T @ targets)


def linear_residuals(x: Floats, y: Floats, d: Floats) -> tuple[Floats, Floats]:
    """What a straight line through the covariates leaves of the outcome and the treatments."""
    design = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / scale_of(x)])
    if design.shape[1] > len(x) / 2:  # least squares would leave nothing
        design = design[:, :1]
    return residuals(y, design), residuals(d, design)


def _choose(
    candidates: Floats, given: Floats, target: Floats, root: Floats, clusters: Rows | None = None
) -> list[int]:
    """Forward selection: the columns of `candidates` that add more to `given` than chance would.

    `root` is the square root of each row's weight.
    """
    rows, candidates, basis = (
        len(target),
        candidates * root[:, None],
        whitened(given * root[:, None]),
    )
    left = target * root - basis @ (target * root @ basis)
    novelty = np.einsum("ij,ij->j", candidates, candidates) - np.square(basis.T @ candidates).sum(
        axis=0
    )
    threshold, chosen = 2 * np.log(max(candidates.shape[1], 10)), []
    for _ in range(min(_MAX_CHOSEN, rows // 25)):
        gains = (left @ candidates) ** 2 / np.where(novelty > 1e-7 * rows, novelty, np.inf)
        best = int(gains.argmax())
        if gains[best] <= threshold * max(left @ left / (rows - basis.shape[1]), 1e-12):
            break
        new = (candidates[:, best] - basis @ (candidates[:, best] @ basis)) / np.sqrt(novelty[best])
        rest, novelty[best] = left - new * (new @ left), 0
        # A gain that comes from a few wild rows, or from a few clusters, is chance too.
        noise = np.square(new * rest).sum() / 2
        if clusters is not None:
            noise = max(noise, np.square(np.bincount(clusters, new * left)).sum())
        if gains[best] > threshold * noise:
            chosen.append(best)
            left, basis, novelty = rest, np.c_[basis, new], novelty - (new @ candidates) ** 2
    return chosen


def _candidates(multiplied: NDArray[np.intp], bent: NDArray[np.intp]) -> list[Term]:
    def product(z: Floats, columns: tuple[np.intp, ...]) -> Floats:
        return np.asarray(z[:, columns].prod(axis=1))

    def shaped(z: Floats, shape: Term, column: np.intp, knot: float) -> Floats:
        return shape(z[:, column] - knot)

    products = [*combinations_with_replacement(multiplied, 2), *((k, k, k) for k in bent)]
    terms: list[Term] = [partial(product, columns=columns) for columns in products]
    return terms + [
        partial(shaped, shape=shape, column=column, knot=knot)
        for shape, knots in _SHAPES
        for column in bent
        for knot in knots
    ]


def _by_strength(z: Floats, y: Floats) -> NDArray[np.intp]:
    centred = y - y.mean()
    strength = np.abs(centred @ z) + np.abs(centred @ np.minimum(z**2, 9)) / 2
    return np.argsort(-strength, kind="stable")


def _best_penalty(design: Floats, y: Floats, weights: Floats, clear: list[int]) -> float:
    """For the columns that are not `clear`, by generalised cross-validation."""
    weighted = np.column_stack([design, y]) * np.sqrt(weights)[:, None]
    left = residuals(weighted, weighted[:, :-1][:, clear])
    gram = left.T @ left
    sizes, axes = np.linalg.eigh(gram[:-1, :-1])
    real = sizes > 1e-9 * len(y)
    sizes, explained = sizes[real], (gram[-1, :-1] @ axes[:, real]) ** 2 / sizes[real]
    penalties = _PENALTIES * len(y)
    kept = sizes / (sizes + penalties[:, None])
    missed = max(gram[-1, -1] - explained.sum(), 0) + (1 - kept) ** 2 @ explained
    freedom = len(y) - len(clear) - kept.sum(axis=1)
    scores = np.where(freedom > 0.5, missed / freedom.clip(0.5) ** 2, np.inf)
    return float(penalties[scores.argmin()])
