"""An effect and its checks, as one HTML page."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from metagate.core.errors import InputError, suggestion
from metagate.html import render
from metagate.html.charts import Bar, Series, plot, ranking
from metagate.html.formats import number
from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.inference import Estimate, Floats
from metagate.trainer.causal.methods import METHODS
from metagate.trainer.causal.study import Study, is_zero_or_one
from metagate.trainer.causal.uplift import Uplift

_MOST_DOTS = 2_000
_COLOURS = 6
_MOST_BALANCES = 20
_BINS = 30


def render_page(
    summary: dict[str, Any],
    fits: CrossFit,
    naive: list[Estimate],
    unit_effects: Floats | None,
    uplift: Uplift | None,
    colour: str | None,
) -> str:
    study = fits.study
    if colour is None and study.encoding.sources:
        before = [abs(balance["before"]) for balance in summary["randomisation"][0]["balance"]]
        colour = study.encoding.sources[np.argmax(before)]
    if colour is not None and colour not in study.covariates:
        remedy = (
            suggestion(colour, study.encoding.levels)
            if study.encoding.sources
            else "There is none."
        )
        raise InputError(f"The colour must be a covariate, and {colour!r} is not. {remedy}")
    return render(
        "metagate.trainer.causal",
        "page.html",
        summary=summary,
        method=METHODS[summary["method"]],
        colour=colour,
        treatments=[_treatment(summary, fits, one, k, colour) for k, one in enumerate(naive)],
        units=None if unit_effects is None else _unit_effects(unit_effects, study),
        uplift=uplift and _uplift(uplift, study),
    )


def _treatment(
    summary: dict[str, Any], fits: CrossFit, naive: Estimate, column: int, colour: str | None
) -> dict[str, Any]:
    method = summary["method"]
    found = {METHODS[method]: summary["effects"][column], "on the treated": summary.get("att")}
    intervals = {
        name: (one["effect"], one["ci_low"], one["ci_high"]) for name, one in found.items() if one
    }
    intervals[METHODS["naive"]] = (naive.value, *naive.interval())
    effects = np.array([one["effect"] for one in summary["effects"]])
    return {
        "intervals": ranking(
            [Bar(name, value, "", low, high) for name, (value, low, high) in intervals.items()],
            f"effect on {fits.study.outcome}, with its 95% interval",
        ),
        "residuals": None if method == "naive" else _residuals(fits, effects, column, colour),
        "overlap": _overlap(fits, column),
        "balance": _balance(summary["randomisation"][column], adjusted=method != "naive"),
    }


def _residuals(fits: CrossFit, values: Floats, column: int, colour: str | None) -> Markup:
    study, x = fits.study, fits.treatment_residuals[:, column]
    y = fits.outcome_residuals - fits.treatment_residuals @ values + x * values[column]
    shown = np.random.default_rng(0).permutation(len(x))[:_MOST_DOTS]
    if len(x) > 500:  # a few wild outcomes would flatten the picture
        low, high = np.quantile(y, [0.005, 0.995])
        shown = shown[(y[shown] >= low) & (y[shown] <= high)]
    groups = _groups(study, colour).iloc[shown]
    series = [
        Series(str(name), x[rows.index], y[rows.index], f"c{k}", "dots")
        for k, (name, rows) in enumerate(groups.groupby(groups, observed=True))
    ]
    ends = np.array([x[shown].min(), x[shown].max()])
    slope = f"slope {number(values[column])}"
    series.append(Series(slope, ends, ends * values[column], "ink"))
    y_label, x_label = f"residual of {study.outcome}", f"residual of {study.treatments[column]}"
    return plot(series, y_label, x_label, legend=colour or "", tall=True)


def _groups(study: Study, colour: str | None) -> pd.Series:
    """A few named groups of rows: the commonest values, or the quartiles of a number."""
    if colour is None:
        return pd.Series([""] * len(study))
    values = study.covariates[colour]
    if study.encoding.levels[colour] is not None:
        common = values.value_counts().index[: _COLOURS - 1]
        return values.astype(str).where(values.isin(common), "others")
    if values.nunique() <= _COLOURS:
        return values.map(lambda value: number(value, 8))
    edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75]))
    names = [f"up to {number(edge, 6)}" for edge in edges] + [f"above {number(edges[-1], 6)}"]
    return pd.cut(values, [-np.inf, *edges, np.inf], labels=names, ordered=False)


def _overlap(fits: CrossFit, column: int) -> Markup | None:
    dose = fits.study.d[:, column]
    if not is_zero_or_one(dose):
        return None
    chance = fits.expected_treatment[:, column].clip(0, 1)
    series = [
        _histogram(name, chance[dose == value], (0, 1), colour)
        for name, value, colour in (("untreated", 0, "c0"), ("treated", 1, "c1"))
    ]
    treatment = fits.study.treatments[column]
    return plot(series, "% of the group", "predicted chance of treatment", legend=treatment)


def _histogram(name: str, values: Floats, span: tuple[float, float], colour: str) -> Series:
    edges = np.linspace(*span, _BINS + 1)
    shares = np.histogram(values.clip(*span), edges)[0] * 100 / len(values)
    return Series(name, edges.repeat(2)[1:-1], shares.repeat(2), colour, "area")


def _balance(check: dict[str, Any], *, adjusted: bool) -> Markup | None:
    """The bars show what the estimate is left with, and the notes how it got there."""
    shown = "after" if adjusted else "before"
    worst = sorted(check["balance"], key=lambda balance: -abs(balance[shown]))[:_MOST_BALANCES]
    note = "{before:+z.2f} → {after:+z.2f}" if adjusted else "{before:+z.2f}"
    bars = [Bar(one["covariate"], one[shown], note.format(**one)) for one in worst]
    measure = "correlation" if check["overlap"] is None else "standardised difference"
    limit = Bar("(the limit)", check["balance_limit"])  # it gives the other bars their scale
    return ranking([limit, *bars], measure + " after adjusting" * adjusted) if bars else None


def _unit_effects(unit_effects: Floats, study: Study) -> Markup:
    effects = unit_effects[~np.isnan(unit_effects)]
    low, high = np.quantile(effects, [0.005, 0.995])
    margin = max(0.02 * (high - low), 0.01 * abs(high)) or 1
    histogram = _histogram("", effects, (low - margin, high + margin), "c0")
    return plot([histogram], "% of rows", f"effect on {study.outcome}")


def _uplift(uplift: Uplift, study: Study) -> dict[str, Any]:
    gain = uplift.gain
    series = [
        Series("at random", [0, 100], [0, gain[-1]], "grey", "dashed"),
        Series("largest predicted effect first", (100 * uplift.treated_share), gain),
    ]
    return {
        "curve": plot(series, f"gain in the mean of {study.outcome}", "% treated"),
        "groups": ranking(
            [Bar(name, part, f"{part:.0%}") for name, part in uplift.shares.items()],
            "share of the rows",
        ),
        "threshold": uplift.threshold,
    }
