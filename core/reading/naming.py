"""What a file's name says about its bars."""

import re
from typing import NamedTuple

from core.timeframes import Timeframe

_CURRENCY = (
    "(?:USD|EUR|GBP|JPY|CHF|AUD|NZD|CAD|SEK|NOK|DKK|PLN|CZK|HUF|TRY|ZAR|MXN|SGD|HKD|CNH|RUB"
    "|XAU|XAG|XPT|XPD|BTC|ETH)"
)
_TIMEFRAME = "|".join(sorted(Timeframe, key=len, reverse=True))
_START, _END = r"(?:^|(?<=[_ ,(-]))", r"(?=$|[_ ,.()-])"
_SUFFIX = r"(?:[a-z]{1,5}|[.-][A-Za-z]{1,5}|_[A-Za-z]{1,2}|[.#!+])??"  # a broker's: m, .pro, _i
_PATTERNS = (
    # The terminal's export, whose symbol may be anything.
    rf"^(?P<symbol>.+)_(?P<timeframe>{_TIMEFRAME}|Daily|Weekly|Monthly)_\d{{12}}_\d{{12}}",
    rf"{_START}(?P<symbol>[#.]?[A-Z][A-Z0-9]+?{_SUFFIX})[_ ,-]*"
    rf"(?P<timeframe>(?i:{_TIMEFRAME}|Daily|Weekly|Monthly)){_END}",
    rf"{_START}(?P<pair>(?i:{_CURRENCY}[_-]?{_CURRENCY}T?))(?P<suffix>[mc]?)(?![a-gi-ln-z])",
    r"^(?P<symbol>[A-Z][A-Z0-9]{2,11})$",
)
_NOT_SYMBOLS = {"BARS", "DATA", "EXPORT", "HISTORY", "OHLC", "OHLCV", "PRICES", "TEST", "TRAIN"}
_SPELLED_OUT = {"DAILY": "D1", "WEEKLY": "W1", "MONTHLY": "MN1"}


class Named(NamedTuple):
    symbol: str = ""
    timeframe: Timeframe | None = None


def from_file_name(stem: str) -> Named:
    for pattern in _PATTERNS:
        if found := re.search(pattern, stem):
            parts = found.groupdict()
            symbol = parts.get("symbol") or re.sub("[_-]", "", parts["pair"].upper())
            timeframe = parts.get("timeframe", "").upper()
            return Named(
                "" if symbol in _NOT_SYMBOLS else symbol + parts.get("suffix", ""),
                Timeframe(_SPELLED_OUT.get(timeframe, timeframe)) if timeframe else None,
            )
    return Named()
