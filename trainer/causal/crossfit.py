"""Out-of-fold predictions of a study's outcome and treatment, each made once and on demand."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from metagate.core.errors import InputError
from metagate.trainer.causal.folds import (
    Fold,
    Rows,
    k_fold,
    leave_one_out,
    rows_of_clusters,
    time_blocks,
)
from metagate.trainer.causal.inference import Estimate, Floats, autocorrelation, from_influence
from metagate.trainer.causal.learners import Predictor, fit, is_classifier
from metagate.trainer.causal.ridge import linear_residuals, residuals, scale_of
from metagate.trainer.causal.study import TINY_ROWS, Study, is_zero_or_one
from metagate.trainer.learning.cores import cores

#: A count, "loo", "time", a scikit-learn splitter, or pairs of training and test rows.
Folds = int | str | Iterable[tuple[Any, Any]] | Any

DEFAULT_FOLDS = 5
MAX_FOLDS = 2_000


@dataclass(eq=False)
class CrossFit:
    study: Study
    folds: Folds = None
    gap: int | None = None
    seed: int = 0
    outcome_model: Any = None
    treatment_model: Any = None
    effect_model: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.folds, str):
            self.folds = int(self.folds) if self.folds.isdecimal() else self.folds.lower()
        if not 0 <= self.seed < 2**32 or (self.gap or 0) < 0:
            raise InputError("The seed must be 0 to 4,294,967,295, and the gap not negative.")
        if self.gap is not None and not self.in_time_blocks:
            raise InputError("A gap lies between time blocks. Ask for the folds `time` too.")
        if self.effect_model is None and not is_classifier(self.outcome_model):
            self.effect_model = self.outcome_model
        self.splits = self._split()
        for train, _ in self.splits:
            for name, dose in zip(self.study.treatments, self.study.d.T, strict=True):
                if len(train) < 2 or not np.ptp(dose[train]):
                    raise InputError(
                        f"One fold leaves no rows to learn from that differ in {name!r}. "
                        "Use other folds, a smaller gap or more rows."
                    )

    @property
    def in_time_blocks(self) -> bool:
        return isinstance(self.folds, str) and self.folds == "time"

    @property
    def clusters(self) -> Rows | None:
        """Each row's cluster, if errors are clustered."""
        return self.study.clusters.of_row if self.study.clusters else None

    @property
    def _holds_out_clusters(self) -> bool:
        """To adjust for the cluster's own column, a model must see other rows of each cluster."""
        clusters = self.study.clusters
        return clusters is not None and clusters.column not in self.study.covariates

    def estimate(
        self,
        value: float,
        influence: Floats,
        weights: Floats,
        used: NDArray[np.bool_] | None = None,
    ) -> Estimate:
        """Give `value` its standard error. `influence` and `weights` cover the `used` rows."""
        clusters = self.clusters if used is None or self.clusters is None else self.clusters[used]
        return from_influence(
            value, influence, weights, serial=self.serial, clusters=clusters, modelled=True
        )

    def predict(self, fit_on: Callable[[Rows], Predictor]) -> Floats:
        """Each row's prediction by a model that `fit_on` made from the rows of other folds."""

        def one(fold: Fold) -> Floats:
            return fit_on(fold.train)(self.study.x[fold.test])

        if all(m is None for m in (self.outcome_model, self.treatment_model, self.effect_model)):
            workers = min(cores(), 4)  # each holds a copy of its rows
            with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
                stacked = np.concatenate(list(pool.map(one, self.splits)))
        else:  # the user's learners need not be safe on threads
            stacked = np.concatenate(list(map(one, self.splits)))
        return stacked[np.argsort(np.concatenate([fold.test for fold in self.splits]))]

    def fit(
        self,
        model: Any,
        target: Floats,
        rows: Rows,
        x: Floats | None = None,
        weights: Floats | None = None,
    ) -> Predictor:
        """A model of `target` on these rows. The arrays cover all of the study's rows."""
        clusters = (
            self.clusters[rows] if self.clusters is not None and self._holds_out_clusters else None
        )
        x = self.study.x if x is None else x
        return fit(
            model, x[rows], target[rows], None if weights is None else weights[rows], clusters
        )

    def fit_arms(self, rows: Rows) -> Predictor:
        """The outcome if left alone and if treated, as two columns, by a model for each."""
        y, treated = self.study.y, self.study.treated
        groups = rows[~treated[rows]], rows[treated[rows]]
        if self.outcome_model is not None or is_zero_or_one(y[rows]):
            arms = [self.fit(self.outcome_model, y, group) for group in groups]
            return lambda x: np.column_stack([arm(x) for arm in arms])
        # Each group starts from what both have in common, so a small one borrows from the other.
        common = self.fit(None, y - treated * self._first_guess, rows)
        own = y - common(self.study.x)
        arms = [self.fit(None, own, group) for group in groups]
        return lambda x: common(x)[:, None] + np.column_stack([arm(x) for arm in arms])

    @cached_property
    def arms(self) -> Floats:
        return self.predict(self.fit_arms)

    @cached_property
    def expected_treatment(self) -> Floats:
        """The out-of-fold prediction of each treatment, one column for each."""
        fits = (partial(self.fit, self.treatment_model, dose) for dose in self.study.d.T)
        return np.column_stack([self.predict(fit_on) for fit_on in fits])

    @property
    def treatment_residuals(self) -> Floats:
        return self.study.d - self.expected_treatment

    @cached_property
    def outcome_residuals(self) -> Floats:
        y, d = self.study.y, self.study.d
        if self.outcome_model is not None:
            return y - self.predict(partial(self.fit, self.outcome_model, y))
        # Taking a first guess of the effect out, and putting it back through the treatment's
        # model, keeps that model's noise from pulling a large effect towards zero.
        rest = y - d @ self._first_guess
        left = rest - self.predict(partial(self.fit, None, rest))
        return left + self.treatment_residuals @ self._first_guess

    @cached_property
    def serial(self) -> bool:
        """Whether errors must allow for rows that depend on their neighbours."""
        if self.in_time_blocks:
            return True
        steps = np.diff(self.study.y)
        if min((steps > 0).mean(), (steps < 0).mean()) < 0.02 * (steps != 0).mean():
            return False  # sorted by the outcome, which is no dependence
        y, d = self._linear_residuals
        noise = residuals(y, d / scale_of(d))
        series = [noise, *(noise * dose for dose in d.T)]
        if self.clusters is not None:  # what matters then is whether neighbouring clusters do
            series = [np.bincount(self.clusters, each).astype(np.float64) for each in series]
        of_noise, *of_scores = map(autocorrelation, series)
        by_chance = 1 / math.sqrt(len(series[0]))
        return abs(of_noise) > 3 * by_chance and max(of_scores) > 2 * by_chance

    @property
    def _first_guess(self) -> Floats:
        """Rough effects: least squares, with the treatment's residuals as instruments."""
        instruments, (y, d) = self.treatment_residuals, self._linear_residuals
        return np.linalg.lstsq(instruments.T @ d, instruments.T @ y)[0].astype(np.float64)

    @cached_property
    def _linear_residuals(self) -> tuple[Floats, Floats]:
        return linear_residuals(self.study.x, self.study.y, self.study.d)

    def _split(self) -> list[Fold]:
        study, rows = self.study, len(self.study)
        if self.in_time_blocks:
            gap = round(math.sqrt(rows) / 2) if self.gap is None else self.gap
            return time_blocks(rows, min(2 * DEFAULT_FOLDS, rows), gap)
        if not isinstance(self.folds, str | int | float | np.number | None):
            return self._given()
        strata = study.treated if study.is_binary else None
        if study.clusters is None or not self._holds_out_clusters:
            return self._random_folds(rows, "row", strata)
        of_row = study.clusters.of_row
        if strata is not None:
            strata = np.bincount(of_row, strata) > np.bincount(of_row) / 2
        return rows_of_clusters(self._random_folds(study.clusters.count, "cluster", strata), of_row)

    def _random_folds(self, count: int, unit: str, strata: NDArray[np.bool_] | None) -> list[Fold]:
        """Folds of `count` units, which are rows or clusters."""
        folds, most = self.folds, min(count, MAX_FOLDS)
        if folds is None:
            folds = "loo" if len(self.study) <= TINY_ROWS else min(DEFAULT_FOLDS, count)
        if folds == "loo":
            if count > most:
                raise InputError(
                    f"Leave-one-out fits models for every {unit}, so it takes at most {most:,} "
                    f"{unit}s; there are {count:,}. Use 10 folds, which is as good at this size."
                )
            return leave_one_out(count)
        if not isinstance(folds, int | np.integer) or not 2 <= folds <= most:
            raise InputError(f"Folds must be 2 to {most:,}, `loo` or `time`, not {folds!r}.")
        return k_fold(count, int(folds), self.seed, strata)

    def _given(self) -> list[Fold]:
        pairs: Any = self.folds
        if hasattr(pairs, "split"):
            pairs = pairs.split(self.study.x, self.study.d[:, 0], self.clusters)
        folds = [Fold(np.asarray(train), np.asarray(test)) for train, test in pairs]
        tested = np.sort(np.concatenate([[], *(fold.test for fold in folds)]))
        leaks = any(np.isin(fold.test, fold.train).any() for fold in folds)
        if leaks or not np.array_equal(tested, np.arange(len(self.study))):
            raise InputError("The folds must test each row once, and never on a training row.")
        return folds
