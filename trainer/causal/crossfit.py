"""Out-of-fold predictions of a study's outcome and treatment, each made once and on demand."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from metagate.core.errors import InputError
from metagate.trainer.causal.folds import Fold, Rows, k_fold, leave_one_out, time_blocks
from metagate.trainer.causal.inference import Floats, autocorrelation
from metagate.trainer.causal.learners import Predictor, fit, is_classifier
from metagate.trainer.causal.smooth import residuals, spread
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
        if self.seed < 0 or (self.gap or 0) < 0:
            raise InputError("Neither the seed nor the gap may be negative.")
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

    def fit(self, model: Any, target: Floats, rows: Rows) -> Predictor:
        return fit(model, self.study.x[rows], target[rows])

    def fit_arms(self, rows: Rows) -> Predictor:
        """The outcome if left alone and if treated, as two columns, by a model for each."""
        x, y, treated = self.study.x[rows], self.study.y[rows], self.study.treated[rows]
        if self.outcome_model is not None or is_zero_or_one(y):
            arms = [fit(self.outcome_model, x[arm], y[arm]) for arm in (~treated, treated)]
            return lambda x: np.column_stack([arm(x) for arm in arms])
        # Each group starts from what both have in common, so a small one borrows from the other.
        common = fit(None, x, y - treated * self._first_guess)
        own = y - common(x)
        arms = [fit(None, x[arm], own[arm]) for arm in (~treated, treated)]
        return lambda x: common(x)[:, None] + np.column_stack([arm(x) for arm in arms])

    @cached_property
    def arms(self) -> Floats:
        return self.predict(self.fit_arms)

    @cached_property
    def expected_treatment(self) -> Floats:
        """Rows by treatments."""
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
        noise = residuals(y, d / spread(d))
        chance = 1 / math.sqrt(len(y))
        return abs(autocorrelation(noise)) > 3 * chance and any(
            autocorrelation(noise * dose) > 2 * chance for dose in d.T
        )

    @property
    def _first_guess(self) -> Floats:
        """Of the effects: least squares, with the treatment's residuals as instruments."""
        surprise, (y, d) = self.treatment_residuals, self._linear_residuals
        return np.linalg.lstsq(surprise.T @ d, surprise.T @ y)[0].astype(np.float64)

    @cached_property
    def _linear_residuals(self) -> tuple[Floats, Floats]:
        x = self.study.x
        design = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / spread(x)])
        if design.shape[1] > len(x) / 2:  # least squares would leave nothing
            design = design[:, :1]
        return residuals(self.study.y, design), residuals(self.study.d, design)

    def _split(self) -> list[Fold]:
        rows, folds = len(self.study), self.folds
        if folds is None:
            folds = "loo" if rows <= TINY_ROWS else DEFAULT_FOLDS
        if self.in_time_blocks:
            gap = round(math.sqrt(rows) / 2) if self.gap is None else self.gap
            return time_blocks(rows, min(2 * DEFAULT_FOLDS, rows), gap)
        if not isinstance(folds, str | int | float | np.number):
            return self._given()
        most = min(rows, MAX_FOLDS)
        if folds == "loo":
            if rows > most:
                raise InputError(
                    f"Leave-one-out fits models for every row, so it takes at most {most:,} "
                    f"rows; there are {rows:,}. Use 10 folds, which is as good at this size."
                )
            return leave_one_out(rows)
        if not isinstance(folds, int | np.integer) or not 2 <= folds <= most:
            raise InputError(f"Folds must be 2 to {most:,}, `loo` or `time`, not {folds!r}.")
        strata = self.study.treated if self.study.is_binary else None
        return k_fold(rows, int(folds), self.seed, strata)

    def _given(self) -> list[Fold]:
        pairs: Any = self.folds
        if hasattr(pairs, "split"):
            pairs = pairs.split(self.study.x, self.study.d[:, 0])
        folds = [Fold(np.asarray(train), np.asarray(test)) for train, test in pairs]
        tested = np.sort(np.concatenate([[], *(fold.test for fold in folds)]))
        leaks = any(np.isin(fold.test, fold.train).any() for fold in folds)
        if leaks or not np.array_equal(tested, np.arange(len(self.study))):
            raise InputError("The folds must test each row once, and never on a training row.")
        return folds
