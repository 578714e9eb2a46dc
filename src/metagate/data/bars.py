"""Turns a sheet into checked bars, and notes whatever had to be put right."""

from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from pydantic import ValidationError

from metagate.core.bar_checks import absurd_prices
from metagate.core.bars import Bars, Floats
from metagate.core.config import explain
from metagate.core.errors import InputError
from metagate.core.settings import BarSettings
from metagate.data.checks import check_values, in_order, rows_out_of_use
from metagate.data.clock import read_file_times, to_server_time
from metagate.data.columns import PRICES, ColumnRoles, find_roles
from metagate.data.file_names import NameHints, from_file_name
from metagate.data.numbers import written_decimals
from metagate.data.resolution import find_digits, find_timeframe, require_known_point
from metagate.data.sheet import Sheet, from_frame, load_sheet, to_numpy
from metagate.data.values import read_values

if TYPE_CHECKING:
    import pandas as pd


class BarsWithNotes(NamedTuple):
    bars: Bars
    notes: list[str]


def read_bars(
    source: "str | PathLike[str] | pd.DataFrame", *, symbol: str | None = None, **choices: Any
) -> Bars:
    """Bars from a text file, a workbook, a Parquet file or a DataFrame.

    `choices` are the `[bars]` settings, such as `date_order`, `columns` and `zone`.
    Raises `InputError`, with the remedy, for what cannot be read.
    """
    try:
        settings = BarSettings.model_validate(choices)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    return read_with_notes(source, symbol, settings).bars


def read_with_notes(
    source: "str | PathLike[str] | pd.DataFrame",
    symbol: str | None,
    settings: BarSettings,
    start: datetime | None = None,
    until: datetime | None = None,
) -> BarsWithNotes:
    """A faulty row before `start`, or from `until` on, ends the bars there and is not refused."""
    sheet, named = _open(source, settings)
    roles = find_roles(sheet, settings.columns)
    sheet, symbol = _one_symbol(sheet, roles, symbol)
    notes: list[str] = []
    sheet, values = read_values(sheet, roles, settings, notes)
    times = read_file_times(sheet, roles, settings, named.zone)
    time = times.seconds
    if start or until:
        unused = rows_out_of_use(times, values, start, until)
        if unused.any() and not unused.all():
            notes.append(sheet.count(unused, "Rows left out for a fault outside the dates in use"))
            sheet, time = sheet.without(unused), time[~unused]
            values = {role: cells[~unused] for role, cells in values.items()}
    check_values(sheet, roles, values, notes)
    rows = in_order(sheet, time, values, notes)
    time, values = time[rows], {role: cells[rows] for role, cells in values.items()}
    # The whole file shows the timeframe best, even where little of it is in use.
    every_time = time if len(time) == len(times.seconds) else np.unique(times.seconds)
    timeframe = find_timeframe(sheet.source, every_time, settings.timeframe, named.timeframe)
    if named.timeframe not in (None, timeframe):
        notes.append(f"The file's name says {named.timeframe}, but its bars are {timeframe}.")
    digits = find_digits(*(values[price] for price in PRICES))
    stated = _padded_digits(sheet, roles, digits) if settings.digits is None else settings.digits
    bars = Bars(
        time,
        values["open"],
        values["high"],
        values["low"],
        values["close"],
        volume=values["volume"],
        spread=np.rint(values["spread"]).astype(np.int64),
        symbol=symbol or named.symbol,
        timeframe=timeframe,
        digits=digits if stated is None else stated,
        clock=times.clock,
    )
    if _are_price_differences(values["spread"], bars):
        bars.spread = np.rint(values["spread"] / bars.point).astype(np.int64)
        notes.append("The spreads are not whole points, so they were read as price differences.")
    elif stated is None:
        require_known_point(sheet.source, bars)
    if (absurd := absurd_prices(bars)).any() and not absurd.all():
        in_sheet = np.isin(np.arange(len(sheet)), np.arange(len(sheet))[rows][absurd])
        notes.append(sheet.count(in_sheet, "Bars with a price far from both neighbours, left out"))
        bars = bars[~absurd]
    return BarsWithNotes(to_server_time(bars, times.change, notes) if times.change else bars, notes)


def _open(source: Any, settings: BarSettings) -> tuple[Sheet, NameHints]:
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        return load_sheet(path, settings.sheet, "--set bars.sheet="), from_file_name(path.stem)
    import pandas as pd

    if not isinstance(source, pd.DataFrame):
        raise InputError(f"Bars come from a path or a DataFrame, not a {type(source).__name__}.")
    return from_frame(source), NameHints(source.attrs.get("symbol", ""))


def _one_symbol(sheet: Sheet, roles: ColumnRoles, symbol: str | None) -> tuple[Sheet, str | None]:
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


def _padded_digits(sheet: Sheet, roles: ColumnRoles, digits: int) -> int | None:
    """The terminal's export pads to the symbol's digits, and its spreads count those points."""
    is_export = "<SPREAD>" in (sheet.header or ())
    written = written_decimals(sheet.columns[roles.at["close"]]) if is_export else 0
    return max(digits, min(written, digits + 3)) if written else None


def _are_price_differences(spread: Floats, bars: Bars) -> bool:
    """Some scripts write the spread as a difference of prices, and not in points."""
    if (spread == bars.spread).all():
        return False
    quoted = spread > 0
    return bool(np.median(spread[quoted] / bars.close[quoted]) < 0.01)
