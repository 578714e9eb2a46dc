"""Sends market orders that fit the symbol: its filling modes, price grid and stop distances."""

from collections import Counter

from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import (
    BrokerPosition,
    MarketOrder,
    Quote,
    Refusal,
    Reply,
    SymbolSpecification,
)

MAX_ATTEMPTS = 5


class OrderSender:
    def __init__(self, broker: Broker, deviation_points: int) -> None:
        self._broker, self._deviation_points = broker, deviation_points
        self._refused_fillings: Counter[str] = Counter()  # by symbol

    def send(self, order: MarketOrder, spec: SymbolSpecification) -> Reply:
        """Send it once. If its filling mode is refused, later orders use the next one."""
        filling = spec.fillings[self._refused_fillings[order.symbol] % len(spec.fillings)]
        order = order._replace(filling=filling, deviation_points=self._deviation_points)
        reply = self._broker.send(order)
        if reply.refusal is Refusal.UNSUPPORTED_FILLING:
            self._refused_fillings[order.symbol] += 1
        return reply


def closing_price(position: BrokerPosition, quote: Quote | None) -> float:
    """Without a good quote, the broker's own valuation will do: most brokers ignore the price."""
    if quote and quote.is_valid:
        return quote.price_for(-position.side)
    return position.current_price or position.entry_price


def exit_level(
    spec: SymbolSpecification, quote: Quote, held: int, direction: int, distance_points: int
) -> float:
    """A stop or take-profit for a position on side `held`, no nearer than the broker allows.

    It lies above the price at which the position would close if `direction` is 1, else below.
    """
    nearest = max(spec.stops_level_points, spec.freeze_level_points) + 1
    closing = spec.instrument.to_points(quote.price_for(-held))
    points = closing + direction * max(distance_points, nearest)
    return spec.instrument.round_price(points, direction)
