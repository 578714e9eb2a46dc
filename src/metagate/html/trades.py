"""A closed trade as `trade_table` in parts.html lists it, whether it was live or tested."""

from typing import NamedTuple


class TradeRow(NamedTuple):
    market: str
    side: str
    entry_time: int  # in seconds
    entry_price: float
    exit_time: int
    exit_price: float
    reason: str
    digits: int | None  # of the prices; None if the symbol's are unknown
    points: float | None  # the net result
    profit: float | None = None  # in the account's currency
    volume: float | None = None
    practice: bool = False
