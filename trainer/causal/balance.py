"""Whether the treatment looks randomly assigned, and whether adjusting balances the covariates."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.inference import slope
from metagate.trainer.causal.overlap import comparable, propensity, unexplained_share
from metagate.trainer.causal.ridge import scale_of
from metagate.trainer.causal.study import is_zero_or_one

_LEVEL = 0.01  # how often a random assignment may be called otherwise
# The usual bounds on a standardised difference: under the first is good, over the second is bad.
_GOOD_BALANCE, _BAD_BALANCE = 0.1, 0.25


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
    balance_limit: float  # a covariate further from zero than this is out of balance

    def unbalanced(self, *, adjusted: bool) -> dict[str, float]:
        """The covariates that are out of balance, the worst first."""
        gaps = {name: after if adjusted else before for name, before, after in self.balance}
        worst_first = sorted(gaps.items(), key=lambda item: -abs(item[1]))
        return {name: gap for name, gap in worst_first if abs(gap) > self.balance_limit}


def check_randomisation(fits: CrossFit, column: int) -> Randomisation:
    study = fits.study
    dose, expected = study.d[:, column], fits.expected_treatment[:, column]
    z = (study.x - study.x.mean(axis=0)) / scale_of(study.x)
    auc = overlap = None
    by_chance = 1 / math.sqrt(len(dose) if study.clusters is None else study.clusters.count)
    if is_zero_or_one(dose):
        from sklearn.metrics import roc_auc_score  # slow to import

        treated, chance = dose == 1, propensity(fits, column)
        auc = float(roc_auc_score(treated, expected))
        overlap = float(np.mean((chance == expected) & comparable(study, column)))
        pooled = np.sqrt((z[treated].var(axis=0) + z[~treated].var(axis=0)) / 2)
        before, after = (
            (np.average(z, 0, dose / share) - np.average(z, 0, (1 - dose) / (1 - share)))
            / np.where(pooled > 1e-9, pooled, 1)
            for share in (0.5, chance)
        )
        by_chance /= dose.std()
    else:
        before, after = (
            part @ z / len(dose) / max(part.std(), 1e-300) for part in (dose, dose - expected)
        )
    p_value = _p_value(fits, column)
    return Randomisation(
        study.treatments[column],
        looks_random=p_value >= _LEVEL,
        p_value=p_value,
        explained=max(1 - unexplained_share(fits, column), 0.0),
        auc=auc,
        overlap=overlap,
        balance=list(map(Balance, study.encoding.names, before.tolist(), after.tolist())),
        # In a small table even a coin leaves differences, so the limit is wider there.
        balance_limit=round(float(np.clip(3 * by_chance, _GOOD_BALANCE, _BAD_BALANCE)), 2),
    )


def _p_value(fits: CrossFit, column: int) -> float:
    """One-sided, of the slope of the treatment on its out-of-fold prediction."""
    dose, predicted = fits.study.d[:, column], fits.expected_treatment[:, column].copy()
    # Folds differ in their mean, which says nothing about a row.
    for train, test in fits.splits:
        predicted[test] -= dose[train].mean()
    centred = (predicted - predicted.mean()).round(12)
    found = slope(dose - dose.mean(), centred, serial=fits.serial, clusters=fits.clusters)
    # Each pair of rows counts twice, once in the fold of each, which doubles the variance.
    found = found._replace(std_error=found.std_error * math.sqrt(2))
    return found.p_value / 2 if found.value > 0 else 1 - found.p_value / 2
