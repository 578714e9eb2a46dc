"""Finds the broker's ticket for an order whose reply was lost.

Brokers rewrite comments, so the match is by magic, symbol, side, volume and ticket order.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from metagate.daemon.broker.records import BrokerDeal, BrokerOrder, BrokerPosition, DealReason
from metagate.daemon.execution.reconciliation.profit import VOLUME_NOISE
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Order

_LATEST_ORDERS = 1_000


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

    # A later and larger entry may have taken a lapsed one's ticket, before its own showed. The
    # lapsed one then takes the ticket that is left, or that position would be nobody's.
    for order in orders:
        if order.is_entry and order.state == "lapsed" and not order.ticket:
            unclaimed = [each for each in candidates if not journal.order_with_ticket(each.ticket)]
            enlarged = unclaimed and replace(order, volume=_largest_entry_since(order, journal))
            if enlarged and (tickets := [t.ticket for t in unclaimed if fits(enlarged, t)]):
                order.ticket = min(tickets)
                journal.put(order)


def _largest_entry_since(order: Order, journal: Journal) -> float:
    """The volume, among the market's entries on the same side."""
    kind = order.market, order.side
    later = (each for each in journal.latest_orders(_LATEST_ORDERS) if each.id > order.id)
    volumes = [each.volume for each in later if each.is_entry and (each.market, each.side) == kind]
    return max([order.volume, *volumes])
