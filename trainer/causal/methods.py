"""Each method's way from out-of-fold predictions to an estimate."""

import math
from functools import partial
from typing import NamedTuple

from metagate.core.errors import InputError
from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.doubly_robust import UnitEffects, doubly_robust
from metagate.trainer.causal.inference import Estimate, Floats, slopes
from metagate.trainer.causal.matching import Match, match
from metagate.trainer.causal.metalearners import ARM_MODELS, around, r_effects
from metagate.trainer.causal.overlap import require_distinct_treatments, require_overlap
from metagate.trainer.causal.study import Study, quoted

METHODS = {
    "dml": "Double ML",
    "aipw": "AIPW",
    "s": "S-learner",
    "t": "T-learner",
    "x": "X-learner",
    "r": "R-learner",
    "match": "matching",
    "naive": "naive comparison",
}


class Solution(NamedTuple):
    estimates: list[Estimate]  # one for each treatment
    unit_effects: Floats | None = None
    units: UnitEffects | None = None


def require_suitable_treatment(study: Study, method: str) -> None:
    require_distinct_treatments(study)
    if len(study.treatments) > 1 and method not in ("dml", "naive"):
        raise InputError(
            f"The method {method} takes one treatment, not {quoted(study.treatments)}. Use dml."
        )
    if not study.is_binary and method not in ("dml", "r", "naive"):
        raise InputError(
            f"The method {method} needs a treatment with two values, but "
            f"{study.treatments[0]!r} has more. Use dml or r."
        )


def solve(fits: CrossFit, method: str, matching: Match | None = None) -> Solution:
    """Methods that are given the same `fits` share its models."""
    if method == "naive":
        return Solution(naive_slopes(fits))
    require_overlap(fits)
    if method == "dml":
        return Solution(_double_ml(fits))
    if method == "r":
        return _r_learner(fits)
    if method == "match":
        units = match(fits, matching or Match())
    elif method in ("aipw", "t"):
        units = doubly_robust(fits, fits.arms)
    else:
        units = doubly_robust(fits, fits.predict(partial(ARM_MODELS[method], fits)))
    return Solution([units.ate], units.effects, units)


def naive_slopes(fits: CrossFit) -> list[Estimate]:
    y, d = fits.study.y, fits.study.d
    return slopes(y - y.mean(), d - d.mean(axis=0), serial=fits.serial, clusters=fits.clusters)


def _double_ml(fits: CrossFit) -> list[Estimate]:
    y, d = fits.outcome_residuals, fits.treatment_residuals
    found = slopes(y, d, serial=fits.serial, clusters=fits.clusters, modelled=True)
    if fits.outcome_model is not None:
        return found
    # The default learner fits a slope to each covariate, whose noise the residuals do not show.
    rows, columns = fits.study.x.shape
    wider = math.sqrt(1 + columns / rows)
    return [each._replace(std_error=each.std_error * wider) for each in found]


def _r_learner(fits: CrossFit) -> Solution:
    y, d = fits.outcome_residuals, fits.treatment_residuals[:, 0]
    effects = fits.predict(partial(r_effects, fits))
    if fits.study.is_binary:
        arms = around(fits.study.y - y, fits.expected_treatment[:, 0], effects)
        units = doubly_robust(fits, arms)
        return Solution([units.ate], effects, units)
    # The average is the mean of the effects, plus the slope that they leave in the residuals.
    weights, missed = d / (d @ d), y - effects * d
    shift = weights @ missed
    influence = (effects - effects.mean()) / len(y) + weights * (missed - shift * d)
    return Solution([fits.estimate(effects.mean() + shift, influence, weights)], effects)
