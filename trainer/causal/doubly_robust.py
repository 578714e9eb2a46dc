"""Average effects from a model of both outcomes, with that model's bias taken out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.inference import Estimate, Floats
from metagate.trainer.causal.overlap import comparable, propensity


class UnitEffects(NamedTuple):
    """One value for each row of the study, and what they average to."""

    effects: Floats
    arms: Floats  # the outcome expected if left alone and if treated
    scores: Floats  # noisy but unbiased effects; NaN for a row that has no comparison
    ate: Estimate
    att: Estimate


def doubly_robust(fits: CrossFit, arms: Floats) -> UnitEffects:
    """Corrects `arms` by their residuals, weighted by the inverse of each row's chance."""
    chance = propensity(fits)
    odds = np.where(fits.study.treated, (1 - chance) / chance, chance / (1 - chance))
    return corrected(fits, arms, odds, comparable(fits.study))


def corrected(
    fits: CrossFit, arms: Floats, stands_for: Floats, used: NDArray[np.bool_]
) -> UnitEffects:
    """Each row's residual counts for itself and for `stands_for` rows of the other group."""
    treated = fits.study.treated
    effects = arms[:, 1] - arms[:, 0]
    residual = np.where(treated, fits.study.y - arms[:, 1], arms[:, 0] - fits.study.y)

    def average(over: NDArray[np.bool_], weights: Floats) -> Estimate:
        terms = (over * effects + weights * residual)[used]
        share = over[used] / over[used].sum()
        value = terms.sum() / over[used].sum()
        influence = terms / over[used].sum() - value * share
        return fits.estimate(value, influence, weights[used], used)

    scores = np.where(used, effects + (1 + stands_for) * residual, np.nan)
    ate, att = average(used, 1 + stands_for), average(treated, np.where(treated, 1, stands_for))
    return UnitEffects(effects, arms, scores, ate, att)
