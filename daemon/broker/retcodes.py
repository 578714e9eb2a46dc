"""What each of the trade server's return codes means for the order."""

from enum import Enum, auto


class Result(Enum):
    DONE = auto()
    PARTIAL = auto()
    RETRY = auto()  # nothing was filled, and a fresh try may work
    REFUSED = auto()  # nothing was filled
    UNKNOWN = auto()  # it may have been filled, or may yet be


INVALID_STOPS, MARKET_CLOSED, INVALID_FILL, POSITION_CLOSED = 10016, 10018, 10030, 10036
ALGO_TRADING_OFF = "Algo Trading is off. Press its button in the terminal's toolbar."

RETCODES: dict[int | None, tuple[Result, str]] = {
    10004: (Result.RETRY, "requote"),
    10006: (Result.REFUSED, "rejected"),
    10007: (Result.REFUSED, "cancelled"),
    10008: (Result.UNKNOWN, "placed"),
    10009: (Result.DONE, "done"),
    10010: (Result.PARTIAL, "done in part"),
    10011: (Result.UNKNOWN, "processing error"),
    10012: (Result.UNKNOWN, "timed out"),
    10013: (Result.REFUSED, "invalid request"),
    10014: (Result.REFUSED, "invalid volume"),
    10015: (Result.REFUSED, "invalid price"),
    INVALID_STOPS: (Result.REFUSED, "invalid stops"),
    10017: (Result.REFUSED, "trading is disabled"),
    MARKET_CLOSED: (Result.REFUSED, "the market is closed"),
    10019: (Result.REFUSED, "not enough money"),
    10020: (Result.RETRY, "the price changed"),
    10021: (Result.RETRY, "no quote"),
    10022: (Result.REFUSED, "invalid expiration"),
    10023: (Result.UNKNOWN, "the order changed"),
    10024: (Result.RETRY, "too many requests"),
    10025: (Result.DONE, "already in force"),
    10026: (Result.REFUSED, "the broker has disabled automated trading"),
    10027: (Result.REFUSED, ALGO_TRADING_OFF.rstrip(".")),
    10028: (Result.UNKNOWN, "being processed"),
    10029: (Result.REFUSED, "frozen near its stop"),
    INVALID_FILL: (Result.REFUSED, "unsupported filling mode"),
    10031: (Result.UNKNOWN, "no connection to the broker"),
    10032: (Result.REFUSED, "for real accounts only"),
    10033: (Result.REFUSED, "too many pending orders"),
    10034: (Result.REFUSED, "the symbol's volume limit is reached"),
    10035: (Result.REFUSED, "invalid order type"),
    POSITION_CLOSED: (Result.REFUSED, "already closed"),
    10038: (Result.REFUSED, "more than the position holds"),
    10039: (Result.UNKNOWN, "an earlier close is in flight"),
    10040: (Result.REFUSED, "too many positions"),
    10041: (Result.REFUSED, "activation was rejected"),
    10042: (Result.REFUSED, "long positions only"),
    10043: (Result.REFUSED, "short positions only"),
    10044: (Result.REFUSED, "closing only"),
    10045: (Result.REFUSED, "an older position must be closed first"),
    10046: (Result.REFUSED, "opposite positions are not allowed"),
    None: (Result.UNKNOWN, "no reply"),
}


def classify(retcode: int | None) -> tuple[Result, str]:
    return RETCODES.get(retcode, (Result.UNKNOWN, "an unlisted return code"))
