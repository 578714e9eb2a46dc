"""Finds a table's columns by name, and refuses one with gaps or stray words."""

import re

import numpy as np
import pandas as pd

from metagate.core.errors import InputError, suggestion

ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index)|unnamed.*|)|.*[a-z](Id|ID)")
_LARGEST = 1e60  # fourth powers must stay finite


def find_column(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table.columns:
        raise InputError(f"The table has no column {name!r}. {suggestion(name, table.columns)}")
    if isinstance(column := table[name], pd.DataFrame):
        raise InputError(f"The table has two columns named {name!r}. Rename one.")
    return column


def clean_column(table: pd.DataFrame, name: str) -> pd.Series:
    """Floats or text, with no gap."""
    column = find_column(table, name)
    refuse_gaps(column)
    if pd.api.types.is_datetime64_any_dtype(column):
        column = column.dt.as_unit("s").astype("int64")
    elif not is_number(column):
        text = column.astype(str).str.strip()
        _refuse_rows(text, text == "", "has no value", "Fill in or delete those rows")
        if isinstance(column.dtype, pd.CategoricalDtype):
            return text.astype("category")
        column = pd.to_numeric(text, errors="coerce")
        if (words := column.isna()).any():
            few_numbers = column.nunique() <= 10 and not text[words].isin(["?", "-", "."]).any()
            if words.mean() > 0.5 or (few_numbers and words.mean() > 0.05):
                return text
            first = text[words].iloc[0]
            _refuse_rows(text, words, f"holds numbers, but text like {first!r}", "Correct that")
    column = column.astype(np.float64)
    _refuse_rows(column, column.abs() > _LARGEST, "is infinite or too large", "Correct that")
    return column


def refuse_gaps(column: pd.Series) -> None:
    _refuse_rows(column, column.isna(), "has no value", "Fill in or delete those rows")


def _refuse_rows(column: pd.Series, faulty: pd.Series, fault: str, remedy: str) -> None:
    if faulty.any():
        raise InputError(
            f"Column {column.name!r} {fault} in {faulty.sum():,} of {len(column):,} rows, first "
            f"in data row {faulty.argmax() + 1:,}. {remedy}, or leave the column out."
        )


def is_number(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column)


def labels_rows(column: pd.Series) -> bool:
    """An id, a date or free text. In a sorted table it would give the treatment away."""
    distinct = column.nunique()
    if not is_number(column):
        numbers = pd.to_numeric(column.astype(str), errors="coerce").notna().mean() > 0.5
        return distinct > max(len(column) / 2, 5) and not numbers
    if distinct < len(column) or (column % 1 != 0).any():
        return False
    counts_rows = len(column) > 20 and column.max() - column.min() == len(column) - 1
    return bool(counts_rows or ID_NAME.fullmatch(str(column.name)))
