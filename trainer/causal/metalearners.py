"""The S-, T-, X- and R-learners. Each fits, on given rows, a model of both outcomes.

Its predictions have two columns, for a treatment of 0 and of 1; they differ by the effect.
"""

from collections.abc import Callable

import numpy as np

from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.folds import Rows
from metagate.trainer.causal.inference import Floats
from metagate.trainer.causal.learners import Predictor
from metagate.trainer.causal.overlap import propensity_floor


def s_learner(fits: CrossFit, rows: Rows) -> Predictor:
    """A single model, with the treatment as one more covariate."""
    study = fits.study
    model = fits.fit(fits.outcome_model, study.y, rows, np.c_[study.x, study.d])
    return lambda x: np.column_stack([model(np.c_[x, np.full(len(x), d)]) for d in (0.0, 1.0)])


def x_learner(fits: CrossFit, rows: Rows) -> Predictor:
    """Each group's outcomes less the other group's model, smoothed and then blended."""
    study, arms = fits.study, fits.fit_arms(rows)
    treated, (alone, helped) = study.treated[rows], arms(study.x).T
    of_treated = fits.fit(fits.effect_model, study.y - alone, rows[treated])
    of_untreated = fits.fit(fits.effect_model, helped - study.y, rows[~treated])
    chance_of = fits.fit(fits.treatment_model, study.d[:, 0], rows)
    least = propensity_floor(study.d)

    def predict(x: Floats) -> Floats:
        chance, (alone, helped) = chance_of(x).clip(least, 1 - least), arms(x).T
        effect = chance * of_untreated(x) + (1 - chance) * of_treated(x)
        return around(alone + chance * (helped - alone), chance, effect)

    return predict


def r_effects(fits: CrossFit, rows: Rows) -> Predictor:
    """The slope of one residual on the other, as a function of the covariates: one column."""
    d_residual = fits.treatment_residuals[:, 0]
    usable = np.abs(d_residual) > 1e-9 * d_residual.std()
    slopes = fits.outcome_residuals / np.where(usable, d_residual, 1)
    return fits.fit(fits.effect_model, slopes, rows[usable[rows]], weights=d_residual**2)


def around(outcome: Floats, chance: Floats, effect: Floats) -> Floats:
    """The two outcomes that differ by `effect` and, at this chance, average to `outcome`."""
    return np.column_stack([outcome - chance * effect, outcome + (1 - chance) * effect])


ARM_MODELS: dict[str, Callable[[CrossFit, Rows], Predictor]] = {
    "s": s_learner,
    "t": CrossFit.fit_arms,
    "x": x_learner,
}
