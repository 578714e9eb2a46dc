"""What a file's name says about its bars."""

import re
from typing import NamedTuple

from metagate.core.timeframes import Timeframe

CURRENCY = (
    "(?:USD|EUR|GBP|JPY|CHF|AUD|NZD|CAD|SEK|NOK|DKK|PLN|CZK|HUF|TRY|ZAR|MXN|SGD|HKD|CNH|RUB"
    "|XAU|XAG|XPT|XPD|BTC|ETH)"
)
_TIMEFRAME = "|".join([*Timeframe, "Daily", "Weekly", "Monthly"])
_START, _END = r"(?:^|(?<=[_ ,(-]))", r"(?=$|[_ ,.()-])"
_SUFFIX = r"(?:[a-z]{1,5}|\.[A-Za-z]{1,5}|-[A-Za-z]{1,3}|_[A-Za-z]{1,2}|[.#!+])??"  # m, .pro, _i
_SYMBOL_AND_TIMEFRAME = (
    rf"(?P<symbol>[#.]?[A-Z][A-Z0-9]+?{_SUFFIX})[_ ,-]*(?P<timeframe>(?i:{_TIMEFRAME})){_END}"
)
_PATTERNS = (
    # The terminal's export, whose symbol may be anything.
    rf"^(?P<symbol>.+)_(?P<timeframe>{_TIMEFRAME})_\d{{12}}_\d{{12}}",
    rf"^{_SYMBOL_AND_TIMEFRAME}",
    rf"{_START}(?P<pair>(?i:{CURRENCY}[_-]?{CURRENCY}T?))(?P<suffix>[mc](?!\d))?"
    r"(?![A-Za-z]{2})",
    rf"{_START}{_SYMBOL_AND_TIMEFRAME}",
    r"^(?P<symbol>[A-Z]{2}[A-Z0-9]{1,10})$",
)
_NOT_SYMBOLS = {"BARS", "DATA", "EXPORT", "HISTORY", "OHLC", "OHLCV", "PRICES", "TEST", "TRAIN"}
_HISTDATA = r"DAT_(ASCII|MT|NT|XLSX)_"  # it keeps New York's winter time all year
_SPELLED_OUT = {"DAILY": "D1", "WEEKLY": "W1", "MONTHLY": "MN1"}


class NameHints(NamedTuple):
    symbol: str = ""
    timeframe: Timeframe | None = None
    zone: str | None = None


def from_file_name(stem: str) -> NameHints:
    for pattern in _PATTERNS:
        if found := re.search(pattern, stem):
            parts = found.groupdict()
            symbol = parts.get("symbol") or re.sub("[_-]", "", parts["pair"].upper())
            timeframe = parts.get("timeframe", "").upper()
            return NameHints(
                "" if symbol in _NOT_SYMBOLS else symbol + (parts.get("suffix") or ""),
                Timeframe(_SPELLED_OUT.get(timeframe, timeframe)) if timeframe else None,
                "UTC-5" if re.match(_HISTDATA, stem) else None,
            )
    return NameHints()
