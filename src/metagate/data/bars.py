"""Turns a sheet into checked bars, and notes whatever had to be put right."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from pydantic import ValidationError

from metagate.core.bars import SERVER_CLOCK, Bars, Floats
from metagate.core.config import explain
from metagate.core.errors import InputError
from metagate.core.settings import BarSettings
from metagate.core.timeframes import DAY
from metagate.core.zones import TYPICAL_SERVER_ZONE, split_zone
from metagate.data.columns import PRICES, Roles, find_roles
from metagate.data.grid import find_digits, find_timeframe
from metagate.data.naming import Named, from_file_name
from metagate.data.numbers import written_decimals
from metagate.data.sheet import Sheet, from_frame, load_sheet, to_numpy
from metagate.data.times import read_times
from metagate.data.values import check_prices, in_order, read_values

if TYPE_CHECKING:
    import pandas as pd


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
    sheet, values = read_values(sheet, roles, settings, notes)
    stamps, clocks = sheet.columns[roles.at["stamp"]], roles.at.get("clock")
    times = read_times(
        sheet, stamps, None if clocks is None else sheet.columns[clocks], settings.date_order
    )
    check_prices(sheet, values, notes)
    rows = in_order(sheet, times.seconds, values, notes)
    time, values = times.seconds[rows], {role: cells[rows] for role, cells in values.items()}
    timeframe = find_timeframe(sheet.source, time, settings.timeframe, named.timeframe)
    if named.timeframe not in (None, timeframe):
        notes.append(f"The file's name says {named.timeframe}, but its bars are {timeframe}.")
    # The terminal counts its own clock's seconds as if they were UTC.
    is_utc = times.has_offset or roles.says_utc or (times.is_epoch and not roles.from_terminal)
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
        digits=_digits(sheet, roles, values) if settings.digits is None else settings.digits,
        clock="UTC" if is_utc else named.zone or SERVER_CLOCK,
    )
    _spread_to_points(bars, values["spread"], notes)
    if settings.zone or (settings.server_zone and bars.clock != SERVER_CLOCK):
        zone = "UTC" if times.has_offset else settings.zone or bars.clock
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


def _digits(sheet: Sheet, roles: Roles, values: dict[str, Floats]) -> int:
    digits = find_digits(*(values[price] for price in PRICES))
    if "<SPREAD>" in (sheet.header or ()):
        # The terminal's export pads to the symbol's digits, and its spreads count those points.
        return max(digits, min(written_decimals(sheet.columns[roles.at["close"]]), digits + 3))
    return digits


def _spread_to_points(bars: Bars, spread: Floats, notes: list[str]) -> None:
    """Some scripts write the spread as a difference of prices."""
    quoted = spread > 0
    if (spread != bars.spread).any() and np.median(spread[quoted] / bars.close[quoted]) < 0.01:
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
