"""Any table, with its numbers read as numbers."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc

from metagate.core.errors import InputError
from metagate.data.numbers import decimal_mark, read_numbers
from metagate.data.sheet import Column, Sheet, is_text, load_sheet

if TYPE_CHECKING:
    import pandas as pd

_MOSTLY = 0.8  # a column with this share of numbers is a column of numbers


def read_table(
    path: str | PathLike[str], used: Collection[str] | None = None, *, sheet: str | None = None
) -> "pd.DataFrame":
    """Each column as numbers, truth values or text, with NaN where a cell is empty.

    A stray word among numbers is refused, since it would turn them all into categories. Name the
    `used` columns to spare the others that check. `sheet` chooses from a workbook of several.
    """
    return _to_frame(load_sheet(Path(path).expanduser(), sheet, "--sheet "), used)


def _to_frame(sheet: Sheet, used: Collection[str] | None) -> "pd.DataFrame":
    import pandas as pd

    if sheet.header is None:
        raise InputError(f"{sheet.source} has no header. Add a first line that names the columns.")
    remedy = "Save the file with decimal points, and no marks between thousands."
    mark = decimal_mark(sheet, sheet.columns, remedy)
    wanted = None if used is None else {name.strip().casefold() for name in used}
    table = {}
    for name, column in zip(sheet.header, sheet.columns, strict=True):
        if not name:  # pandas' row numbers, or a trailing separator
            continue
        is_used = wanted is None or name.casefold() in wanted
        if name in table and is_used:
            raise InputError(f"{sheet.source} has two columns named {name!r}. Rename one.")
        table[name] = _typed(sheet, name, column, mark, is_used)
    return pd.DataFrame(table)


def _typed(sheet: Sheet, name: str, column: Column, mark: str, is_used: bool) -> Any:
    if not is_text(column):
        return column.to_pandas()
    numbers, wrong = read_numbers(column, mark)
    if not wrong.any():
        is_whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
        return numbers.astype(np.int64) if is_whole else numbers
    read = np.isfinite(numbers).sum()
    if is_used and read >= _MOSTLY * (read + wrong.sum()):
        row = int(wrong.argmax())
        raise sheet.fault(
            row,
            f"{str(column[row])[:40]!r} in column {name!r} is not a number, as the others are. "
            "Mend the cell.",
        )
    cells = pc.utf8_trim_whitespace(pc.utf8_normalize(column, "NFKC")).to_pandas()
    # Among words, NA may be North America and None a kind of discount. Only beside yes and no is
    # such a word surely a gap.
    is_yes_or_no = cells[wrong].str.lower().isin(["true", "false", "yes", "no"]).all()
    is_gap = np.isnan(numbers) & ~wrong
    cells = cells.mask(is_gap & (is_yes_or_no | ~cells.str.match("[A-Za-z]")))
    keys = cells.str.lower().str.rstrip(".")
    if keys.isin(["true", "false"]).all():
        return keys == "true"
    # "Oslo" and "oslo." are one category, under its first spelling. "A" and "a" may be two.
    return cells.groupby(keys.where(keys.str.len() > 1, cells)).transform("first")
