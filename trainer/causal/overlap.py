"""Overlap: whether rows that are alike differ in their treatment, so that they can be compared."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagate.core.errors import InputError
from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.inference import Floats
from metagate.trainer.causal.ridge import RidgeModel, residuals, scale_of
from metagate.trainer.causal.study import Study, is_zero_or_one, quoted

_BORDER_ROWS = 3_000


def propensity_floor(dose: Floats) -> float:
    """A row whose chance of either group is below this has next to no overlap."""
    return float(min(0.01, dose.mean() / 10, (1 - dose.mean()) / 10))


def propensity(fits: CrossFit, column: int = 0) -> Floats:
    """The chance of treatment, kept from 0 and 1 so that no row's weight explodes."""
    least = propensity_floor(fits.study.d[:, column])
    return fits.expected_treatment[:, column].clip(least, 1 - least)


def comparable(study: Study, column: int = 0) -> NDArray[np.bool_]:
    """False for the rows of a category in which the treatment never varies."""
    rows = np.ones(len(study), np.bool_)
    for name, levels in study.encoding.levels.items():
        if levels:
            rows &= varies_within(study.d[:, column], study.covariates[name])
    return rows


def varies_within(dose: Floats, groups: pd.Series) -> NDArray[np.bool_]:
    grouped = pd.Series(dose).groupby(groups)
    return (grouped.transform("min") < grouped.transform("max")).to_numpy()


def require_overlap(fits: CrossFit) -> None:
    """Refuse a treatment that its covariates, or the other treatments, decide."""
    study = fits.study
    for column, (name, dose) in enumerate(zip(study.treatments, study.d.T, strict=True)):
        culprits = [key for key, values in study.covariates.items() if _decides(values, dose)][:1]
        compared = dose[comparable(study, column)]
        if culprits or len(np.unique(compared)) < 2 or _is_decided(fits, column):
            names = quoted([*map(str, culprits)] or _strongest(study, dose))
            raise InputError(
                f"There is no overlap: the treatment {name!r} follows from {names}, so no rows "
                "that are alike differ in it. Leave out a covariate that only restates the "
                "treatment. If it names the units that were treated, such as firms, give it as "
                "--cluster instead. Otherwise this table cannot tell their effects apart."
            )


def require_distinct_treatments(study: Study) -> None:
    d = (study.d - study.d.mean(axis=0)) / scale_of(study.d)
    for column in range(1, d.shape[1]):
        if residuals(d[:, column], d[:, :column]).var() < 1e-10:
            raise InputError(
                f"The treatment {study.treatments[column]!r} follows from "
                f"{quoted(study.treatments[:column])}, so their effects cannot be told apart. "
                "Leave one out."
            )


def unexplained_share(fits: CrossFit, column: int) -> float:
    return float(np.mean(fits.treatment_residuals[:, column] ** 2) / fits.study.d[:, column].var())


def _decides(values: pd.Series, dose: Floats) -> bool:
    """Whether this one covariate decides the treatment."""
    if varies_within(dose, values).any():
        return False
    if values.nunique() <= len(dose) / 2:
        return True
    # In the order of the covariate, the treatment switches only at a threshold or two.
    switches = np.count_nonzero(np.diff(dose[np.argsort(values.to_numpy())]))
    rarer = min(dose.sum(), len(dose) - dose.sum())
    return is_zero_or_one(dose) and bool(switches <= max(rarer / 25, 1))


def _is_decided(fits: CrossFit, column: int) -> bool:
    """Whether several covariates together decide the treatment."""
    x, dose, left = fits.study.x, fits.study.d[:, column], unexplained_share(fits, column)
    if not is_zero_or_one(dose) or left > 0.2:
        return left < 1e-6
    from scipy.optimize import linprog  # slow to import, and seldom needed

    # Look for a border with all treated rows on one side and all others on the other. It is
    # enough to try the rows that the treatment's model predicts worst.
    rows = np.argsort(-np.abs(fits.treatment_residuals[:, column]))[:_BORDER_ROWS]
    design = RidgeModel(x, dose, np.ones(len(dose)), logistic=True).design(x[rows])
    sides = np.c_[design, x[rows] / scale_of(x)] * (1 - 2 * dose[rows, None])
    border = linprog(np.zeros(sides.shape[1]), sides, -np.ones(len(rows)), bounds=(None, None))
    return bool(border.success)


def _strongest(study: Study, dose: Floats) -> list[str]:
    strength = np.abs((dose - dose.mean()) @ study.x / scale_of(study.x))
    order = np.argsort(-strength)[: np.sum(strength >= strength.max() / 3)]
    return list(dict.fromkeys(study.encoding.sources[column] for column in order))
