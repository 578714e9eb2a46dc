"""What a symbol's prices and volumes mean: its price grid, its contract and its volume steps."""

import math
from dataclasses import dataclass

from metagate.core.sizing import round_lots


@dataclass(frozen=True, slots=True)
class Instrument:
    symbol: str
    digits: int
    point: float  # the last digit of a price
    tick_size: float  # the smallest change in price, which can be several points
    contract_size: float  # units in one lot
    base_currency: str
    profit_currency: str
    margin_currency: str
    volume_min: float
    volume_max: float
    volume_step: float

    def to_points(self, price: float) -> int:
        return round(price / self.point)

    def round_price(self, points: int, direction: int) -> float:
        """The nearest price on the tick grid: above `points` if `direction` is 1, else below."""
        tick_points = max(self.to_points(self.tick_size), 1)
        to_tick = math.ceil if direction > 0 else math.floor
        return round(to_tick(points / tick_points) * tick_points * self.point, self.digits)

    def round_volume(self, lots: float) -> float:
        return round_lots(lots, self.volume_step)

    def allows_volume(self, lots: float) -> bool:
        return self.volume_min <= lots <= self.volume_max and self.round_volume(lots) == lots
