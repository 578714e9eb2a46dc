"""Rows that belong to one unit, such as a firm or a customer, and so are not independent.

Counted as independent, they would make an interval far too narrow.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from metagate.core.errors import InputError
from metagate.trainer.causal.columns import ID_NAME, find_column, is_number, refuse_gaps
from metagate.trainer.causal.folds import Rows
from metagate.trainer.causal.inference import Floats
from metagate.trainer.causal.ridge import linear_residuals, residuals, scale_of
from metagate.trainer.causal.study import Clusters, Study, quoted

MIN_CLUSTERS = 4
FEW_CLUSTERS = 20  # with fewer, an interval is only a rough guide
_MIN_FOUND_CLUSTERS = 6  # a column with fewer values is an ordinary category
_LEVEL = 0.01
_UNIT_NAME = re.compile(
    r"(.*[\W_])?(firm|company|customer|client|user|account|trader|person|subject|participant"
    r"|patient|household|school|class|store|shop|site|village|unit|entity|cluster|ticker|symbol)"
    r"([\W_]?(no|nr|number|code|key|name|id))?",
    re.IGNORECASE,
)


def cluster_by(study: Study, table: pd.DataFrame, name: str) -> Study:
    """The study with its rows clustered by the column that the user named."""
    if name in (study.outcome, *study.treatments):
        raise InputError(f"Column {name!r} is named twice. Cluster by the column of the units.")
    refuse_gaps(column := find_column(table, name))
    clusters = Clusters(name, pd.factorize(column)[0])
    if clusters.count < MIN_CLUSTERS:
        raise InputError(
            f"Column {name!r} makes {clusters.count} clusters, and a standard error needs at "
            f"least {MIN_CLUSTERS}. Cluster by a finer column, or make this one a covariate."
        )
    return replace(study, clusters=clusters)


def cluster_if_needed(study: Study, table: pd.DataFrame, *, adjusted: bool) -> Study:
    """Cluster by a column that looks like a repeated unit, if the rows of a unit are alike."""
    units = list(_repeated_units(study, table, adjusted))
    if not units:
        return study
    y, d = linear_residuals(study.x if adjusted else study.x[:, :0], study.y, study.d)
    d = d / scale_of(d)
    noise = residuals(y, d)
    dependent = [unit for unit in units if _widens_errors(unit, noise, d)]
    if not dependent:
        names = [unit.column for unit in units if unit.column not in study.covariates]
        remark = (
            f"The values of {quoted(names)} repeat, but rows that share one are no more alike "
            "than others, so they count as independent. --cluster COLUMN clusters them anyway."
        )
        return replace(study, remarks=[*study.remarks, remark]) if names else study

    def variance(unit: Clusters) -> float:
        return sum(float(np.square(np.bincount(unit.of_row, noise * dose)).sum()) for dose in d.T)

    chosen, *others = sorted(dependent, key=variance, reverse=True)
    remark = (
        f"Rows with the same {chosen.column!r} are alike, so the errors are clustered by it. "
        "--cluster names another column, or none."
    )
    if others:
        remark += f" So are rows with the same {quoted([unit.column for unit in others])}, but"
        remark += " that matters less and is not allowed for."
    return replace(study, clusters=chosen, remarks=[*study.remarks, remark])


def _repeated_units(study: Study, table: pd.DataFrame, adjusted: bool) -> Iterator[Clusters]:
    """The columns whose values repeat as the names or numbers of units would."""
    columns = [
        (Clusters(str(name), _numbered(column)), not is_number(column))
        for name, column in table.items()
        if name not in (study.outcome, *study.treatments)
        and not (is_number(column) and (column.astype(np.float64) % 1 > 0).any())
    ]
    for unit, is_text in columns:
        if not _MIN_FOUND_CLUSTERS <= unit.count <= 0.8 * len(table):
            continue
        in_panel = (_is_panel(unit, period) for period, _ in columns if period is not unit)
        if ID_NAME.fullmatch(unit.column) or _UNIT_NAME.fullmatch(unit.column):
            yield unit
        elif adjusted and unit.column in study.covariates:  # most covariates are not units
            if is_text and any(in_panel):
                yield unit
        elif is_text or _is_regular(unit, study.d) or any(in_panel):
            yield unit


def _is_regular(unit: Clusters, d: Floats) -> bool:
    """Whether all units have as many rows, or each has one treatment throughout."""
    _, first_rows, sizes = np.unique(unit.of_row, return_index=True, return_counts=True)
    return not np.ptp(sizes) or bool((d == d[first_rows][unit.of_row]).all())


def _numbered(column: pd.Series) -> Rows:
    """A number for each value. Each row with no value gets a number of its own."""
    numbers = pd.factorize(column if is_number(column) else column.astype("string"))[0]
    missing = numbers < 0
    numbers[missing] = numbers.max() + 1 + np.arange(missing.sum())
    return numbers


def _is_panel(unit: Clusters, period: Clusters) -> bool:
    """Whether each unit has at most one row in a period, and many such pairs have a row."""
    rows = len(unit.of_row)
    if not rows <= unit.count * period.count <= 4 * rows:
        return False
    return bool(np.bincount(unit.of_row * period.count + period.of_row).max() == 1)


def _widens_errors(unit: Clusters, noise: Floats, d: Floats) -> bool:
    """Errors grow if a unit's rows share both treatment and noise, or the product of the two."""
    if _differs_by(unit, noise) and any(_differs_by(unit, dose) for dose in d.T):
        return True
    # With few groups, the product mostly shows an effect that varies between categories.
    return unit.count >= FEW_CLUSTERS and any(_differs_by(unit, noise * dose) for dose in d.T)


def _differs_by(unit: Clusters, values: Floats) -> bool:
    """The F test of a one-way analysis of variance. SciPy's needs an array for every group."""
    centred = values - values.mean()
    means = (np.bincount(unit.of_row, centred) / np.bincount(unit.of_row))[unit.of_row]
    between, within = unit.count - 1, len(values) - unit.count
    ratio = (means @ means / between) / max(np.square(centred - means).sum() / within, 1e-300)
    return bool(fdtrc(between, within, ratio) < _LEVEL)
