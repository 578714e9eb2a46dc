"""What we hold and have on order, reconciled with the broker.

Orders, positions and deals reach the terminal separately, and late. A market is *unreconciled*
while one of its orders is in flight, or one of its positions disagrees with its deals. It then
sends no deal, because it cannot know what it holds.
"""

from collections.abc import Collection

from metagate.core.rule import FLAT
from metagate.daemon.broker.records import BrokerPosition
from metagate.daemon.execution.reconciliation.orders import OrderReconciler
from metagate.daemon.execution.reconciliation.positions import PositionReconciler
from metagate.daemon.execution.reconciliation.timeouts import Timeouts
from metagate.daemon.state.records import Order, Position


class Portfolio:
    def __init__(
        self, orders: OrderReconciler, positions: PositionReconciler, timeouts: Timeouts
    ) -> None:
        self._orders, self._positions, self._timeouts = orders, positions, timeouts

    def reconnected(self, server_time: int) -> None:
        """The terminal loads its history anew with each connection, so all waits start again."""
        self._timeouts.clear()
        self._positions.unconfirm_all()
        self._orders.read_recent_tickets(server_time)

    def reconcile(self, server_time: int) -> None:
        """Orders come before positions, because a filled entry is what makes a position ours."""
        self._timeouts.begin_reading()
        self._positions.read_list()
        self._orders.reconcile(server_time)
        self._positions.reconcile()

    @property
    def profit(self) -> float | None:
        """The profit of all our positions, closed and open. None while one cannot be valued."""
        return self._positions.profit

    @property
    def account_positions(self) -> Collection[BrokerPosition]:
        """All of the account's positions, including foreign ones."""
        return self._positions.listed.values()

    def listed(self, market: str) -> list[tuple[Position, BrokerPosition]]:
        """The market's positions that the broker lists, oldest first, each with its listing."""
        listed = self._positions.listed
        return [(p, listed[p.id]) for p in self._positions.of_market(market) if p.id in listed]

    def exposure(self, market: str) -> tuple[int, int]:
        """The side that is held, or on order, and the bar of its entry. Practice does not count."""
        for position in self._positions.of_market(market):
            is_held = position.id in self._positions.listed or self.is_disputed(position)
            if is_held and not position.practice:
                return position.side, position.entry_bar
        for order in self._entries_in_flight():
            if order.market == market and not order.practice:
                return order.side, order.bar_time
        return FLAT, 0

    def position_count(self, *, with_practice: bool = True) -> int:
        """An entry in flight counts as a position."""
        ours: list[Position | Order] = [*self._positions.open.values(), *self._entries_in_flight()]
        return sum(with_practice or not each.practice for each in ours)

    def orders_in_flight(self) -> list[Order]:
        return [order for order in self._orders.unsettled.values() if order.state == "sent"]

    def orders_in_last_hour(self, market: str) -> int:
        return self._orders.count_in_last_hour(market)

    def is_disputed(self, position: Position) -> bool:
        return self._positions.is_disputed(position)

    def is_unreconciled(self, market: str) -> bool:
        if any(order.market == market for order in self.orders_in_flight()):
            return True
        return any(map(self.is_disputed, self._positions.of_market(market)))

    def awaits_listing(self) -> bool:
        """Might we hold a position, in any market, that the broker does not list yet?"""
        unlisted = (p for p in self._positions.open.values() if p.id not in self._positions.listed)
        return bool(self._entries_in_flight()) or any(map(self.is_disputed, unlisted))

    def has_unsettled_order(self, market: str) -> bool:
        """Is an order in flight, or has one lapsed and is still being looked for?"""
        return any(order.market == market for order in self._orders.unsettled.values())

    def is_flat(self, market: str) -> bool:
        return not self._positions.of_market(market) and not self.is_unreconciled(market)

    def has_foreign_position(self, market: str, symbol: str) -> bool:
        """Does anyone but this market hold the symbol, or have an entry in flight in it?"""
        own = {position.id for position in self._positions.of_market(market)}
        if any(held.symbol == symbol and held.id not in own for held in self.account_positions):
            return True
        ours: list[Position | Order] = [*self._positions.open.values(), *self._entries_in_flight()]
        return any(each.symbol == symbol and each.market != market for each in ours)

    def may_own_unknown_position(self, symbol: str) -> bool:
        """Is there one that the journal lacks, and whose magic may yet prove to be ours?"""
        return any(
            held.magic_is_unknown and held.symbol == symbol and held.id not in self._positions.open
            for held in self.account_positions
        )

    def _entries_in_flight(self) -> list[Order]:
        return [order for order in self.orders_in_flight() if order.is_entry]
