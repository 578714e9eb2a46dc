"""The bars' numbers: read, checked and put in order. A fault names its line."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from metagate.core.bars import Floats, Ints
from metagate.core.errors import InputError
from metagate.core.settings import BarSettings
from metagate.core.timeframes import to_iso
from metagate.data.columns import PRICES, Roles
from metagate.data.numbers import decimal_mark, read_numbers
from metagate.data.sheet import Column, Sheet, is_text, to_numpy

_MARKS = {"point": ".", "comma": ","}
_MOST_PRICE = 1e12


def read_values(
    sheet: Sheet, roles: Roles, settings: BarSettings, notes: list[str]
) -> tuple[Sheet, dict[str, Floats]]:
    """Prices, volume and spread. A row with no price at all is a holiday, and is left out."""
    columns = {
        role: sheet.columns[roles.at[role]]
        for role in (*PRICES, "volume", "spread")
        if role in roles.at
    }
    remedy = "Add --set bars.decimal=comma for the first, or bars.decimal=point for the second."
    mark = _MARKS.get(settings.decimal or "") or decimal_mark(sheet, columns.values(), remedy)
    values = {"volume": np.zeros(len(sheet)), "spread": np.zeros(len(sheet))}
    with ThreadPoolExecutor() as executor:
        read = executor.map(partial(_read_column, sheet, mark), columns, columns.values())
        values.update(zip(columns, read, strict=True))
    empty = np.logical_and.reduce([np.isnan(values[price]) for price in PRICES])
    if empty.all():
        raise InputError(f"{sheet.source} has no prices. Export it again.")
    if empty.any():
        notes.append(_count(sheet, empty, "Rows with no prices, left out"))
        values = {role: cells[~empty] for role, cells in values.items()}
    return sheet.without(empty), values


def _read_column(sheet: Sheet, mark: str, role: str, column: Column) -> Floats:
    column, scale = _without_multiples(column) if role == "volume" else (column, 1.0)
    numbers, wrong = read_numbers(column, mark)
    most = 1e30 if role == "volume" else _MOST_PRICE
    wrong |= (numbers > most) | (numbers < (-most if role in PRICES else 0))
    if wrong.any():
        row = int(wrong.argmax())
        cell = str(column[row])[:40]
        raise sheet.fault(row, f"{cell!r} is not a valid {role}. Mend or delete the row.")
    if role not in PRICES:
        numbers[np.isnan(numbers)] = 0
        numbers *= scale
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


def check_prices(sheet: Sheet, values: dict[str, Floats], notes: list[str]) -> None:
    for price in PRICES:
        if (wrong := ~(values[price] > 0)).any():
            value = values[price][row := int(wrong.argmax())]
            problem = "is missing" if np.isnan(value) else f"is {value:g}, but must be above zero"
            raise sheet.fault(row, f"the {price} price {problem}. Mend or delete the row.")
    opened, high, low, close = (values[price] for price in PRICES)
    order = "" if sheet.header else " With no header, prices must run open, high, low, close."
    if (wrong := high < low).any():
        row = int(wrong.argmax())
        raise sheet.fault(
            row, f"the high {high[row]} is below the low {low[row]}. Mend or delete the row.{order}"
        )
    top, bottom = np.maximum(opened, close), np.minimum(opened, close)
    if (outside := (top > high) | (bottom < low)).any():
        # Vendors' closes do stray a little, but not often or far.
        far = (top > 1.1 * high) | (bottom < low / 1.1)
        if far.any() or outside.sum() > max(3, len(sheet) / 4):
            row = int((far if far.any() else outside).argmax())
            raise sheet.fault(
                row,
                f"the open {opened[row]} or close {close[row]} lies outside the low {low[row]} "
                f"and high {high[row]}. Check the row and the columns' names.{order}",
            )
        notes.append(_count(sheet, outside, "Bars widened to take in their open or close"))
        values["high"], values["low"] = np.maximum(high, top), np.minimum(low, bottom)


def in_order(sheet: Sheet, time: Ints, values: dict[str, Floats], notes: list[str]) -> Ints | slice:
    """The rows oldest first, each time once."""
    steps = np.diff(time)
    if (steps > 0).all():
        return slice(None)
    rows = np.argsort(time, kind="stable")
    repeats = np.flatnonzero(np.diff(time[rows]) == 0)
    first, again = rows[repeats], rows[repeats + 1]
    differs = np.logical_or.reduce([values[part][first] != values[part][again] for part in PRICES])
    if differs.any():
        at = differs.argmax()
        raise sheet.fault(
            again[at],
            f"{to_iso(time[again[at]])} is a duplicate of the time on {sheet.place(first[at])}, "
            "with other prices. Delete the wrong one, or export the bars again.",
        )
    if again.size:
        repeated = np.isin(np.arange(len(time)), again)
        notes.append(_count(sheet, repeated, "Repeated bars, left out"))
    elif not (steps < 0).all():
        notes.append(_count(sheet, np.r_[False, steps < 0], "Bars out of order, now sorted"))
    return np.delete(rows, repeats + 1)


def _count(sheet: Sheet, rows: NDArray[np.bool_], what: str) -> str:
    return f"{what}: {rows.sum():,}, first on {sheet.place(int(rows.argmax()))}."
