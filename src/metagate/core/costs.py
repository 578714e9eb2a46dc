"""What a trade costs, for the tester and the simulator alike."""

from typing import NamedTuple

from metagate.core.timeframes import DAY

EVERY_NIGHT = 7  # as a triple swap day


class Costs(NamedTuple):
    """In price units, so that they keep their meaning on a file with other decimals."""

    spread_floor: float = 0.0
    commission: float = 0.0  # for a round trip
    slippage: float = 0.0  # on each market order
    swap_long: float = 0.0  # a night; negative is a cost, as in the terminal
    swap_short: float = 0.0
    triple_swap_day: int = 3  # 0 is Sunday, as in the terminal
    spread_share: float = 0.0  # of the price: the least spread on bars that record none

    def in_words(self, point: float) -> str:
        spread, commission, slippage, long, short = (cost / point for cost in self[:5])
        return (
            f"spread at least {spread:g}, commission {commission:g}, slippage {slippage:g}, "
            f"swap {long:g} long and {short:g} short, in points"
        )


def whole_points(cost: float, point: float) -> int:
    """A spread or slippage on the price grid. A cost never rounds down to nothing."""
    return max(round(cost / point), 1) if cost > 0 else 0


def swap_nights(opened: int, closed: int, triple_day: int) -> int:
    """Nights charged between two server times: one after each weekday, three after one.

    With a `triple_day` of 7 the terminal means one on each of the seven nights.
    """
    if triple_day == EVERY_NIGHT:
        return max(closed // DAY - opened // DAY, 0)
    nights = 0
    for day in range(opened // DAY, closed // DAY):
        weekday = (day + 4) % 7  # the epoch was a Thursday
        if weekday == triple_day:
            nights += 3
        elif 1 <= weekday <= 5:
            nights += 1
    return nights


def swap(costs: Costs, side: int, opened: int, closed: int) -> float:
    """What holding `side` between two server times earns."""
    nightly = costs.swap_long if side > 0 else costs.swap_short
    return nightly * swap_nights(opened, closed, costs.triple_swap_day) if nightly else 0.0
