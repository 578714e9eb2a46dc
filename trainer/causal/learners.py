"""Fits one model of a target: the default learner, or a copy of the user's."""

from collections.abc import Callable
from typing import Any

import catboost
import numpy as np
from numpy.typing import NDArray

from metagate.core.errors import InputError
from metagate.trainer.causal.folds import Rows
from metagate.trainer.causal.inference import Floats
from metagate.trainer.causal.ridge import RidgeModel
from metagate.trainer.causal.study import is_zero_or_one
from metagate.trainer.learning.boosting import boost
from metagate.trainer.learning.forest import sigmoid

Predictor = Callable[[Floats], Floats]

CATBOOST = {
    "iterations": 200,
    "learning_rate": 0.15,
    "depth": 3,
    "random_strength": 0,
    "border_count": 32,
    "bootstrap_type": "No",
    "leaf_estimation_iterations": 1,
    "early_stopping_rounds": 12,
}
_MIN_ROWS_FOR_TREES = 150
_MIN_ROWS_FOR_THREADS = 20_000


def fit(
    model: Any, x: Floats, y: Floats, weights: Floats | None = None, clusters: Rows | None = None
) -> Predictor:
    """The mean of `y` given `x`: for 0 and 1, the chance of 1.

    A `model` of None is the default learner. Given each row's cluster, it learns only what carries
    over to other clusters.
    """
    if not np.ptp(y) or not np.ptp(x, axis=0).any():
        constant = np.average(y, weights=weights)
        return lambda x: np.full(len(x), constant)
    if model is None:
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        return _boosted(x, y, weights, clusters)
    return _users(model, x, y, weights)


def is_classifier(model: Any) -> bool:
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


def _boosted(x: Floats, y: Floats, weights: Floats, clusters: Rows | None) -> Predictor:
    logistic = is_zero_or_one(y)
    centre, scale = (0.0, 1.0) if logistic else (y.mean(), y.std())
    y = (y - centre) / scale
    ridge = RidgeModel(x, y, weights, logistic=logistic, clusters=clusters)
    origin = x.mean(axis=0)  # CatBoost reads float32, which would blur a timestamp
    seen = _columns_for_trees(x, clusters)
    trees = _trees(
        (x - origin)[:, seen], y, weights, ridge(x), _held_out(len(y), clusters), logistic=logistic
    )

    def predict(x: Floats) -> Floats:
        raw = ridge(x)
        if trees is not None:
            raw += trees.predict(
                (x - origin)[:, seen], prediction_type="RawFormulaVal", thread_count=1
            )
        return sigmoid(raw) if logistic else centre + scale * raw

    return predict


def _columns_for_trees(x: Floats, clusters: Rows | None) -> NDArray[np.bool_]:
    """All, unless clusters are few: trees would memorise them by a covariate constant in each."""
    if clusters is not None:
        _, first_rows, of_row = np.unique(clusters, return_index=True, return_inverse=True)
        if len(first_rows) < _MIN_ROWS_FOR_TREES:
            return np.asarray((x != x[first_rows[of_row]]).any(axis=0))
    return np.ones(x.shape[1], np.bool_)


def _held_out(rows: int, clusters: Rows | None) -> NDArray[np.bool_]:
    """A fifth of the rows, in whole runs or clusters so that no neighbour gives an answer away."""
    if clusters is None:
        return np.equal(np.arange(rows) * 25 // rows % 5, 2)
    return np.equal(np.unique(clusters, return_inverse=True)[1] % 5, 2)


def _trees(
    x: Floats, y: Floats, weights: Floats, start: Floats, held: NDArray[np.bool_], *, logistic: bool
) -> Any:
    """CatBoost, carrying on from `start` for as long as the `held` rows gain by it."""
    if len(y) < _MIN_ROWS_FOR_TREES or not held.any():
        return None
    if not np.ptp(y[~held]) or not np.ptp(x[~held], axis=0).any():
        return None
    train, check = (
        catboost.Pool(
            np.asfortranarray(x[rows], np.float32),
            y[rows],
            weight=weights[rows],
            baseline=start[rows],
            thread_count=1,
        )
        for rows in (~held, held)
    )
    loss, threads = "Logloss" if logistic else "RMSE", 1 if len(y) < _MIN_ROWS_FOR_THREADS else -1
    return boost(
        train, check, **CATBOOST, loss_function=loss, thread_count=threads, use_best_model=True
    )


def _users(model: Any, x: Floats, y: Floats, weights: Floats | None) -> Predictor:
    from sklearn.base import clone  # slow to import, and the default learner does without
    from sklearn.utils.validation import has_fit_parameter

    name = type(model).__name__
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"{model!r} is no model. Pass an object with `fit` and `predict`.")
    classifies = is_classifier(model)
    if classifies and not is_zero_or_one(y):
        raise InputError(f"{name} is a classifier, but its target is not 0 or 1. Use a regressor.")
    model = clone(model, safe=False)
    if isinstance(model, catboost.CatBoost):
        model.set_params(**{"allow_writing_files": False} | model.get_params())
    elif classifies and not hasattr(model, "predict_proba"):
        from sklearn.calibration import CalibratedClassifierCV

        model = CalibratedClassifierCV(model)
    if weights is None:
        model.fit(x, y)
    elif has_fit_parameter(model, "sample_weight"):
        model.fit(x, y, sample_weight=weights)
    else:
        drawn = np.random.default_rng(0).choice(len(y), len(y), p=weights / weights.sum())
        model.fit(x[drawn], y[drawn])
    if classifies:
        return lambda x: np.asarray(model.predict_proba(x), np.float64)[:, 1]
    return lambda x: np.ravel(model.predict(x)).astype(np.float64)
