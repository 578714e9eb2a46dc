"""What a position's deals add up to."""

from collections.abc import Collection, Iterable

from metagate.daemon.broker.mt5 import Record, side_of
from metagate.daemon.state.records import Deal, Position

VOLUME_NOISE = 1e-9
# By the deal's `reason`. Those not listed are the broker's own bookkeeping, such as a rollover.
_CAUSES = {
    0: "hand",
    1: "hand",
    2: "hand",
    3: "program",
    4: "stop",
    5: "take_profit",
    6: "stop_out",
}
#: Exits that the rule did not ask for. They bar the side until its signal has lapsed.
FORCED_EXITS = frozenset(_CAUSES.values())


def as_deal(reported: Record, *, ours: bool) -> Deal:
    return Deal(
        ticket=reported.ticket,
        position=reported.position_id,
        order_ticket=reported.order,
        time=reported.time,
        side=side_of(reported) if reported.type in (0, 1) else 0,
        volume=reported.volume,
        price=reported.price,
        commission=reported.commission + reported.fee,
        swap=reported.swap,
        profit=reported.profit,
        cause="order" if ours else _CAUSES.get(reported.reason, "broker"),
    )


def net_volume(deals: Iterable[Deal]) -> float:
    return sum(deal.side * deal.volume for deal in deals)


def has_grown(position: Position, listed: Record) -> bool:
    """Beyond what its order asked for, or round to the other side."""
    return side_of(listed) != position.side or listed.volume > position.asked + VOLUME_NOISE


def is_shared(deals: Collection[Deal]) -> bool:
    """On a netting account: has someone else traded in it, other than to close it by hand?"""
    foreign = [deal for deal in deals if deal.side and deal.cause in ("hand", "program")]
    if not foreign or not any(deal.cause == "order" for deal in deals):
        return False
    closed = abs(net_volume(deals)) < VOLUME_NOISE
    opener = min(deals, key=lambda deal: deal.ticket)
    by_hand = all(deal.cause == "hand" and deal.side != opener.side for deal in foreign)
    return not (closed and by_hand)


def sum_up(position: Position, deals: Collection[Deal]) -> bool:
    """Write the deals' totals into the position. True if they end it."""
    fills = sorted((d for d in deals if d.side and d.cause != "broker"), key=lambda d: d.ticket)
    if fills and abs(net_volume(fills)) < VOLUME_NOISE:
        # Where two of our entries netted, the later one may have been heard of first.
        position.side = fills[0].side
    entries = [deal for deal in fills if deal.side == position.side]
    exits = [deal for deal in fills if deal.side != position.side]
    position.commission = sum(deal.commission for deal in deals)
    position.swap = sum(deal.swap for deal in deals)
    position.profit = position.commission + position.swap + sum(deal.profit for deal in deals)
    if not entries:
        return False
    position.volume = round(sum(deal.volume for deal in entries), 8)
    position.entry_time, position.entry_price = entries[0].time, _mean_price(entries)
    if not exits or abs(net_volume(fills)) > VOLUME_NOISE:
        return False

    position.exit_time, position.exit_price = exits[-1].time, _mean_price(exits)
    if exits[-1].cause != "order" or not position.exit_reason:
        position.exit_reason = exits[-1].cause
    position.net = position.side * (position.exit_price - position.entry_price)
    if position.lot_value:
        position.net += (position.commission + position.swap) / position.lot_value / position.volume
    return True


def _mean_price(deals: Collection[Deal]) -> float:
    return round(sum(d.price * d.volume for d in deals) / sum(d.volume for d in deals), 10)
