"""Blackouts from an economic calendar. The daemon reads it too, so nothing here loads pandas."""

import re
from datetime import UTC

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from metagate.core.bars import SERVER_CLOCK, Ints
from metagate.core.blackouts import Blackouts
from metagate.core.errors import InputError
from metagate.core.settings import Market
from metagate.core.timeframes import DAY, MINUTE, to_datetime, to_seconds
from metagate.core.zones import TYPICAL_SERVER_ZONE, split_zone
from metagate.data.file_names import CURRENCY
from metagate.data.sheet import Column, Sheet, load_sheet
from metagate.data.times import read_times

_MAX_BYTES = 50_000_000  # twenty years of every country's events take a fifth of this
# The usual names of each column, the likeliest first.
_DATES = ("datetime", "date", "start", "startdate", "starttime", "timestamp", "day", "when", "time")
_CURRENCIES = ("currency", "currencycode", "currencies", "cur", "ccy", "country", "symbol")
_IMPACTS = ("impact", "importance", "imp", "volatility")
_LEVELS = {
    "low": r"low|yellow|gr[ae]y|holiday|none|non.economic|^[01]$",
    "medium": r"med|moderate|orange|^2$",
    "high": r"high|red|^3$",
}
_NO_TIME = r"(?i)^\s*(all.?day|tentative|day \d+|-)?\s*$"
_HAS_TIME = r"(?i):|\d ?[ap]m|\d{9}|^\d{5}[.,]\d"


def read_blackouts(
    market: Market, server_zone: str | None, clock: str = SERVER_CLOCK
) -> Blackouts | None:
    """Those of the market's `risk.blackouts`, if it is set. `clock` is that of its bars."""
    risk = market.risk
    if not (path := risk.blackouts):
        return None
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES / 1e6:g} MB. Keep only the events you need.")
    sheet = load_sheet(path, None, "")
    times, all_day, zone = _event_times(sheet, risk.blackout_date_order, risk.blackout_zone)
    wanted = _concern(sheet, market.symbol, risk.blackout_currencies)
    wanted &= _matter(sheet, risk.blackout_impact)
    starts = times - ~all_day * risk.blackout_before_minutes * MINUTE
    ends = times + np.where(all_day, DAY, max(risk.blackout_after_minutes * MINUTE, 1))
    moments = [starts[wanted], ends[wanted], np.array([times.min(), (times + all_day * DAY).max()])]
    target = ""
    if zone:
        target = (server_zone or TYPICAL_SERVER_ZONE) if clock == SERVER_CLOCK else clock
        moments = [_converted(each, zone, target) for each in moments]
    starts, ends, (first, last) = map(np.sort, moments)
    return Blackouts(starts, ends, risk.blackout_closes, int(first), int(last), target)


def _place(sheet: Sheet, names: tuple[str, ...]) -> int | None:
    """`Time (UTC)` and `time_utc` are both `time`."""
    header = [
        re.sub(r"\(.*\)|utc|gmt|^event(?=.)|[\W_]", "", name.lower()) for name in sheet.header or ()
    ]
    return next((header.index(name) for name in names if name in header), None)


def _cells(column: Column) -> list[str]:
    return [(cell or "").strip() for cell in column.cast("string").to_pylist()]


def _event_times(
    sheet: Sheet, order: str | None, zone: str | None
) -> tuple[Ints, NDArray[np.bool_], str | None]:
    """When each event is, whether it has no time of day, and the zone if not the bars' own."""
    date_at, time_at = _place(sheet, _DATES), _place(sheet, ("time", "starttime"))
    if date_at is None or not sheet.header:
        raise InputError(
            f"{sheet.source} has no column of dates. Give it a first line like time,currency,event."
        )
    dates, clocks = sheet.columns[date_at], None
    all_day = np.array([not re.search(_HAS_TIME, cell) for cell in _cells(dates)])
    if time_at is not None and time_at != date_at and all_day.all():
        clocks = pc.replace_substring_regex(sheet.columns[time_at].cast("string"), _NO_TIME, "")
        all_day = np.array([not cell for cell in _cells(clocks)])
    try:
        times = read_times(sheet, dates, clocks, order)
    except InputError as error:
        message = str(error).replace("bars.date_order", "risk.blackout_date_order")
        raise InputError(message) from None
    named = " ".join(sheet.header[at] for at in (date_at, time_at) if at is not None)
    stated = re.search(r"(?i)(?:UTC|GMT) ?([-+]\d\d?(?::\d\d)?)?", named)
    if times.has_offset:
        zone = "UTC"
    elif not zone and (stated or times.is_epoch):
        zone = f"UTC{(stated and stated[1]) or ''}"
    return times.seconds, all_day, zone


def _concern(sheet: Sheet, symbol: str, chosen: list[str] | None) -> NDArray[np.bool_]:
    """Which events are in a currency of the market's. All are, if its name shows no currency."""
    at, name = _place(sheet, _CURRENCIES), " ".join(chosen or [symbol]).upper()
    if at is None or not (chosen or re.search(CURRENCY, name)):
        return np.ones(len(sheet), bool)
    cells = _cells(sheet.columns[at])
    concerns = {}
    for cell in dict.fromkeys(cells):
        if not re.fullmatch(r"([A-Z]{3}[ ,;/|]*)*|\*", cell.upper()) or not _is_code(cell):
            raise sheet.fault(
                cells.index(cell),
                f"{cell[:40]!r} is not a currency. Write one like USD, or ALL for every market.",
            )
        codes = re.findall("[A-Z]{3}", cell.upper())
        concerns[cell] = not codes or any(code == "ALL" or code in name for code in codes)
    return np.array([concerns[cell] for cell in cells])


def _is_code(cell: str) -> bool:
    """Canada has six letters too, but is no pair of currencies."""
    return not re.search("[A-Za-z]{4}", cell) or bool(re.search(CURRENCY, cell.upper()))


def _matter(sheet: Sheet, least: str) -> NDArray[np.bool_]:
    """Which events have at least this impact. One whose impact is unclear has."""
    lower = list(_LEVELS.values())[: list(_LEVELS).index(least)]
    if not lower:
        return np.ones(len(sheet), bool)
    if (at := _place(sheet, _IMPACTS)) is None:
        raise InputError(f"{sheet.source} has no column named impact. Unset risk.blackout_impact.")
    minor = re.compile("|".join(lower), re.IGNORECASE)
    return np.array([not minor.search(cell) for cell in _cells(sheet.columns[at])])


def _converted(times: Ints, source: str, target: str) -> Ints:
    (source_zone, source_shift), (target_zone, target_shift) = map(split_zone, (source, target))

    def convert(time: int) -> int:
        moment = to_datetime(time - source_shift).replace(tzinfo=source_zone)
        return to_seconds(moment.astimezone(UTC).astimezone(target_zone)) + target_shift

    return np.array([*map(convert, times.tolist())], np.int64)
