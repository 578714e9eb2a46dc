"""Which column of a sheet is which part of a bar."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from metagate.core.errors import InputError, suggestion
from metagate.core.settings.bars import ColumnSettings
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
    *("tradedate", "dtyyyymmdd", "day", "dt", "t", "ts", "unix", "unixtime", "unixtimestamp"),
    *("epoch", "index", "unnamed0", "", "price"),  # yfinance writes Price above its dates
)
_TERMINAL_NAMES = {"tickvol", "tickvolume", "realvolume"}
_EPOCH = re.compile(r"\s*\d{9,19}(\.\d*)?\s*")
_UTC = re.compile(r"(utc|gmt)(?! ?[-+]\d)", re.IGNORECASE)
_TICKS = "holds ticks (bid and ask quotes), not bars. In the terminal, use Symbols, Bars, Export."


class ColumnRoles(NamedTuple):
    #: The column of "date" and of each price. If the file has them, also those of "time" (of day),
    #: "volume", "spread", "symbol" and "epoch" (seconds since 1970 beside the date).
    at: dict[str, int]
    says_utc: bool = False
    from_terminal: bool = False


def find_roles(sheet: Sheet, named: ColumnSettings) -> ColumnRoles:
    """The user's names for the columns come first, and then the usual ones."""
    given = named.model_dump(exclude_none=True)
    if sheet.header is None or all(name.isdecimal() for name in sheet.header):
        numbered = _find_named(sheet, {r: n for r, n in given.items() if isinstance(n, int)}, {})
        if {"date", *PRICES} <= numbered.keys():
            return ColumnRoles(numbered)
        usual = _by_position(sheet).items()
        return ColumnRoles({r: at for r, at in usual if at not in numbered.values()} | numbered)
    keys = [re.sub(r"[\W_]|utc|gmt|\(.*\)", "", name.lower()) for name in sheet.header]
    at = {
        role: keys.index(found[0])
        for role, names in _NAMES.items()
        if (found := [name for name in names if name in keys])
    }
    at = _time_columns(sheet, keys, taken=at.values()) | at
    chosen = _find_named(sheet, given, at)
    at = {role: column for role, column in at.items() if column not in chosen.values()} | chosen
    if missing := [role for role in ("date", *PRICES) if role not in at]:
        if {"bid", "ask"} <= set(keys) or {"bidprice", "askprice"} <= set(keys):
            raise InputError(f"{sheet.source} {_TICKS}")
        raise _lacks(sheet, missing)
    if not chosen and all(keys.count(keys[at[price]]) > 1 for price in PRICES):
        raise InputError(f"{sheet.source} has several sets of prices. Keep one symbol's columns.")
    if "time" in at and ":" in str(sheet.columns[at["date"]][0]).replace("00:00:00", ""):
        del at["time"]  # the dates already hold the time of day
    says_utc = any(_UTC.search(sheet.header[at[role]]) for role in ("date", "time") if role in at)
    from_terminal = bool(_TERMINAL_NAMES & set(keys))
    # A spreadsheet turns such a column into 1.62E+12, but its name still tells of UTC.
    says_utc |= not from_terminal and "epoch" not in at and any(k.startswith("unix") for k in keys)
    return ColumnRoles(at, says_utc, from_terminal)


def _find_named(sheet: Sheet, given: dict[str, str | int], usual: dict[str, int]) -> dict[str, int]:
    """One config serves many files, so a name may be absent where the usual one is there."""
    header = [_folded(name) for name in sheet.header or ()]
    found = {}
    for role, name in given.items():
        if isinstance(name, int) and name <= len(sheet.columns):
            found[role] = name - 1
        elif _folded(str(name)) in header:
            found[role] = header.index(_folded(str(name)))
        elif role not in usual:
            remedy = suggestion(
                str(name), sheet.header or map(str, range(1, len(sheet.columns) + 1))
            )
            raise InputError(
                f"{sheet.source} has no column {name!r}, which bars.columns.{role} names. {remedy}"
            )
    if len(set(found.values())) < len(found):
        raise InputError("bars.columns names one column twice. Give each part of a bar its own.")
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _time_columns(sheet: Sheet, keys: list[str], taken: Collection[int]) -> dict[str, int]:
    timed = [
        column
        for name in _TIME_NAMES
        for column, key in enumerate(keys)
        if key == name and column not in taken and not _is_counter(sheet, column, key)
    ]
    clocks = [column for column in timed if keys[column] == "time" and _is_clock(sheet, column)]
    if clocks == timed and timed and re.fullmatch(r"[2-7]\d{4}", str(sheet.columns[timed[0]][0])):
        clocks = []  # with no date beside it, 42005 is a spreadsheet's midnight and not 4:20:05
    dates = [column for column in timed if column not in clocks]
    epochs = [column for column in dates[1:] if _EPOCH.fullmatch(str(sheet.columns[column][0]))]
    found = {"date": dates, "time": clocks, "epoch": epochs}
    return {role: columns[0] for role, columns in found.items() if columns}


def _by_position(sheet: Sheet) -> dict[str, int]:
    """The order in which MetaTrader 4 and 5 and HistData write files with no header."""
    timed = len(sheet.columns) > 5 and _is_clock(sheet, 1) and _is_date_then_clock(sheet)
    roles = ["date", *["time"] * timed, *PRICES, "volume"]
    if timed and len(sheet.columns) == 9:  # the terminal's export, less its header
        roles += ["real volume", "spread"]
    if len(sheet.columns) < len(roles) - 1:
        raise InputError(
            f"{sheet.source} has no header, and too few columns for bars. It needs a time, "
            "open, high, low and close, separated by tabs, commas or semicolons."
        )
    return dict(zip(roles, range(len(sheet.columns)), strict=False))


def _is_date_then_clock(sheet: Sheet) -> bool:
    """A price such as 1200 could pass for a time of day, but then it is near the next price."""
    date, clock, price = (str(column[0]).strip() for column in sheet.columns[:3])
    return ":" in clock or (
        len(date) in (6, 8) and (date + clock).isdecimal() and not price.isdecimal()
    )


def _is_clock(sheet: Sheet, column: int) -> bool:
    return is_clock(sheet.columns[column])


def _is_counter(sheet: Sheet, column: int, key: str) -> bool:
    """An unnamed column may hold the dates, or only pandas' row numbers, or nothing."""
    cell = str(sheet.columns[column][0]).strip()
    return key in ("", "index", "unnamed0") and bool(re.fullmatch(r"\d{0,7}", cell))


def _lacks(sheet: Sheet, roles: list[str]) -> InputError:
    found = ", ".join(name[:30] for name in (sheet.header or [])[:12])
    settings = " ".join(f"--set bars.columns.{role}=NAME" for role in roles)
    return InputError(
        f"{sheet.source} has no {' or '.join(roles)} column; it has {found}. "
        f"Say which is which with {settings}."
    )
