"""Which column of a sheet is which part of a bar."""

import re
from typing import NamedTuple

from metagate.core.errors import InputError
from metagate.data.sheet import Sheet
from metagate.data.times import is_clock

PRICES = ("open", "high", "low", "close")
# The earlier name wins. The terminal's real volume is mostly zero, so its tick volume comes first.
_NAMES = {
    **{
        price: (price, f"{price}price", f"bid{price}", f"{price}bid", f"bid{price[0]}", price[0])
        for price in PRICES
    },
    "volume": ("tickvol", "tickvolume", "volume", "vol", "totalvolume", "tickqty", "v"),
    "spread": ("spread", "spreadpoints"),
    "symbol": ("symbol", "ticker"),
}
_NAMES["close"] += ("closelast", "last", "price")
_TIME_NAMES = (
    *("datetime", "opentime", "time", "timestamp", "localtime", "servertime", "date"),
    *("dtyyyymmdd", "day", "dt", "t", "unix", "index", "unnamed0", "", "price"),  # as yfinance does
)
_UTC = re.compile(r"(utc|gmt)(?! ?[-+]\d)", re.IGNORECASE)
_TICKS = "holds ticks (bid and ask quotes), not bars. In the terminal, use Symbols, Bars, Export."


class Roles(NamedTuple):
    at: dict[str, int]  # "stamp" and the prices; "clock", "volume", "spread", "symbol" if there
    says_utc: bool = False
    from_terminal: bool = False


def find_roles(sheet: Sheet) -> Roles:
    if sheet.header is None or all(name.isdecimal() for name in sheet.header):
        return _by_position(sheet)
    keys = [re.sub(r"[\W_]|utc|gmt|\(.*\)", "", name.lower()) for name in sheet.header]
    at = {
        role: keys.index(found[0])
        for role, names in _NAMES.items()
        if (found := [name for name in names if name in keys])
    }
    if missing := [price for price in PRICES if price not in at]:
        if {"bid", "ask"} <= set(keys) or {"bidprice", "askprice"} <= set(keys):
            raise InputError(f"{sheet.source} {_TICKS}")
        raise _lacks(sheet, missing[0])
    if all(keys.count(keys[at[price]]) > 1 for price in PRICES):
        raise InputError(f"{sheet.source} has several sets of prices. Keep one symbol's columns.")
    timed = [
        column
        for name in _TIME_NAMES
        for column, key in enumerate(keys)
        if key == name and column not in at.values() and not _is_counter(sheet, column, key)
    ]
    clocks = [column for column in timed if keys[column] == "time" and _is_clock(sheet, column)]
    if clocks == timed and timed and re.fullmatch(r"[2-7]\d{4}", str(sheet.columns[timed[0]][0])):
        clocks = []  # with no date beside it, 42005 is a spreadsheet's midnight and not 4:20:05
    if not (stamps := [column for column in timed if column not in clocks]):
        raise _lacks(sheet, "date")
    at["stamp"] = stamps[0]
    if clocks and ":" not in str(sheet.columns[stamps[0]][0]).replace("00:00:00", ""):
        at["clock"] = clocks[0]
    says_utc = any(_UTC.search(sheet.header[column]) for column in (stamps[0], *clocks))
    return Roles(at, says_utc, from_terminal=bool({"tickvol", "tickvolume"} & set(keys)))


def _by_position(sheet: Sheet) -> Roles:
    """The order in which MetaTrader 4 and 5 and HistData write files with no header."""
    timed = len(sheet.columns) > 5 and _is_clock(sheet, 1) and _is_date_then_clock(sheet)
    roles = ["stamp", *["clock"] * timed, *PRICES, "volume"]
    if timed and len(sheet.columns) == 9:  # the terminal's export, less its header
        roles += ["real volume", "spread"]
    if len(sheet.columns) < len(roles) - 1:
        raise InputError(
            f"{sheet.source} has no header, and too few columns for bars. It needs a time, "
            "open, high, low and close, separated by tabs, commas or semicolons."
        )
    return Roles(dict(zip(roles, range(len(sheet.columns)), strict=False)))


def _is_date_then_clock(sheet: Sheet) -> bool:
    """A price such as 1200 could pass for a time of day, but then it is near the next price."""
    date, clock, price = (str(column[0]).strip() for column in sheet.columns[:3])
    return ":" in clock or (len(date) == 8 and date.isdecimal() and not price.isdecimal())


def _is_clock(sheet: Sheet, column: int) -> bool:
    return is_clock(sheet.columns[column])


def _is_counter(sheet: Sheet, column: int, key: str) -> bool:
    """An unnamed column may hold the dates, or only pandas' row numbers, or nothing."""
    cell = str(sheet.columns[column][0]).strip()
    return key in ("", "index", "unnamed0") and bool(re.fullmatch(r"\d{0,7}", cell))


def _lacks(sheet: Sheet, role: str) -> InputError:
    found = ", ".join(name[:30] for name in (sheet.header or [])[:12])
    return InputError(
        f"{sheet.source} has no {role} column; it has {found}. "
        "Name the columns date, time, open, high, low and close."
    )
