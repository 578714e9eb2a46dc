"""How many lots to enter with. The daemon calls this, and the account test compiles it."""

import math
from enum import IntEnum
from typing import NamedTuple


class Sizing(NamedTuple):
    """In lots."""

    volume: float  # of each entry, unless `risk_percent` is set
    risk_percent: float  # of equity, lost if the stop is hit
    least: float
    most: float
    step: float


class Obstacle(IntEnum):
    """Why an account does not make an entry that the rule wants."""

    NONE = 0
    BELOW_LEAST_VOLUME = 1
    ABOVE_MOST_VOLUME = 2
    MARGIN = 3
    FIRM_LIMIT = 4
    # An entry waits for these to pass, for as long as its signal is fresh.
    HALT = 5
    NOT_PROVEN = 6
    MAX_OPEN_POSITIONS = 7
    MAX_ORDERS_PER_HOUR = 8


def round_lots(lots: float, step: float) -> float:
    """Round down to the volume step, since rounding up would risk more than was asked."""
    return round(math.floor(lots / step + 1e-9) * step, 8)


def entry_lots(sizing: Sizing, equity: float, loss_per_lot: float) -> float:
    """`loss_per_lot` is the money that one lot loses at its stop."""
    if not sizing.risk_percent:
        return sizing.volume
    wanted = equity * sizing.risk_percent / 100 / loss_per_lot
    return round_lots(min(wanted, sizing.most), sizing.step)


def size_obstacle(sizing: Sizing, lots: float) -> Obstacle:
    if lots < sizing.least:
        return Obstacle.BELOW_LEAST_VOLUME
    return Obstacle.ABOVE_MOST_VOLUME if lots > sizing.most else Obstacle.NONE


def money_obstacle(margin: float, free_margin: float, at_risk: float, room: float) -> Obstacle:
    """`at_risk` is what all stops would lose with this entry, and `room` what the firm allows."""
    if margin > free_margin:
        return Obstacle.MARGIN
    return Obstacle.FIRM_LIMIT if at_risk > room else Obstacle.NONE
