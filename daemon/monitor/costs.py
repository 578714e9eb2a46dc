"""The costs that live trades paid, beside those that a bundle assumes."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from metagate.core.costs import swap
from metagate.core.manifest import Manifest
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import OUR_ORDER, Position


class Cost(NamedTuple):
    """A mean, in points. Positive is a cost."""

    name: str
    paid: float | None
    assumed: float


def costs_paid(
    journal: Journal, trades: Sequence[Position], manifest: Manifest | None
) -> list[Cost]:
    """For one market's closed trades. With no sound bundle, nothing is assumed."""
    if not trades or not manifest:
        return []
    assumed, point = manifest.costs, 10.0**-manifest.features.digits
    spreads, slips = [], []
    for trade in trades:
        for deal in journal.deals_of(trade.id):
            is_our_fill = deal.cause == OUR_ORDER and deal.side
            if is_our_fill and (order := journal.order_with_ticket(deal.order_ticket)):
                spreads.append(order.spread)
                slips.append(deal.side * (deal.price - order.price))
    valued = [(trade, trade.lot_value * trade.volume) for trade in trades if trade.lot_value]
    nights = [-swap(assumed, trade.side, trade.entry_time, trade.exit_time) for trade in trades]
    rows = (
        ("Spread at an order", spreads, assumed.spread_floor),
        ("Slippage on an order", slips, assumed.slippage),
        ("Commission on a trade", [-t.commission / size for t, size in valued], assumed.commission),
        ("Swap on a trade", [-t.swap / size for t, size in valued], fmean(nights or [0])),
    )
    return [
        Cost(name, round(fmean(paid) / point, 2) if paid else None, round(planned / point, 2))
        for name, paid, planned in rows
    ]
