"""The plots of an effect, as one HTML page."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from metagate.core.errors import InputError, suggestion
from metagate.html import render
from metagate.html.axes import number
from metagate.html.charts import Bar, Series, plot, ranking
from metagate.trainer.causal.assignment import Randomisation
from metagate.trainer.causal.effect import METHODS, Effect
from metagate.trainer.causal.inference import Floats
from metagate.trainer.causal.study import Study, is_zero_or_one

_MOST_DOTS = 2_000
_COLOURS = 6
_MOST_BALANCES = 20
_BINS = 30


def page(found: Effect, colour: str | None) -> str:
    study = found.fits.study
    if colour is None and study.encoding.sources:
        before = [abs(balance.before) for balance in found.randomisation[0].balance]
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
        "plots.html",
        summary=found.summary(),
        method=METHODS[found.method],
        colour=colour,
        treatments=[_treatment(found, k, colour) for k in range(len(study.treatments))],
        units=_unit_effects(found),
        uplift=_uplift(found),
    )


def _treatment(found: Effect, column: int, colour: str | None) -> dict[str, Any]:
    estimates = {METHODS[found.method]: found.estimates[column], "on the treated": found.att}
    estimates[METHODS["naive"]] = found.naive[column]
    return {
        "intervals": ranking(
            [Bar(name, one.value, "", *one.interval()) for name, one in estimates.items() if one]
        ),
        "residuals": None if found.method == "naive" else _residuals(found, column, colour),
        "overlap": _overlap(found, column),
        "balance": _balance(found.randomisation[column]),
    }


def _residuals(found: Effect, column: int, colour: str | None) -> Markup:
    study, surprises = found.fits.study, found.fits.treatment_residuals
    values = np.array([estimate.value for estimate in found.estimates])
    x = surprises[:, column]
    y = found.fits.outcome_residuals - surprises @ values + x * values[column]
    shown = np.random.default_rng(0).permutation(len(x))[:_MOST_DOTS]
    if len(x) > 500:  # a few wild outcomes would flatten the picture
        low, high = np.quantile(y, [0.005, 0.995])
        shown = shown[(y[shown] >= low) & (y[shown] <= high)]
    groups = _groups(study, colour).iloc[shown]
    series = [
        Series(str(name), x[rows.index].tolist(), y[rows.index].tolist(), f"c{k}", "dots")
        for k, (name, rows) in enumerate(groups.groupby(groups, observed=True))
    ]
    ends = np.array([x[shown].min(), x[shown].max()])
    slope = f"slope {number(values[column])}"
    series.append(Series(slope, ends.tolist(), (ends * values[column]).tolist(), "ink"))
    y_label, x_label = f"residual of {study.outcome}", f"residual of {study.treatments[column]}"
    return plot(series, y_label, x_label, tall=True)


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


def _overlap(found: Effect, column: int) -> Markup | None:
    dose = found.fits.study.d[:, column]
    if not is_zero_or_one(dose):
        return None
    chance = found.fits.expected_treatment[:, column].clip(0, 1)
    series = [
        _histogram(name, chance[dose == value], (0, 1), style)
        for name, value, style in (("untreated", 0, "c0"), ("treated", 1, "c1"))
    ]
    return plot(series, "% of the group", "predicted chance of treatment")


def _histogram(name: str, values: Floats, span: tuple[float, float], style: str) -> Series:
    edges = np.linspace(*span, _BINS + 1)
    shares = np.histogram(values.clip(*span), edges)[0] * 100 / len(values)
    return Series(name, edges.repeat(2)[1:-1].tolist(), shares.repeat(2).tolist(), style, "area")


def _balance(check: Randomisation) -> Markup | None:
    worst = sorted(check.balance, key=lambda balance: -abs(balance.before))[:_MOST_BALANCES]
    bars = [Bar(name, before, f"{before:+z.2f} → {after:+z.2f}") for name, before, after in worst]
    return ranking(bars) if bars else None


def _unit_effects(found: Effect) -> Markup | None:
    if found.unit_effects is None:
        return None
    effects = found.unit_effects[~np.isnan(found.unit_effects)]
    low, high = np.quantile(effects, [0.005, 0.995])
    margin = max(0.02 * (high - low), 0.01 * abs(high)) or 1
    histogram = _histogram("", effects, (low - margin, high + margin), "c0")
    return plot([histogram], "% of rows", f"effect on {found.fits.study.outcome}")


def _uplift(found: Effect) -> dict[str, Any] | None:
    if found.units is None:
        return None
    uplift = found.uplift()
    gain = uplift.gain.tolist()
    series = [
        Series("at random", [0, 100], [0, gain[-1]], "grey dashed"),
        Series("largest predicted effect first", (100 * uplift.treated_share).tolist(), gain),
    ]
    return {
        "curve": plot(series, f"gain in the mean of {found.fits.study.outcome}", "% treated"),
        "groups": ranking([Bar(name, part, f"{part:.0%}") for name, part in uplift.shares.items()]),
        "threshold": uplift.threshold,
    }
