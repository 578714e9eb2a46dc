"""Brings the journal into line with the broker, who is the truth about positions.

Orders, positions and deals reach the terminal separately and late. So a market is *in doubt*,
and sends nothing, while one of its orders has left no trace or one of its positions disagrees
with its deals.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from metagate.core.clock import Clock
from metagate.core.rule import FLAT
from metagate.core.timeframes import DAY, HOUR
from metagate.daemon.broker.connection import Link
from metagate.daemon.broker.mt5 import Record, Terminal
from metagate.daemon.broker.retcodes import Result, classify
from metagate.daemon.execution.reconciliation.matching import find_tickets, netted_witnesses, traces
from metagate.daemon.execution.reconciliation.positions import LOOKED_FOR_SECONDS, Holdings
from metagate.daemon.execution.reconciliation.timeouts import Doubts
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Order, Position

_DEAD_ORDER_STATES = (2, 5, 6)  # cancelled, rejected, expired


class Ledger(Holdings):
    """Our positions, and the orders on their way to opening or closing them."""

    def __init__(
        self,
        terminal: Terminal,
        link: Link,
        journal: Journal,
        clock: Clock,
        settle_seconds: float,
        on_finished: Callable[[Position], None],
    ) -> None:
        super().__init__(terminal, link, journal, Doubts(clock, settle_seconds), on_finished)
        self._clock = clock
        self.orders = {order.id: order for order in journal.unsettled_orders()}
        self.overdue: dict[str, Record] = {}  # an order of ours that works on too long, by market
        self.server_time = 0
        self.last_ticket = 0  # the highest seen: no order of ours that is yet to come is as low
        latest = journal.latest_orders(1_000)
        self._last_id = latest[0].id if latest else 0
        self._sent_at: defaultdict[str, deque[int]] = defaultdict(deque)
        for order in reversed(latest):
            self._sent_at[order.market].append(order.sent_at)

    def reconnected(self) -> None:
        """History is loaded anew with each connection, so waiting starts anew too."""
        self._doubts.clear()
        self._agreed.clear()
        now = self.server_time or int(self._clock.time())
        for deal in self._verified(self._terminal.deals(now - DAY, now)):
            self.last_ticket = max(self.last_ticket, deal.order)

    def refresh(self) -> None:
        self._doubts.reading()
        self.listed = {each.identifier: each for each in self._verified(self._terminal.positions())}
        self.last_ticket = max([self.last_ticket, *self.listed])
        self.overdue.clear()
        if self.orders:
            self._settle_orders()
        self._follow_all()

    def next_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def expect(self, order: Order) -> None:
        """An order is about to be sent."""
        self.orders[order.id] = order
        self._sent_at[order.market].append(order.sent_at)
        self.orders_this_hour(order.market)

    def settle(self, order: Order) -> None:
        """Nothing more can come of this order."""
        self.orders.pop(order.id, None)
        self._doubts.forget(order.id, "untraced", "working")
        self._journal.put(order)

    def orders_this_hour(self, market: str) -> int:
        sent_at = self._sent_at[market]
        while sent_at and sent_at[0] <= self.server_time - HOUR:
            sent_at.popleft()
        return len(sent_at)

    def exposure(self, market: str) -> tuple[int, int]:
        """The side held, or awaited from an order in doubt, and the bar of its entry."""
        for position in self.held(market):
            if position.id in self.listed or self.disputed(position):
                return position.side, position.entry_bar
        for order in self.awaited_entries():
            if order.market == market:
                return order.side, order.bar_time
        return FLAT, 0

    def awaited_entries(self) -> list[Order]:
        return [o for o in self.orders.values() if o.state == "sent" and not o.position]

    def in_doubt(self, market: str) -> bool:
        orders = (o for o in self.orders.values() if o.market == market)
        return any(order.state == "sent" for order in orders) or any(
            self.disputed(position) for position in self.held(market)
        )

    def strangers(self, market: str, symbol: str) -> bool:
        """Does anyone but this market hold the symbol, or await an entry in it?"""
        own = {position.id for position in self.held(market)}
        return any(
            p.symbol == symbol and p.identifier not in own for p in self.listed.values()
        ) or any(
            each.symbol == symbol and each.market != market
            for records in (self.positions.values(), self.awaited_entries())
            for each in records
        )

    def _settle_orders(self) -> None:
        orders = list(self.orders.values())
        sent_at = [order.sent_at for order in orders]
        working = {order.ticket: order for order in self._verified(self._terminal.working_orders())}
        deals = self._verified(self._terminal.deals(min(sent_at), max(self.server_time, *sent_at)))
        untraced, witnesses = [o for o in orders if not o.ticket], list(self.listed.values())
        if self._link.netting:  # history gets its time to speak first
            waited = all(self._doubts.expired("untraced", order.id) for order in untraced)
            witnesses = netted_witnesses(witnesses, deals) if waited else []
        find_tickets(untraced, traces(working.values(), deals, witnesses), self._journal)
        for order in orders:
            self._settle_order(order, working.get(order.ticket), deals)

    def _settle_order(self, order: Order, working: Record, deals: Sequence[Record]) -> None:
        fills = [deal for deal in deals if deal.order == order.ticket] if order.ticket else []
        filled = bool(fills) or (not order.position and order.ticket in self.listed)
        if filled and not order.position:
            self._adopt(order, fills[0].position_id if fills else order.ticket)
        for fill in fills:
            self._book(fill, ours=True)

        if working:
            order.state = "sent"
            self._doubts.forget(order.id, "untraced")
            if self._doubts.expired("working", order.id):
                self.overdue[order.market] = working
        elif filled or self._died_unfilled(order):
            order.state = "filled" if filled else "refused"
            self.settle(order)
        else:
            self._wait_for(order)

    def _wait_for(self, order: Order) -> None:
        exists = order.ticket or classify(order.retcode)[0] in (Result.DONE, Result.PARTIAL)
        if not self._doubts.expired("untraced", order.id, long=bool(exists)):
            return
        if order.state == "sent":
            order.state = "lapsed"
            self._journal.put(order)
            message = "An order left no trace. Trading goes on, and it is still looked for."
            alert("order_lapsed", order.market, message, order=order.id)
        elif self.server_time - order.sent_at > LOOKED_FOR_SECONDS:
            order.state = "lost"
            self.settle(order)

    def _died_unfilled(self, order: Order) -> bool:
        past = order.ticket and self._verified(self._terminal.past_order(order.ticket))
        unfilled = past and past.volume_current == past.volume_initial
        return bool(past and unfilled and past.state in _DEAD_ORDER_STATES)
