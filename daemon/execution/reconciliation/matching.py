"""Finds the broker's ticket for an order whose reply was lost.

Brokers rewrite comments, so the match is by magic, symbol, side, volume and ticket order.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from metagate.daemon.broker.records import BrokerDeal, BrokerOrder, BrokerPosition, DealReason
from metagate.daemon.execution.reconciliation.profit import VOLUME_NOISE
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Order


class OrderTrace(NamedTuple):
    """A sign of someone's order in one of the terminal's lists."""

    ticket: int
    reduces: int  # the ID of the position that it only reduces; 0 if it opens or adds
    source: BrokerOrder | BrokerDeal | BrokerPosition


def order_traces(
    working: Iterable[BrokerOrder], deals: Iterable[BrokerDeal], positions: Iterable[BrokerPosition]
) -> Iterator[OrderTrace]:
    for order in working:
        opens = order.position_id == order.ticket
        yield OrderTrace(order.ticket, 0 if opens else order.position_id, order)
    for deal in deals:
        if deal.reason is DealReason.PROGRAM:
            yield OrderTrace(deal.order_ticket, deal.position_id if deal.is_exit else 0, deal)
    for position in positions:
        yield OrderTrace(position.id, 0, position)


def untouched_positions(
    positions: Iterable[BrokerPosition], deals: Iterable[BrokerDeal]
) -> list[BrokerPosition]:
    """The netted positions whose magic can be taken for that of the order that opened them.

    A netted position takes the magic of its latest deal, so it must be unchanged since it opened.
    A second deal in the same millisecond leaves no mark, so where there are deals, they decide.
    """
    with_deals = {deal.position_id for deal in deals}
    return [
        held
        for held in positions
        if held.id not in with_deals and (held.ticket, held.opened_ms) == (held.id, held.changed_ms)
    ]


def match_tickets(
    orders: Collection[Order], traces: Iterable[OrderTrace], journal: Journal
) -> None:
    """Give each order the lowest ticket that fits it and belongs to no other order."""
    magics, oldest = {o.magic for o in orders}, min(o.after_ticket for o in orders)
    candidates = [t for t in traces if t.ticket > oldest and t.source.magic in magics]
    our_openings = {trace.ticket for trace in candidates if not trace.reduces}

    def fits(order: Order, trace: OrderTrace) -> bool:
        seen = trace.source
        if (seen.magic, seen.symbol, seen.side) != (order.magic, order.symbol, order.side):
            return False
        if trace.ticket <= order.after_ticket or seen.volume > order.volume + VOLUME_NOISE:
            return False
        if not order.is_entry or not trace.reduces:
            return order.position == trace.reduces
        # On a netting account, our entry can reduce a foreign position. But whatever reduces one
        # of our own is an exit, even if a power cut or a full disk lost that exit's record.
        return trace.reduces not in our_openings and not journal.has_position(trace.reduces)

    # The newest order chooses first, because an older one with no trace has more likely died.
    for order in sorted(orders, key=lambda order: -order.id):
        fitting = [trace for trace in candidates if fits(order, trace)]
        if unclaimed := [each for each in fitting if not journal.order_with_ticket(each.ticket)]:
            # If several tickets fit, avoid one that could belong to an older order.
            older = [other for other in orders if other.id < order.id]
            own = [trace for trace in unclaimed if not any(fits(other, trace) for other in older)]
            order.ticket = min(trace.ticket for trace in own or unclaimed)
            journal.put(order)
