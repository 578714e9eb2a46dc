"""The checks that the package makes before a call leaves the process."""

import dis
from collections.abc import Mapping
from datetime import datetime
from fnmatch import fnmatchcase
from types import FrameType
from typing import Any

from metagate.core.timeframes import DAY
from metagate.simulator.structures import TradeRequest

_LONGEST_COMMENT = 29
_BLANK_REQUEST = (
    dict.fromkeys(TradeRequest.__match_args__, 0)
    | dict.fromkeys(("volume", "price", "stoplimit", "sl", "tp"), 0.0)
    | dict.fromkeys(("symbol", "comment"), "")
)
_TYPES: dict[str, type] = (
    {name: type(blank) for name, blank in _BLANK_REQUEST.items()}
    | dict.fromkeys(("path", "password", "server", "group"), str)
    | dict.fromkeys(("login", "timeout", "ticket", "portable"), int)
)


class CallError(Exception):
    """The call returns nothing, and `last_error` gives these arguments."""


class UncleanCallError(CallError):
    """The package also leaves a Python error set, which surfaces as `SystemError`."""


def check(named: Mapping[str, Any]) -> None:
    """Unknown names are ignored, as the package ignores them."""
    for name, value in named.items():
        typed = isinstance(value, _TYPES.get(name, object))
        if not typed or (name == "comment" and len(value) > _LONGEST_COMMENT):
            raise CallError(-2, f'Invalid "{name}" argument')
        if name in ("magic", "position", "order", "ticket") and not 0 <= value < 2**64:
            raise UncleanCallError(-2, f'Invalid "{name}" argument')


def trade_request(unnamed: tuple[Any, ...], named: dict[str, Any], unpacked: bool) -> Any:
    if unnamed and (named or unpacked):
        raise CallError(-2, "Unnamed arguments not allowed")
    fields = unnamed[0] if unnamed else named
    if isinstance(fields, TradeRequest):
        return fields
    if len(unnamed) > 1 or not isinstance(fields, dict):
        raise CallError(-2, "Invalid arguments")
    check(fields)
    return TradeRequest(map(fields.get, _BLANK_REQUEST, _BLANK_REQUEST.values()))


def unpacks_keywords(caller: FrameType) -> bool:
    """Is the call in progress written `f(..., **keywords)`?

    C code can tell an empty `**{}` from none, and the package refuses it. Python code sees the
    difference only in its caller's instructions.
    """
    return caller.f_code.co_code[caller.f_lasti - 2] == dis.opmap["DICT_MERGE"]


def seconds(moment: Any) -> int:
    """A naive `datetime` is read in the host's zone, which Windows cannot do near the epoch."""
    if isinstance(moment, datetime):
        if moment.tzinfo is None and (moment - datetime(1970, 1, 1)).total_seconds() < DAY:
            raise UncleanCallError(-2, "Invalid arguments")
        return int(moment.timestamp())
    if not isinstance(moment, int | float):
        raise CallError(-2, "Invalid arguments")
    return int(moment)


def in_group(symbol: str, group: str) -> bool:
    """Masks such as `*USD*,!EUR*` apply in turn."""
    inside = False
    for mask in map(str.strip, group.split(",")):
        if fnmatchcase(symbol, mask.removeprefix("!")):
            inside = not mask.startswith("!")
    return inside
