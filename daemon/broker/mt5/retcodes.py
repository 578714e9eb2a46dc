"""What each return code of a trade server says about the order."""

from metagate.daemon.broker.protocol import (
    ALGO_TRADING_OFF,
)
from metagate.daemon.broker.records import (
    Refusal,
    Reply,
    ReplyStatus,
)

RETCODE_INVALID, RETCODE_ALGO_TRADING_OFF = 10013, 10027
RETCODES: dict[int | None, Reply] = {
    0: Reply(ReplyStatus.DONE, "done"),  # some servers say this in place of 10009
    10004: Reply(ReplyStatus.RETRY, "requote"),
    10006: Reply(ReplyStatus.REFUSED, "rejected"),
    10007: Reply(ReplyStatus.REFUSED, "cancelled"),
    10008: Reply(ReplyStatus.UNKNOWN, "placed"),
    10009: Reply(ReplyStatus.DONE, "done"),
    10010: Reply(ReplyStatus.PARTIAL, "done in part"),
    10011: Reply(ReplyStatus.UNKNOWN, "processing error"),
    10012: Reply(ReplyStatus.UNKNOWN, "timed out"),
    10013: Reply(ReplyStatus.REFUSED, "invalid request"),
    10014: Reply(ReplyStatus.REFUSED, "invalid volume"),
    10015: Reply(ReplyStatus.REFUSED, "invalid price"),
    10016: Reply(ReplyStatus.REFUSED, "invalid stops", Refusal.INVALID_STOPS),
    10017: Reply(ReplyStatus.REFUSED, "trading is disabled"),
    10018: Reply(ReplyStatus.REFUSED, "the market is closed", Refusal.MARKET_CLOSED),
    10019: Reply(ReplyStatus.REFUSED, "not enough money"),
    10020: Reply(ReplyStatus.RETRY, "the price changed"),
    10021: Reply(ReplyStatus.RETRY, "no quote"),
    10022: Reply(ReplyStatus.REFUSED, "invalid expiration"),
    10023: Reply(ReplyStatus.UNKNOWN, "the order changed"),
    10024: Reply(ReplyStatus.RETRY, "too many requests"),
    10025: Reply(ReplyStatus.DONE, "already in force"),
    10026: Reply(ReplyStatus.REFUSED, "the broker has disabled automated trading"),
    10027: Reply(ReplyStatus.REFUSED, ALGO_TRADING_OFF.rstrip(".")),
    10028: Reply(ReplyStatus.UNKNOWN, "being processed"),
    10029: Reply(ReplyStatus.REFUSED, "frozen near its stop"),
    10030: Reply(ReplyStatus.REFUSED, "unsupported filling mode", Refusal.UNSUPPORTED_FILLING),
    10031: Reply(ReplyStatus.UNKNOWN, "no connection to the broker"),
    10032: Reply(ReplyStatus.REFUSED, "for real accounts only"),
    10033: Reply(ReplyStatus.REFUSED, "too many pending orders"),
    10034: Reply(ReplyStatus.REFUSED, "the symbol's volume limit is reached"),
    10035: Reply(ReplyStatus.REFUSED, "invalid order type"),
    10036: Reply(ReplyStatus.REFUSED, "already closed", Refusal.POSITION_CLOSED),
    10038: Reply(ReplyStatus.REFUSED, "more than the position holds"),
    10039: Reply(ReplyStatus.UNKNOWN, "an earlier close is in flight"),
    10040: Reply(ReplyStatus.REFUSED, "too many positions"),
    10041: Reply(ReplyStatus.REFUSED, "activation was rejected"),
    10042: Reply(ReplyStatus.REFUSED, "long positions only"),
    10043: Reply(ReplyStatus.REFUSED, "short positions only"),
    10044: Reply(ReplyStatus.REFUSED, "closing only"),
    10045: Reply(ReplyStatus.REFUSED, "an older position must be closed first"),
    10046: Reply(ReplyStatus.REFUSED, "opposite positions are not allowed"),
    None: Reply(ReplyStatus.UNKNOWN, "no reply"),
}
_UNLISTED_RETCODE = Reply(ReplyStatus.UNKNOWN, "an unlisted return code")


def reply_for(retcode: int | None, ticket: int = 0, text: str = "") -> Reply:
    known = RETCODES.get(retcode, _UNLISTED_RETCODE)
    return Reply(known.status, known.meaning, known.refusal, ticket, retcode, text)
