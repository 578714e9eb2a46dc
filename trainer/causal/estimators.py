"""The methods as scikit-learn estimators: settings go in, `fit` works, results end in `_`."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from metagate.core.errors import InputError
from metagate.trainer.causal.crossfit import Folds
from metagate.trainer.causal.effect import estimate_effect
from metagate.trainer.causal.inference import Floats
from metagate.trainer.causal.learners import Predictor
from metagate.trainer.causal.matching import Match
from metagate.trainer.causal.metalearners import ARM_MODELS, r_effects

_GROUPS = "(groups)"  # a name that no column of X is likely to have


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """A model left as `None` is the default learner. Any other is copied, never changed."""

    _method: ClassVar[str]

    def __init__(
        self,
        outcome_model: Any = None,
        treatment_model: Any = None,
        *,
        folds: Folds = None,
        gap: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.outcome_model = outcome_model
        self.treatment_model = treatment_model
        self.folds = folds
        self.gap = gap
        self.random_state = random_state

    def fit(self, X: Any, y: Any, treatment: Any, groups: Any = None) -> Self:  # noqa: N803
        """`X` holds the covariates, and `groups` each row's cluster: arrays or pandas objects."""
        parts = [_frame(X, "x"), _frame(y, "outcome"), _frame(treatment, "treatment")]
        if groups is not None:
            parts.append(_frame(np.ravel(groups), _GROUPS))
        if len({len(part) for part in parts}) > 1 or parts[1].shape[1] != 1:
            raise InputError(
                "X, y, treatment and groups need as many rows, and y one column; their shapes "
                f"are {', '.join(str(part.shape) for part in parts)}."
            )
        covariates, (outcome,), treatments = (list(part.columns) for part in parts[:3])
        result = estimate_effect(
            pd.concat(parts, axis=1),
            outcome,
            treatments,
            covariates,
            method=self._method,
            cluster=None if groups is None else _GROUPS,
            folds=self.folds,
            gap=self.gap,
            seed=self.random_state,
            outcome_model=self.outcome_model,
            treatment_model=self.treatment_model,
            **self._options(),
        )
        figures = np.array([(*found[:2], *found.interval()) for found in result.estimates]).T
        self.effect_, self.std_error_, self.ci_low_, self.ci_high_ = (
            row.item() if len(row) == 1 else row for row in figures
        )
        self.result_, self.att_, self.unit_effects_ = result, result.att, result.unit_effects
        self.feature_names_in_, self.n_features_in_ = np.array(covariates), len(covariates)
        return self

    def _options(self) -> dict[str, Any]:
        return {}


class _MetaLearner(_Estimator):
    def predict(self, X: Any) -> Floats:  # noqa: N803
        """The effect for each new row, by models that are fitted again on every row."""
        check_is_fitted(self)
        table, fits = _frame(X, "x"), self.result_.fits
        if not isinstance(X, pd.DataFrame) and table.shape[1] == self.n_features_in_:
            table.columns = pd.Index(self.feature_names_in_)
        x, rows = fits.study.encoding.apply(table), np.arange(len(fits.study))
        if self._method == "r":
            return r_effects(fits, rows)(x)
        arms: Predictor = ARM_MODELS[self._method](fits, rows)
        return np.diff(arms(x))[:, 0]


class _TwoStageLearner(_MetaLearner):
    def __init__(
        self,
        outcome_model: Any = None,
        treatment_model: Any = None,
        effect_model: Any = None,
        *,
        folds: Folds = None,
        gap: int | None = None,
        random_state: int = 0,
    ) -> None:
        super().__init__(
            outcome_model, treatment_model, folds=folds, gap=gap, random_state=random_state
        )
        self.effect_model = effect_model

    def _options(self) -> dict[str, Any]:
        return {"effect_model": self.effect_model}


class DoubleML(_Estimator):
    """The slope of the outcome's residual on the treatment's: binary, an amount, or several."""

    _method = "dml"


class AIPW(_Estimator):
    """The doubly robust average: right if either the outcome's or the treatment's model is."""

    _method = "aipw"


class SLearner(_MetaLearner):
    """One outcome model, with the treatment as a covariate."""

    _method = "s"


class TLearner(_MetaLearner):
    """One outcome model for each group."""

    _method = "t"


class XLearner(_TwoStageLearner):
    """Models the effects that each group's model imputes to the other. Suits a small group."""

    _method = "x"


class RLearner(_TwoStageLearner):
    """Double ML with a slope that varies with the covariates."""

    _method = "r"


class Matching(_Estimator):
    """Exact on the columns named in `exact`, and nearest on the others."""

    _method = "match"

    def __init__(
        self,
        outcome_model: Any = None,
        treatment_model: Any = None,
        *,
        exact: str | Sequence[str] = (),
        metric: str = "euclidean",
        power: float = 2.0,
        neighbours: int = 1,
        folds: Folds = None,
        gap: int | None = None,
        random_state: int = 0,
    ) -> None:
        super().__init__(
            outcome_model, treatment_model, folds=folds, gap=gap, random_state=random_state
        )
        self.exact = exact
        self.metric = metric
        self.power = power
        self.neighbours = neighbours

    def _options(self) -> dict[str, Any]:
        exact = [self.exact] if isinstance(self.exact, str) else self.exact
        return {"matching": Match(exact, self.metric, self.power, self.neighbours)}


def _frame(values: Any, name: str) -> pd.DataFrame:
    """Rows are paired by position. Unnamed columns become `x0`, `x1` and so on."""
    frame = pd.DataFrame(values).reset_index(drop=True)
    if isinstance(frame.columns, pd.RangeIndex):
        lone = frame.shape[1] == 1 and name != "x"
        frame.columns = pd.Index([name] if lone else [f"{name}{k}" for k in frame.columns])
    return frame.rename(columns=str)
