"""How rows came by their treatment: whether it looks random, and where it can be compared."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagate.core.errors import InputError
from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.inference import Floats, slope
from metagate.trainer.causal.smooth import Smooth, residuals, spread
from metagate.trainer.causal.study import Study, is_zero_or_one, quoted

_LEVEL = 0.01  # how often a random assignment may be called otherwise
_BORDER_ROWS = 3_000


class Balance(NamedTuple):
    """A standardised difference between the groups; for an amount, a correlation with it."""

    covariate: str
    before: float
    after: float  # once the treatment's model is allowed for


@dataclass(frozen=True)
class Randomisation:
    treatment: str
    looks_random: bool
    p_value: float  # of "the covariates do not predict the treatment"
    explained: float  # the share of its variance that they predict, out of fold
    auc: float | None  # this and the next are for a treatment with two values
    overlap: float | None  # the share of rows that might have been in either group
    balance: list[Balance]


def least_chance(dose: Floats) -> float:
    """A row whose chance of either group is below this has next to no overlap."""
    return float(min(0.01, dose.mean() / 10, (1 - dose.mean()) / 10))


def propensity(fits: CrossFit, column: int = 0) -> Floats:
    """The chance of treatment, kept from 0 and 1 so that no row's weight explodes."""
    least = least_chance(fits.study.d[:, column])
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


def check_randomisation(fits: CrossFit, column: int) -> Randomisation:
    study = fits.study
    dose, expected = study.d[:, column], fits.expected_treatment[:, column]
    # Folds differ in their mean, which says nothing about a row.
    hint = expected.copy()
    for train, test in fits.splits:
        hint[test] -= dose[train].mean()
    found = slope(dose - dose.mean(), (hint - hint.mean()).round(12), serial=fits.serial)
    # Each pair of rows counts twice, once in the fold of each, which doubles the variance.
    found = found._replace(std_error=found.std_error * math.sqrt(2))
    p_value = found.p_value / 2 if found.value > 0 else 1 - found.p_value / 2
    z = (study.x - study.x.mean(axis=0)) / spread(study.x)
    auc = overlap = None
    if is_zero_or_one(dose):
        treated, chance = dose == 1, propensity(fits, column)
        rank = pd.Series(expected).rank().to_numpy()
        auc = float(0.5 + (rank[treated].mean() - rank[~treated].mean()) / len(dose))
        overlap = float(np.mean((chance == expected) & comparable(study, column)))
        pooled = np.sqrt((z[treated].var(axis=0) + z[~treated].var(axis=0)) / 2)
        before, after = (
            (np.average(z, 0, dose / odds) - np.average(z, 0, (1 - dose) / (1 - odds)))
            / np.where(pooled > 1e-9, pooled, 1)
            for odds in (0.5, chance)
        )
    else:
        before, after = (
            part @ z / len(dose) / max(part.std(), 1e-300) for part in (dose, dose - expected)
        )
    balance = map(Balance, study.encoding.names, before.tolist(), after.tolist())
    explained = max(1 - _unexplained(fits, column), 0.0)
    name = study.treatments[column]
    return Randomisation(name, p_value >= _LEVEL, p_value, explained, auc, overlap, list(balance))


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
                "treatment; otherwise this table cannot tell their effects apart."
            )


def require_distinct_treatments(study: Study) -> None:
    d = (study.d - study.d.mean(axis=0)) / spread(study.d)
    for column in range(1, d.shape[1]):
        if residuals(d[:, column], d[:, :column]).var() < 1e-10:
            raise InputError(
                f"The treatment {study.treatments[column]!r} follows from "
                f"{quoted(study.treatments[:column])}, so their effects cannot be told apart. "
                "Leave one out."
            )


def _unexplained(fits: CrossFit, column: int) -> float:
    return float(np.mean(fits.treatment_residuals[:, column] ** 2) / fits.study.d[:, column].var())


def _decides(values: pd.Series, dose: Floats) -> bool:
    if varies_within(dose, values).any():
        return False
    if values.nunique() <= len(dose) / 2:
        return True
    # In the order of the covariate, the treatment switches only at a threshold or two.
    switches = np.count_nonzero(np.diff(dose[np.argsort(values.to_numpy())]))
    rarer = min(dose.sum(), len(dose) - dose.sum())
    return is_zero_or_one(dose) and bool(switches <= max(rarer / 25, 1))


def _is_decided(fits: CrossFit, column: int) -> bool:
    """By several covariates together."""
    x, dose, left = fits.study.x, fits.study.d[:, column], _unexplained(fits, column)
    if not is_zero_or_one(dose) or left > 0.2:
        return left < 1e-6
    from scipy.optimize import linprog  # slow to import, and seldom needed

    # Is there a border that has every row on its own side? Those most in doubt settle it.
    rows = np.argsort(-np.abs(fits.treatment_residuals[:, column]))[:_BORDER_ROWS]
    design = Smooth(x, dose, np.ones(len(dose)), logistic=True).design(x[rows])
    sides = np.c_[design, x[rows] / spread(x)] * (1 - 2 * dose[rows, None])
    border = linprog(np.zeros(sides.shape[1]), sides, -np.ones(len(rows)), bounds=(None, None))
    return bool(border.success)


def _strongest(study: Study, dose: Floats) -> list[str]:
    strength = np.abs((dose - dose.mean()) @ study.x / spread(study.x))
    order = np.argsort(-strength)[: np.sum(strength >= strength.max() / 3)]
    return list(dict.fromkeys(study.encoding.sources[column] for column in order))
