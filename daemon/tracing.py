"""Finds the broker's ticket for an order whose reply was lost. Comments play no part."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from daemon.journal import Journal
from daemon.records import Order, Position
from daemon.terminal import Record, order_type

_BY_PROGRAM, _ENTRY_OUT = 3, 1


class _Trace(NamedTuple):
    """A sign of an order in one of the terminal's lists."""

    ticket: int
    closes: int  # the position, if it only reduces one
    record: Record


def find_tickets(
    orders: Collection[Order],
    working: Iterable[Record],
    deals: Iterable[Record],
    positions: Iterable[Record],
    journal: Journal,
) -> None:
    """Gives each order the first newer ticket, with its magic, that no other order has."""
    if not orders:
        return
    magics, oldest = {o.magic for o in orders}, min(o.after_ticket for o in orders)
    unclaimed = [
        trace
        for trace in _traces(working, deals, positions)
        if trace.ticket > oldest
        and trace.record.magic in magics
        and not journal.has(Order, "ticket", trace.ticket)
    ]
    # An older order that is still without a trace has more likely died, so the newest chooses.
    for order in sorted(orders, key=lambda order: -order.id):
        if tickets := [trace.ticket for trace in unclaimed if _fits(order, trace, journal)]:
            order.ticket = min(tickets)
            journal.put(order)
            unclaimed = [trace for trace in unclaimed if trace.ticket != order.ticket]


def _traces(
    working: Iterable[Record], deals: Iterable[Record], positions: Iterable[Record]
) -> Iterator[_Trace]:
    for order in working:
        opens = order.position_id == order.ticket
        yield _Trace(order.ticket, 0 if opens else order.position_id, order)
    for deal in deals:
        if deal.reason == _BY_PROGRAM:
            yield _Trace(deal.order, deal.position_id if deal.entry == _ENTRY_OUT else 0, deal)
    for position in positions:
        yield _Trace(position.identifier, 0, position)


def _fits(order: Order, trace: _Trace, journal: Journal) -> bool:
    record, wanted = trace.record, (order.magic, order.symbol, order_type(order.side))
    if trace.ticket <= order.after_ticket or (record.magic, record.symbol, record.type) != wanted:
        return False
    if order.position or not trace.closes:
        return order.position == trace.closes
    # On a netting account an entry can reduce a stranger's position. A deal that reduces one of
    # ours is an exit, even if a power cut or a full disk took its record.
    return not journal.has(Position, "id", trace.closes)
