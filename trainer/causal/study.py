"""A table turned into the numbers that an estimator needs, or refused with the reason."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagate.core.errors import InputError
from metagate.trainer.causal.columns import clean_column, find_column, is_number, labels_rows
from metagate.trainer.causal.folds import Rows
from metagate.trainer.causal.inference import Floats

MIN_ROWS = 4
TINY_ROWS = 50  # too few to spare a fold, or to find a curve in
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000  # a category counts as one column for each of its values
MAX_CELLS = 50_000_000
MAX_TREATMENTS = 20
_UNTREATED = re.compile(
    r"(no?|non|not|false|f|off|none|control|ctrl|placebo|baseline|before|pre|old)(\W.*|_.*)?"
    r"|(un|non).*|fail.*|los[st]e?",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Encoding:
    """How covariates become numbers. A category becomes a column of 0 and 1 for each value."""

    levels: dict[str, list[str] | None]  # by covariate; None for a number

    @property
    def names(self) -> list[str]:
        return [
            name if level is None else f"{name} = {level}"
            for name, levels in self.levels.items()
            for level in ([None] if levels is None else levels)
        ]

    @property
    def sources(self) -> list[str]:
        """The covariate behind each of `names`."""
        return [name for name, levels in self.levels.items() for _ in levels or [name]]

    def apply(self, table: pd.DataFrame) -> Floats:
        blocks = [np.empty((len(table), 0))]
        for name, levels in self.levels.items():
            column = clean_column(table, name)
            if levels is not None:
                codes = pd.Index(levels).get_indexer(pd.Index(column.astype(str)))
                blocks.append(codes[:, None] == np.arange(len(levels)))
            elif is_number(column):
                blocks.append(column.to_numpy()[:, None])
            else:
                raise InputError(f"Column {name!r} must hold numbers, as it did when fitted.")
        return np.hstack(blocks, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Clusters:
    """Groups of rows that depend on each other, such as the years of one firm."""

    column: str
    of_row: Rows  # numbered from 0, in the order in which they first appear

    @cached_property
    def count(self) -> int:
        return int(self.of_row.max()) + 1


@dataclass(frozen=True, eq=False)
class Study:
    outcome: str
    treatments: list[str]  # one label for each column of `d`
    contrasts: list[str]  # what is compared, such as "yes against no"
    covariates: pd.DataFrame  # cleaned, but not encoded
    encoding: Encoding
    y: Floats
    d: Floats  # rows by treatments
    x: Floats
    remarks: list[str]
    clusters: Clusters | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_binary(self) -> bool:
        """There is one treatment, which a row either has or has not."""
        return self.d.shape[1] == 1 and is_zero_or_one(self.d)

    @property
    def treated(self) -> NDArray[np.bool_]:
        return np.equal(self.d[:, 0], 1)


def is_zero_or_one(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def prepare(
    table: pd.DataFrame, outcome: str, treatments: Sequence[str], covariates: Sequence[str] | None
) -> Study:
    """With no `covariates` named, they are all other columns but those that only label rows."""
    if not MIN_ROWS <= len(table) <= MAX_ROWS:
        raise InputError(
            f"The table has {len(table):,} rows. An effect needs {MIN_ROWS} to {MAX_ROWS:,}."
        )
    if not treatments:
        raise InputError("Name the treatment's column.")
    named = [outcome, *treatments, *(covariates or ())]
    for name in named:
        if named.count(name) > 1:
            raise InputError(
                f"Column {name!r} is named twice. Make it the outcome, a treatment or a covariate."
            )
    remarks: list[str] = []
    y = _outcome(clean_column(table, outcome), remarks)
    coded = [part for name in treatments for part in _treatment(clean_column(table, name))]
    labels, contrasts, doses = zip(*coded, strict=True)
    d = np.column_stack(doses)
    if covariates is None:
        others = [name for name in table.columns if name not in named]
        _refuse_too_many(len(table), len(others))
        ids = [name for name in others if labels_rows(find_column(table, name))]
        covariates = [name for name in others if name not in ids]
        if ids:
            remarks.append(f"Left out, since they only label rows: {quoted(ids)}.")
    columns = {name: clean_column(table, name) for name in covariates}
    if codes := [name for name, column in columns.items() if _is_group_code(column)]:
        columns |= {name: columns[name].astype(str) for name in codes}
        remarks.append(f"Taken as groups, since so few rows show no curve: {quoted(codes)}.")
    encoding = Encoding({name: _levels(column) for name, column in columns.items()})
    _refuse_too_many(len(table), len(encoding.sources))
    kept = pd.DataFrame(columns, index=table.index)
    x = encoding.apply(kept)
    return Study(outcome, list(labels), list(contrasts), kept, encoding, y, d, x, remarks)


def quoted(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def _refuse_too_many(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"The covariates make {columns:,} columns of {rows:,} rows, counting one for each "
            f"value of a category. The limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} "
            "cells. Name fewer covariates, or merge rare values."
        )


def _is_group_code(column: pd.Series) -> bool:
    if len(column) > TINY_ROWS or not is_number(column) or (column % 1).any():
        return False
    return 3 <= column.nunique() <= min(len(column) / 4, 5)


def _levels(column: pd.Series) -> list[str] | None:
    if is_number(column):
        return None
    if (count := column.nunique()) > max(len(column) / 2, 5):
        raise InputError(
            f"Column {column.name!r} has {count:,} different texts in {len(column):,} rows, so "
            "too few rows share one to compare them. Leave it out, or turn it into numbers."
        )
    return sorted(column.unique())


def _values(column: pd.Series, role: str) -> list[str] | list[float]:
    """Its distinct values, the baseline first."""
    values = sorted(column.unique().tolist())
    if len(values) == 1:
        raise InputError(
            f"The {role} {column.name!r} is constant: every row has {_shown(values[0])}. "
            "An effect needs rows that differ in it."
        )
    if is_number(column):
        return values
    return sorted(values, key=lambda value: not _UNTREATED.fullmatch(value))


def _outcome(column: pd.Series, remarks: list[str]) -> Floats:
    values = _values(column, "outcome")
    if is_number(column):
        return column.to_numpy(np.float64)
    if len(values) > 2:
        raise InputError(
            f"The outcome {column.name!r} holds text, such as {values[0]!r}. "
            "It must be a number, or have two values such as yes and no."
        )
    remarks.append(f"The outcome counts {values[1]!r} as 1 and {values[0]!r} as 0.")
    return np.asarray(column == values[1], np.float64)


def _treatment(column: pd.Series) -> list[tuple[str, str, Floats]]:
    """A label, a contrast and the numbers: one set, or one for each further category."""
    name = str(column.name)
    baseline, *others = _values(column, "treatment")
    if is_number(column) and len(others) > 1:
        return [(name, "for each unit", column.to_numpy(np.float64))]
    if len(others) > MAX_TREATMENTS:
        raise InputError(
            f"The treatment {name!r} has {len(others) + 1:,} different texts. "
            f"It must be a number, or have at most {MAX_TREATMENTS + 1} values."
        )
    if (counts := column.value_counts()).min() < 2:
        raise InputError(
            f"Only one row has {_shown(counts.idxmin())} as its treatment {name!r}. "
            "Each group needs at least two."
        )
    return [
        (
            name if len(others) == 1 else f"{name} = {value}",
            f"{_shown(value)} against {_shown(baseline)}",
            np.asarray(column == value, np.float64),
        )
        for value in others
    ]


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else repr(value)
