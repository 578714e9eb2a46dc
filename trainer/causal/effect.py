"""From a table to an effect, by any of the methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metagate.core.errors import InputError, suggestion
from metagate.core.outputs import check_outputs
from metagate.core.summary import Summarised
from metagate.trainer.causal.balance import Randomisation, check_randomisation
from metagate.trainer.causal.clusters import FEW_CLUSTERS, cluster_by, cluster_if_needed
from metagate.trainer.causal.columns import find_column
from metagate.trainer.causal.crossfit import CrossFit, Folds
from metagate.trainer.causal.doubly_robust import UnitEffects
from metagate.trainer.causal.inference import Estimate, Floats
from metagate.trainer.causal.matching import Match
from metagate.trainer.causal.methods import METHODS as METHODS
from metagate.trainer.causal.methods import naive_slopes, require_suitable_treatment, solve
from metagate.trainer.causal.study import TINY_ROWS, prepare, quoted
from metagate.trainer.causal.uplift import Uplift, uplift


@dataclass(eq=False, repr=False)
class Effect(Summarised):
    """Single figures are those of the first treatment; `estimates` has every treatment's."""

    method: str
    fits: CrossFit
    estimates: list[Estimate]
    unit_effects: Floats | None = None
    units: UnitEffects | None = None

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
        return naive_slopes(self.fits)

    @property
    def intercept(self) -> float:
        """The intercept of the line through the residuals. Far from zero, a model is off."""
        values = [estimate.value for estimate in self.estimates]
        return float(np.mean(self.fits.outcome_residuals - self.fits.treatment_residuals @ values))

    @cached_property
    def randomisation(self) -> list[Randomisation]:
        return [check_randomisation(self.fits, k) for k in range(len(self.estimates))]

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
        remarks += filter(None, map(self._balance_failure, self.randomisation))
        if len(self.fits.study) <= TINY_ROWS:
            remarks.append("With so few rows, the interval is only a rough guide.")
        elif (clusters := self.fits.study.clusters) and clusters.count < FEW_CLUSTERS:
            remarks.append(f"With {clusters.count} clusters, the interval is only a rough guide.")
        return remarks

    def _unbalanced(self, check: Randomisation) -> dict[str, float]:
        return check.unbalanced(adjusted=self.method != "naive")

    def _balance_failure(self, check: Randomisation) -> str | None:
        if not (unbalanced := self._unbalanced(check)):
            return None
        when = "" if self.method == "naive" else "even after adjusting, "
        return (
            f"Balance has failed: {when}rows that differ in {check.treatment!r} also differ in "
            f"{quoted(list(unbalanced), 3)} (by up to {max(map(abs, unbalanced.values())):.2f}, "
            f"where the limit is {check.balance_limit:g}). Part of the effect may come from that."
        )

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
            vars(check)
            | {"balance": [balance._asdict() for balance in check.balance]}
            | {"unbalanced": list(self._unbalanced(check))}
            for check in self.randomisation
        ]
        summary = {"method": self.method, "outcome": study.outcome, **each[0]}
        summary |= {"effects": each, "rows": len(study), "covariates": list(study.covariates)}
        summary |= {"folds": len(self.fits.splits), "serial_errors": self.fits.serial}
        summary["cluster"] = study.clusters.column if study.clusters else None
        summary["clusters"] = study.clusters.count if study.clusters else None
        if self.method == "dml":
            summary["intercept"] = self.intercept
        if self.units:
            found = self.uplift()
            summary["att"] = _figures(self.units.att)
            summary["uplift"] = {"shares": found.shares, "area": found.area}
        return summary | {"randomisation": checks, "remarks": self.remarks}

    def plot(self, path: str | Path, colour: str | None = None) -> None:
        """Write the plots as one HTML file. `colour` names the covariate that colours residuals."""
        from metagate.trainer.causal.page import render_page  # loads the chart library

        check_outputs(path)
        found = self.uplift() if self.units else None
        page = render_page(self.summary(), self.fits, self.naive, self.unit_effects, found, colour)
        Path(path).write_text(page, encoding="utf-8")


def estimate_effect(
    table: pd.DataFrame,
    outcome: str,
    treatment: str | Sequence[str],
    covariates: str | Sequence[str] | None = None,
    *,
    method: str = "dml",
    cluster: str | None = None,
    folds: Folds = None,
    gap: int | None = None,
    seed: int = 0,
    outcome_model: Any = None,
    treatment_model: Any = None,
    effect_model: Any = None,
    matching: Match | None = None,
) -> Effect:
    """The effect of `treatment` on `outcome`, among rows that are alike in their `covariates`.

    `covariates` may also be "all" or "none". `cluster` names the column of a repeated unit, or is
    "none"; left out, such a column is looked for.
    """
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method. {suggestion(method, METHODS)}")
    if matching and method != "match":
        raise InputError("Exact columns, a metric and neighbours belong to the method `match`.")
    table, treatments = table.rename(columns=str).reset_index(drop=True), _listed(treatment)
    unit = None if cluster == "none" and "none" not in table.columns else cluster
    others = [name for name in table.columns if name not in (outcome, *treatments, unit)]
    if covariates is None and method != "naive" and others:
        for name in (outcome, *treatments):  # a misspelt name is the first thing to mend
            find_column(table, name)
        raise InputError(
            "Choose the covariates: the columns that were settled before the treatment, and may "
            "drive both it and the outcome. Adjusting for a column that the treatment changes "
            "gives a wrong effect, and no table shows which those are. Give --covariates with "
            f"some of {quoted(others, 20)}, or with the word all or none."
        )
    names = _covariate_names(covariates, others)
    if names is None:
        study = prepare(table.loc[:, table.columns != unit], outcome, treatments, None)
    else:
        names += [name for name in (matching.exact if matching else ()) if name not in names]
        study = prepare(table, outcome, treatments, names)
    require_suitable_treatment(study, method)
    if unit is not None:
        study = cluster_by(study, table, unit)
    elif cluster is None:
        study = cluster_if_needed(study, table, adjusted=method != "naive")
    fits = CrossFit(study, folds, gap, seed, outcome_model, treatment_model, effect_model)
    return Effect(method, fits, *solve(fits, method, matching))


def _covariate_names(given: str | Sequence[str] | None, others: list[str]) -> list[str] | None:
    """None stands for all columns. A column that is called `all` or `none` beats the word."""
    names = None if given is None else _listed(given)
    if names == ["all"] and "all" not in others:
        return None
    return [] if names == ["none"] and "none" not in others else names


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
