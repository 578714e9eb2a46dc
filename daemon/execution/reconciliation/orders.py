"""Follows each order from the moment it is sent until nothing more can come of it."""

from collections import defaultdict, deque
from collections.abc import Sequence

from metagate.core.timeframes import DAY, HOUR
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import BrokerDeal, BrokerOrder, BrokerPosition, Reply
from metagate.daemon.execution.reconciliation.matching import (
    match_tickets,
    order_traces,
    untouched_positions,
)
from metagate.daemon.execution.reconciliation.positions import PositionReconciler
from metagate.daemon.execution.reconciliation.timeouts import GIVE_UP_SECONDS, Timeouts, Wait
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Order, OrderState


class OrderReconciler:
    def __init__(
        self,
        broker: Broker,
        connection: BrokerConnection,
        journal: Journal,
        timeouts: Timeouts,
        positions: PositionReconciler,
    ) -> None:
        self._broker, self._connection, self._journal = broker, connection, journal
        self._timeouts, self._positions = timeouts, positions
        self.unsettled = {order.id: order for order in journal.unsettled_orders()}
        self.overdue: dict[str, BrokerOrder] = {}  # by market: an order that has worked too long
        self.highest_ticket = 0  # of those seen; the next order's ticket will be higher
        self._server_time = self._tickets_known_at = 0
        latest = journal.latest_orders(1_000)
        self._last_id = latest[0].id if latest else 0
        self._sent_at: defaultdict[str, deque[int]] = defaultdict(deque)  # by market
        for order in reversed(latest):
            self._count(order)

    def next_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def track(self, order: Order) -> None:
        """Call this just before sending. The order blocks its market until its fate is known."""
        self.unsettled[order.id] = order
        self._count(order)
        self._forget_old_sends(order.market)

    def record_reply(self, order: Order, reply: Reply) -> None:
        """A reply can rule a fill out, but only the broker's lists can prove one."""
        order.retcode = reply.retcode
        if reply.rules_out_a_fill:
            self._settle(order, "refused")
        else:
            order.ticket = reply.ticket
            self._journal.put(order)

    def count_in_last_hour(self, market: str) -> int:
        self._forget_old_sends(market)
        return len(self._sent_at[market])

    def read_recent_tickets(self, server_time: int) -> None:
        """Note the day's tickets, so that no earlier order can be mistaken for our next one."""
        for deal in self._connection.verified(self._broker.deals(server_time - DAY, server_time)):
            self.highest_ticket = max(self.highest_ticket, deal.order_ticket)
        self._tickets_known_at = server_time

    def reconcile(self, server_time: int) -> None:
        if server_time:
            # With no quote yet, the tickets were read by the host's clock, which can be wrong.
            if abs(server_time - self._tickets_known_at) > DAY:
                self.read_recent_tickets(server_time)
            self._tickets_known_at = server_time
        self._server_time = server_time
        self.highest_ticket = max([self.highest_ticket, *self._positions.listed])
        self.overdue.clear()
        if not (orders := list(self.unsettled.values())):
            return
        verified, sent_at = self._connection.verified, [order.sent_at for order in orders]
        working = {order.ticket: order for order in verified(self._broker.working_orders())}
        # An exit that was sent with no quote bears the host's time, which may be early or late.
        times = [*sent_at, server_time] if server_time else sent_at
        deals = verified(self._broker.deals(min(times), max(times)))
        if unmatched := [order for order in orders if not order.ticket]:
            positions = self._positions_to_match(unmatched, deals)
            match_tickets(
                unmatched, order_traces(working.values(), deals, positions), self._journal
            )
        for order in orders:
            self._reconcile(order, working.get(order.ticket), deals)

    def _positions_to_match(
        self, orders: Sequence[Order], deals: Sequence[BrokerDeal]
    ) -> list[BrokerPosition]:
        """The positions that may count as proof that one of these orders was filled."""
        listed = list(self._positions.listed.values())
        if not self._connection.account.netting:
            return listed
        # A netted position does not show who opened it, so wait for the deal history first.
        if all(self._timeouts.is_over(Wait.ORDER_TO_SHOW, order.id) for order in orders):
            return untouched_positions(listed, deals)
        return []

    def _reconcile(
        self, order: Order, working: BrokerOrder | None, deals: Sequence[BrokerDeal]
    ) -> None:
        fills = (
            [deal for deal in deals if deal.order_ticket == order.ticket] if order.ticket else []
        )
        filled = bool(fills) or (order.is_entry and order.ticket in self._positions.listed)
        if filled and order.is_entry:
            self._positions.add_opened_by(order, fills[0].position_id if fills else order.ticket)
        for fill in fills:
            self._positions.book(fill, ours=True)

        if working:
            order.move_to("sent")
            self._timeouts.cancel(Wait.ORDER_TO_SHOW, order.id)
            if self._timeouts.is_over(Wait.ORDER_TO_FILL, order.id):
                self.overdue[order.market] = working
        elif filled:
            self._settle(order, "filled")
        elif self._died_unfilled(order):
            self._settle(order, "refused")
        else:
            self._wait_for(order)

    def _wait_for(self, order: Order) -> None:
        accepted = bool(order.ticket) or self._broker.confirms(order.retcode)
        if not self._timeouts.is_over(Wait.ORDER_TO_SHOW, order.id, long=accepted):
            return
        if order.state == "sent":
            order.move_to("lapsed")
            self._journal.put(order)
            message = "An order left no trace. The daemon trades on, and keeps looking for it."
            alert("order_lapsed", order.market, message, order=order.id)
        elif self._server_time - order.sent_at > GIVE_UP_SECONDS:
            self._settle(order, "lost")

    def _died_unfilled(self, order: Order) -> bool:
        if not order.ticket:
            return False
        past = self._connection.verified(self._broker.past_order(order.ticket))
        return past is not None and past.dead and past.unfilled_volume == past.volume

    def _settle(self, order: Order, state: OrderState) -> None:
        order.move_to(state)
        del self.unsettled[order.id]
        self._timeouts.cancel(Wait.ORDER_TO_SHOW, order.id)
        self._timeouts.cancel(Wait.ORDER_TO_FILL, order.id)
        self._journal.put(order)

    def _count(self, order: Order) -> None:
        if not order.practice:  # or it could use up the hour's orders, and block a real entry
            self._sent_at[order.market].append(order.sent_at)

    def _forget_old_sends(self, market: str) -> None:
        sent_at = self._sent_at[market]
        while sent_at and sent_at[0] <= self._server_time - HOUR:
            sent_at.popleft()
