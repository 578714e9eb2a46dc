"""The result of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warn", "fail"]  # after a `fail`, some market cannot trade
    message: str
