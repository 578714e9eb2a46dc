"""Turns a sheet into checked bars, and notes whatever had to be put right."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from pydantic import ValidationError

from core.bars import SERVER_CLOCK, Bars, Floats, Ints
from core.config import explain
from core.errors import InputError
from core.reading.columns import PRICES, Roles, find_roles
from core.reading.grid import find_digits, find_timeframe
from core.reading.naming import Named, from_file_name
from core.reading.numbers import decimal_mark, read_numbers, written_decimals
from core.reading.sheet import Sheet, from_frame, is_text, load_sheet, to_numpy
from core.reading.times import read_times
from core.settings import BarSettings
from core.timeframes import DAY, to_iso
from core.zones import TYPICAL_SERVER_ZONE, split_zone

if TYPE_CHECKING:
    import pandas as pd

_MARKS = {"point": ".", "comma": ","}
_MOST_PRICE = 1e12


class Reading(NamedTuple):
    bars: Bars
    notes: list[str]


def read_bars(
    source: "str | PathLike[str] | pd.DataFrame", *, symbol: str | None = None, **choices: Any
) -> Bars:
    """Bars from a text file, a Parquet file or a DataFrame.

    `choices` are the `[bars]` settings: `date_order`, `decimal`, `zone`, `server_zone`,
    `timeframe` and `digits`. Raises `InputError`, with the remedy, for what cannot be read.
    """
    try:
        settings = BarSettings.model_validate(choices)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    return read_with_notes(source, symbol, settings).bars


def read_with_notes(
    source: "str | PathLike[str] | pd.DataFrame", symbol: str | None, settings: BarSettings
) -> Reading:
    sheet, named = _open(source)
    roles = find_roles(sheet)
    sheet, symbol = _one_symbol(sheet, roles, symbol)
    notes: list[str] = []
    sheet, values = _read_values(sheet, roles, settings, notes)
    stamps, clocks = sheet.columns[roles.at["stamp"]], roles.at.get("clock")
    times = read_times(
        sheet, stamps, None if clocks is None else sheet.columns[clocks], settings.date_order
    )
    _check_prices(sheet, values, notes)
    rows = _in_order(sheet, times.seconds, values, notes)
    time, values = times.seconds[rows], {role: cells[rows] for role, cells in values.items()}
    timeframe = find_timeframe(sheet.source, time, settings.timeframe, named.timeframe)
    if named.timeframe not in (None, timeframe):
        notes.append(f"The file's name says {named.timeframe}, but its bars are {timeframe}.")
    # The terminal counts its own clock's seconds as if they were UTC.
    is_utc = times.has_offset or roles.says_utc or (times.is_epoch and not roles.from_terminal)
    bars = Bars(
        time,
        *(values[price] for price in PRICES),
        volume=values["volume"],
        spread=np.rint(values["spread"]).astype(np.int64),
        symbol=symbol or named.symbol,
        timeframe=timeframe,
        digits=_digits(sheet, roles, values) if settings.digits is None else settings.digits,
        clock="UTC" if is_utc else SERVER_CLOCK,
    )  # type: ignore[misc]
    _spread_to_points(bars, values["spread"], notes)
    if zone := "UTC" if times.has_offset else settings.zone or ("UTC" if is_utc else None):
        if settings.zone or settings.server_zone:
            bars = _to_server_time(bars, zone, settings.server_zone or TYPICAL_SERVER_ZONE, notes)
    return Reading(bars, notes)


def _open(source: Any) -> tuple[Sheet, Named]:
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        return load_sheet(path), from_file_name(path.stem)
    import pandas as pd

    if not isinstance(source, pd.DataFrame):
        raise InputError(f"Bars come from a path or a DataFrame, not a {type(source).__name__}.")
    return from_frame(source), Named(source.attrs.get("symbol", ""))


def _one_symbol(sheet: Sheet, roles: Roles, symbol: str | None) -> tuple[Sheet, str | None]:
    if "symbol" not in roles.at:
        return sheet, symbol
    column = pc.utf8_trim_whitespace(sheet.columns[roles.at["symbol"]].cast("string"))
    symbols = [name for name in pc.unique(column).to_pylist() if name]
    if len(symbols) < 2:
        return sheet, symbol or "".join(symbols)
    if symbol not in symbols:
        raise InputError(
            f"{sheet.source} holds several symbols: {', '.join(symbols[:10])}. "
            "Choose one with --symbol."
        )
    return sheet.without(~to_numpy(pc.fill_null(pc.equal(column, symbol), False))), symbol


def _read_values(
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
    for role, column in columns.items():
        scale: Floats | float = 1.0
        if role == "volume":
            column, scale = _without_multiples(column)
        numbers, wrong = read_numbers(column, mark)
        wrong |= np.abs(numbers) > (_MOST_PRICE if role != "volume" else 1e30)
        if role not in PRICES:
            wrong |= numbers < 0
            numbers = np.nan_to_num(numbers) * scale
        if wrong.any():
            row = int(wrong.argmax())
            cell = str(column[row])[:40]
            raise sheet.fault(row, f"{cell!r} is not a valid {role}. Mend or delete the row.")
        values[role] = numbers
    empty = np.logical_and.reduce([np.isnan(values[price]) for price in PRICES])
    if empty.all():
        raise InputError(f"{sheet.source} has no prices. Export it again.")
    if empty.any():
        notes.append(_count(sheet, empty, "Rows with no prices, left out"))
        values = {role: cells[~empty] for role, cells in values.items()}
    return sheet.without(empty), values


def _without_multiples(column: Any) -> tuple[Any, Floats | float]:
    """Investing.com writes a volume as 201.25K."""
    if not is_text(column):
        return column, 1.0
    scale: Floats | float = 1.0
    for power, letter in enumerate("KMB", start=1):
        if pc.any(found := pc.ends_with(column, letter)).as_py():
            scale = np.where(to_numpy(pc.fill_null(found, False)), 1000.0**power, scale)
            column = pc.ascii_rtrim(column, letter)
    return column, scale


def _check_prices(sheet: Sheet, values: dict[str, Floats], notes: list[str]) -> None:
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


def _in_order(
    sheet: Sheet, time: Ints, values: dict[str, Floats], notes: list[str]
) -> Ints | slice:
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


def _digits(sheet: Sheet, roles: Roles, values: dict[str, Floats]) -> int:
    digits = find_digits(np.concatenate([values[price] for price in PRICES]))
    if "<SPREAD>" in (sheet.header or ()):
        # The terminal's export pads to the symbol's digits, and its spreads count those points.
        return max(digits, min(written_decimals(sheet.columns[roles.at["close"]]), digits + 3))
    return digits


def _spread_to_points(bars: Bars, spread: Floats, notes: list[str]) -> None:
    """Some scripts write the spread as a difference of prices."""
    quoted = spread > 0
    if (spread % 1).any() and np.median(spread[quoted] / bars.close[quoted]) < 0.01:
        bars.spread = np.rint(spread / bars.point).astype(np.int64)
        notes.append("The spreads are not whole points, so they were read as price differences.")


def _to_server_time(bars: Bars, zone: str, server_zone: str, notes: list[str]) -> Bars:
    import pandas as pd

    (source, source_shift), (server, server_shift) = split_zone(zone), split_zone(server_zone)
    moments = pd.to_datetime(bars.time - source_shift, unit="s").tz_localize(
        source, ambiguous=np.ones(len(bars), dtype=np.bool_), nonexistent="shift_forward"
    )
    time = moments.tz_convert(server).tz_localize(None).as_unit("s").to_numpy().astype(np.int64)
    time += server_shift
    if bars.timeframe.seconds >= DAY:  # the terminal opens these at midnight
        time = (time + DAY // 2) // DAY * DAY
    notes.append(f"Times were converted from {zone} to a server clock of {server_zone}.")
    _, rows = np.unique(time, return_index=True)
    if lost := len(time) - len(rows):
        notes.append(f"Bars in an hour that daylight saving repeats, left out: {lost:,}.")
    return replace(bars, time=time, clock=SERVER_CLOCK)[rows]


def _count(sheet: Sheet, rows: Any, what: str) -> str:
    return f"{what}: {rows.sum():,}, first on {sheet.place(int(rows.argmax()))}."
