"""Finds the broker's ticket for an order whose reply was lost. Comments play no part."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from metagate.daemon.broker.mt5 import Record, order_type
from metagate.daemon.execution.reconciliation.profit import VOLUME_NOISE
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Order, Position

_BY_PROGRAM, _ENTRY_OUT = 3, 1


class Trace(NamedTuple):
    """A sign of an order in one of the terminal's lists."""

    ticket: int
    reduces: int  # the position, if that is all that it does
    volume: float  # the least that the order was for
    record: Record


def traces(
    working: Iterable[Record], deals: Iterable[Record], positions: Iterable[Record]
) -> Iterator[Trace]:
    for order in working:
        reduces = 0 if order.position_id == order.ticket else order.position_id
        yield Trace(order.ticket, reduces, order.volume_initial, order)
    for deal in deals:
        if deal.reason == _BY_PROGRAM:
            reduces = deal.position_id if deal.entry == _ENTRY_OUT else 0
            yield Trace(deal.order, reduces, deal.volume, deal)
    for held in positions:
        yield Trace(held.identifier, 0, held.volume, held)


def netted_witnesses(positions: Iterable[Record], deals: Iterable[Record]) -> list[Record]:
    """A netted position takes the magic of its latest deal, whoever opened it.

    So only one that looks untouched counts, and only if no deal can say better: a second deal in
    the same millisecond leaves no mark on it.
    """
    told = {deal.position_id for deal in deals}
    return [
        held
        for held in positions
        if held.identifier not in told
        and (held.ticket, held.time_msc) == (held.identifier, held.time_update_msc)
    ]


def find_tickets(orders: Collection[Order], found: Iterable[Trace], journal: Journal) -> None:
    """Gives each order the first newer ticket, with its magic, that no other order has."""
    if not orders:
        return
    magics, oldest = {o.magic for o in orders}, min(o.after_ticket for o in orders)
    marked = [t for t in found if t.ticket > oldest and t.record.magic in magics]
    openings = {trace.ticket for trace in marked if not trace.reduces}
    free = [trace for trace in marked if not journal.has(Order, "ticket", trace.ticket)]

    def fits(order: Order, trace: Trace) -> bool:
        record, wanted = trace.record, (order.magic, order.symbol, order_type(order.side))
        if (record.magic, record.symbol, record.type) != wanted:
            return False
        if trace.ticket <= order.after_ticket or trace.volume > order.volume + VOLUME_NOISE:
            return False
        if order.position or not trace.reduces:
            return order.position == trace.reduces
        # On a netting account an entry can reduce a stranger's position. What reduces one of
        # ours is an exit, even if a power cut or a full disk took its record.
        return trace.reduces not in openings and not journal.has(Position, "id", trace.reduces)

    # An older order that is still without a trace has more likely died, so the newest chooses.
    for order in sorted(orders, key=lambda order: -order.id):
        if tickets := [trace.ticket for trace in free if fits(order, trace)]:
            order.ticket = min(tickets)
            journal.put(order)
            free = [trace for trace in free if trace.ticket != order.ticket]
