"""From a table to an effect, by any of the methods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metagate.core.errors import InputError, suggestion
from metagate.trainer.causal import assignment
from metagate.trainer.causal.averages import Units, doubly_robust
from metagate.trainer.causal.crossfit import CrossFit, Folds
from metagate.trainer.causal.inference import (
    Estimate,
    Floats,
    effective_rows,
    from_influence,
    slopes,
)
from metagate.trainer.causal.matching import Match, match
from metagate.trainer.causal.metalearners import ARM_MODELS, around, r_effects
from metagate.trainer.causal.study import TINY_ROWS, Study, prepare, quoted
from metagate.trainer.causal.uplift import Uplift, uplift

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


@dataclass(eq=False)
class Effect:
    """Single figures are those of the first treatment; `estimates` has every treatment's."""

    method: str
    fits: CrossFit
    estimates: list[Estimate]
    unit_effects: Floats | None = None
    units: Units | None = None

    @property
    def effect(self) -> float:
        return self.estimates[0].value

    @property
    def std_error(self) -> float:
        return self.estimates[0].std_error

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        return self.estimates[0].interval(level)

    @property
    def att(self) -> Estimate | None:
        """The average effect on the treated."""
        return self.units.att if self.units else None

    @cached_property
    def naive(self) -> list[Estimate]:
        return _naive(self.fits)

    @property
    def intercept(self) -> float:
        """Of the line through the residuals. Far from zero, a model is off."""
        values = [estimate.value for estimate in self.estimates]
        return float(np.mean(self.fits.outcome_residuals - self.fits.treatment_residuals @ values))

    @cached_property
    def randomisation(self) -> list[assignment.Randomisation]:
        return [assignment.check_randomisation(self.fits, k) for k in range(len(self.estimates))]

    def uplift(self, threshold: float | None = None) -> Uplift:
        """A row responds if its expected outcome is above `threshold`, by default the mean."""
        if self.units is None:
            raise InputError(
                "Uplift needs a treatment with two values, and a method other than dml or naive."
            )
        return uplift(self.units, self.fits.study.y.mean() if threshold is None else threshold)

    @property
    def remarks(self) -> list[str]:
        remarks = list(self.fits.study.remarks)
        if self.fits.serial and not self.fits.in_time_blocks:
            remarks.append(
                "Rows resemble their neighbours, so the standard error allows for that. "
                "If they are in time order, the folds `time` suit them best."
            )
        if self.units and (left_out := int(np.isnan(self.units.scores).sum())):
            remarks.append(
                f"{left_out:,} rows have no overlap with the other group, and are left out of "
                "the averages."
            )
        elif self.method != "naive":
            remarks += [
                f"{1 - check.overlap:.1%} of the rows have little or no overlap: rows like them "
                f"(almost) never differ in {check.treatment!r}. The evidence comes from the rest."
                for check in self.randomisation
                if check.overlap is not None and check.overlap < 0.98
            ]
        if len(self.fits.study) <= TINY_ROWS:
            remarks.append("With so few rows, the interval is only a rough guide.")
        return remarks

    def summary(self) -> dict[str, Any]:
        """Plain values: what `metagate effect --json` prints."""
        study = self.fits.study
        each = [
            {"treatment": name, "contrast": contrast, **_figures(estimate), "naive": naive.value}
            for name, contrast, estimate, naive in zip(
                study.treatments, study.contrasts, self.estimates, self.naive, strict=True
            )
        ]
        checks = [
            vars(check) | {"balance": [balance._asdict() for balance in check.balance]}
            for check in self.randomisation
        ]
        summary = {"method": self.method, "outcome": study.outcome, **each[0]}
        summary |= {"effects": each, "rows": len(study), "covariates": list(study.covariates)}
        summary |= {"folds": len(self.fits.splits), "serial_errors": self.fits.serial}
        if self.method == "dml":
            summary["intercept"] = self.intercept
        if self.units:
            found = self.uplift()
            summary["att"] = _figures(self.units.att)
            summary["uplift"] = {"shares": found.shares, "area": found.area}
        return summary | {"randomisation": checks, "remarks": self.remarks}

    def plot(self, path: str | Path, colour: str | None = None) -> None:
        """Write the plots as one HTML file. `colour` names the covariate that colours residuals."""
        from metagate.trainer.causal.plots import page

        Path(path).write_text(page(self, colour), encoding="utf-8")


def estimate_effect(
    table: pd.DataFrame,
    outcome: str,
    treatment: str | Sequence[str],
    covariates: str | Sequence[str] | None = None,
    *,
    method: str = "dml",
    folds: Folds = None,
    gap: int | None = None,
    seed: int = 0,
    outcome_model: Any = None,
    treatment_model: Any = None,
    effect_model: Any = None,
    matching: Match | None = None,
) -> Effect:
    """The effect of `treatment` on `outcome`, among rows that are alike in their `covariates`."""
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method. {suggestion(method, METHODS)}")
    if matching and method != "match":
        raise InputError("Exact columns, a metric and neighbours belong to the method `match`.")
    names = None if covariates is None else _listed(covariates)
    if matching and names is not None:
        names += [name for name in matching.exact if name not in names]
    study = prepare(table, outcome, _listed(treatment), names)
    _require_fitting_treatment(study, method)
    fits = CrossFit(study, folds, gap, seed, outcome_model, treatment_model, effect_model)
    return solve(fits, method, matching)


def solve(fits: CrossFit, method: str, matching: Match | None = None) -> Effect:
    """Methods that are given the same `fits` share its models."""
    if method == "naive":
        return Effect(method, fits, _naive(fits))
    assignment.require_overlap(fits)
    if method == "dml":
        return Effect(method, fits, _double_ml(fits))
    if method == "r":
        return _r_learner(fits)
    if method == "match":
        units = match(fits, matching or Match())
    elif method in ("aipw", "t"):
        units = doubly_robust(fits, fits.arms)
    else:
        units = doubly_robust(fits, fits.predict(partial(ARM_MODELS[method], fits)))
    return Effect(method, fits, [units.ate], units.effects, units)


def _double_ml(fits: CrossFit) -> list[Estimate]:
    left, surprise = fits.outcome_residuals, fits.treatment_residuals
    found = slopes(left, surprise, serial=fits.serial, modelled=True)
    if fits.outcome_model is not None:
        return found
    # The default learner fits a slope to each covariate, whose noise the residuals do not show.
    rows, columns = fits.study.x.shape
    wider = math.sqrt(1 + columns / rows)
    return [each._replace(std_error=each.std_error * wider) for each in found]


def _r_learner(fits: CrossFit) -> Effect:
    left, surprise = fits.outcome_residuals, fits.treatment_residuals[:, 0]
    effects = fits.predict(partial(r_effects, fits))
    if fits.study.is_binary:
        arms = around(fits.study.y - left, fits.expected_treatment[:, 0], effects)
        units = doubly_robust(fits, arms)
        return Effect("r", fits, [units.ate], effects, units)
    # The mean of the effects, plus the slope that they leave in the residuals.
    weights, missed = surprise / (surprise @ surprise), left - effects * surprise
    shift = weights @ missed
    influence = (effects - effects.mean()) / len(left) + weights * (missed - shift * surprise)
    value, rows = effects.mean() + shift, effective_rows(weights)
    found = from_influence(value, influence, serial=fits.serial, rows=rows, modelled=True)
    return Effect("r", fits, [found], effects)


def _naive(fits: CrossFit) -> list[Estimate]:
    y, d = fits.study.y, fits.study.d
    return slopes(y - y.mean(), d - d.mean(axis=0), serial=fits.serial)


def _require_fitting_treatment(study: Study, method: str) -> None:
    assignment.require_distinct_treatments(study)
    if len(study.treatments) > 1 and method not in ("dml", "naive"):
        raise InputError(
            f"The method {method} takes one treatment, not {quoted(study.treatments)}. Use dml."
        )
    if not study.is_binary and method not in ("dml", "r", "naive"):
        raise InputError(
            f"The method {method} needs a treatment with two values, but "
            f"{study.treatments[0]!r} has more. Use dml or r."
        )


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _figures(estimate: Estimate) -> dict[str, float]:
    low, high = estimate.interval()
    return {
        "effect": estimate.value,
        "std_error": estimate.std_error,
        "ci_low": low,
        "ci_high": high,
        "p_value": estimate.p_value,
    }
