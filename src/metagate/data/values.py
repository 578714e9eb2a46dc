"""The numbers of a file of bars: prices, volume and spread."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow.compute as pc

from metagate.core.bar_checks import MAX_PRICE
from metagate.core.bars import Floats
from metagate.core.errors import InputError
from metagate.core.settings import BarSettings
from metagate.data.columns import PRICES, ColumnRoles
from metagate.data.numbers import decimal_mark, read_numbers
from metagate.data.sheet import Column, Sheet, is_text, to_numpy

#: Stands for a cell that holds no valid value. It is refused later, and only if its bar is used.
UNREADABLE = -np.inf
_MARKS = {"point": ".", "comma": ","}


def read_values(
    sheet: Sheet, roles: ColumnRoles, settings: BarSettings, notes: list[str]
) -> tuple[Sheet, dict[str, Floats]]:
    """Prices, volume and spread. A row with no price at all is a holiday, and is left out."""
    columns = {
        role: sheet.columns[roles.at[role]]
        for role in (*PRICES, "volume", "spread")
        if role in roles.at
    }
    remedy = "Add --set bars.decimal=comma for the first, or bars.decimal=point for the second."
    # A change of 0,24% shows that a price of 141.264 has a mark between thousands.
    evidence = [*columns.values(), *(each for each in sheet.columns if str(each[0]).endswith("%"))]
    mark = _MARKS.get(settings.decimal or "") or decimal_mark(sheet, evidence, remedy)
    values = {"volume": np.zeros(len(sheet)), "spread": np.zeros(len(sheet))}
    with ThreadPoolExecutor() as executor:
        read = executor.map(partial(_read_column, mark), columns, columns.values())
        values.update(zip(columns, read, strict=True))
    empty = np.logical_and.reduce([np.isnan(values[price]) for price in PRICES])
    if empty.all():
        raise InputError(f"{sheet.source} has no prices. Export it again.")
    if empty.any():
        notes.append(sheet.count(empty, "Rows with no prices, left out"))
        values = {role: cells[~empty] for role, cells in values.items()}
    return sheet.without(empty), values


def _read_column(mark: str, role: str, column: Column) -> Floats:
    column, scale = _without_multiples(column) if role == "volume" else (column, 1.0)
    numbers, wrong = read_numbers(column, mark)
    most = 1e30 if role == "volume" else MAX_PRICE
    wrong |= (numbers > most) | (numbers < (-most if role in PRICES else 0))
    if role not in PRICES:
        numbers[np.isnan(numbers)] = 0
        numbers *= scale
    numbers[wrong] = UNREADABLE
    return numbers


def _without_multiples(column: Column) -> tuple[Column, Floats | float]:
    """Investing.com writes a volume as 201.25K."""
    if not is_text(column) or pc.all(pc.ascii_is_decimal(column)).as_py():
        return column, 1.0
    scale: Floats | float = 1.0
    for power, letter in enumerate("KMB", start=1):
        if pc.any(found := pc.ends_with(column, letter)).as_py():
            scale = np.where(to_numpy(pc.fill_null(found, False)), 1000.0**power, scale)
            column = pc.ascii_rtrim(column, letter)
    return column, scale
