"""Decides what has become of one of our positions, from what the broker shows of it."""

from enum import Enum, auto
from typing import NamedTuple


class PositionFacts(NamedTuple):
    listed: bool  # the position list has it
    deals_match: bool  # its deals add up to the listed volume, or to zero if it is not listed
    wait_is_over: bool  # the deal history has had enough time to catch up with the list
    foreign_volume: bool  # on a netting account, someone else seems to have traded in it
    round_trip: bool  # its exits add up to its entries
    deal_is_due: bool  # on a netting account, it changed later than its last known deal
    missing_for_days: bool


class PositionStatus(Enum):
    CONFIRMED = auto()  # open, and its deals explain it
    PENDING = auto()  # look again at the next reading
    CLOSED = auto()
    SHARED = auto()  # mixed with foreign volume, so we let go of it
    LOST = auto()


# The first row that fits decides. A fact that a row does not name may be either.
DECISION_TABLE: tuple[tuple[dict[str, bool], PositionStatus], ...] = (
    # Deals can arrive out of order, so a partial close by hand may yet prove to be a full one.
    # A position therefore counts as shared only once its deals add up, or the wait is over.
    ({"foreign_volume": True, "deals_match": True}, PositionStatus.SHARED),
    ({"foreign_volume": True, "wait_is_over": True}, PositionStatus.SHARED),
    # Leaving the list does not close a position: its deals must say how it ended.
    ({"listed": False, "deals_match": True, "round_trip": True}, PositionStatus.CLOSED),
    # The broker closed it, as for a takeover, and did not reopen it during the wait.
    ({"listed": False, "deals_match": True, "wait_is_over": True}, PositionStatus.CLOSED),
    ({"listed": False, "missing_for_days": True}, PositionStatus.LOST),
    # Two foreign deals can cancel out in volume, and show only in the time of the last change.
    ({"listed": True, "deals_match": True, "deal_is_due": False}, PositionStatus.CONFIRMED),
    ({"listed": True, "deals_match": True, "wait_is_over": True}, PositionStatus.CONFIRMED),
)


def position_status(facts: PositionFacts) -> PositionStatus:
    known = facts._asdict().items()
    fitting = (status for row, status in DECISION_TABLE if row.items() <= known)
    return next(fitting, PositionStatus.PENDING)
