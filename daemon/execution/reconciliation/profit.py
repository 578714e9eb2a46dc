"""What a position's deals add up to."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from metagate.daemon.broker.records import BrokerDeal, BrokerPosition, DealReason
from metagate.daemon.state.records import OUR_ORDER, Deal, Position

VOLUME_NOISE = 1e-9


def journal_deal(reported: BrokerDeal, *, ours: bool) -> Deal:
    return Deal(
        ticket=reported.ticket,
        position=reported.position_id,
        order_ticket=reported.order_ticket,
        time=reported.time,
        side=reported.side,
        volume=reported.volume,
        price=reported.price,
        commission=reported.commission,
        swap=reported.swap,
        profit=reported.profit,
        cause=OUR_ORDER if ours else reported.reason.value,
    )


def net_volume(deals: Iterable[Deal | BrokerDeal]) -> float:
    return sum(deal.side * deal.volume for deal in deals)


def add_up_to(deals: Iterable[Deal | BrokerDeal], listed: BrokerPosition | None) -> bool:
    """Do they explain the listed volume? A position that is not listed has none."""
    volume = listed.side * listed.volume if listed else 0.0
    return abs(net_volume(deals) - volume) < VOLUME_NOISE


def exceeds_its_order(position: Position, listed: BrokerPosition) -> bool:
    """Is the position larger than its order asked for, or on the other side?"""
    return listed.side != position.side or listed.volume > position.ordered_volume + VOLUME_NOISE


def has_foreign_deal(deals: Collection[Deal]) -> bool:
    """Has someone else traded in our netted position, other than to close all of it by hand?"""
    foreign = [d for d in deals if d.side and d.cause in (DealReason.HAND, DealReason.PROGRAM)]
    if not foreign or not any(deal.cause == OUR_ORDER for deal in deals):
        return False

    def reduces(deal: Deal) -> bool:
        return deal.side * net_volume(d for d in deals if d.ticket < deal.ticket) < -VOLUME_NOISE

    closed = abs(net_volume(deals)) < VOLUME_NOISE
    return not (closed and all(deal.cause == DealReason.HAND and reduces(deal) for deal in foreign))


def is_round_trip(deals: Iterable[Deal]) -> bool:
    """Do the exits add up to the entries?"""
    return _adds_up(_restated_fills(deals)[0])


def write_totals(position: Position, deals: Collection[Deal], *, ended: bool = False) -> None:
    """Write the deals' money, volume and mean prices into the position.

    If it has `ended`, a closing by the broker that no reopening followed is its exit.
    """
    fills, split_ratio, unpaired = _restated_fills(deals)
    if ended and unpaired:
        fills.append(unpaired)
    if (change := split_ratio / position.split_ratio) != 1:
        position.split_ratio = split_ratio
        position.ordered_volume = round(position.ordered_volume * change, 8)
        position.stop, position.take_profit = position.stop / change, position.take_profit / change
        position.entry_atr /= change
    if round_trip := _adds_up(fills):
        # If two of our entries netted each other out, we may have adopted the later one.
        position.side = fills[0].side
    position.commission = sum(deal.commission for deal in deals)
    position.swap = sum(deal.swap for deal in deals)
    position.profit = position.commission + position.swap + sum(deal.profit for deal in deals)
    if entries := [fill for fill in fills if fill.side == position.side]:
        position.volume = round(sum(fill.volume for fill in entries), 8)
        position.entry_time, position.entry_price = entries[0].time, _mean_price(entries)
    if not round_trip:
        return

    exits = [fill for fill in fills if fill.side != position.side]
    position.exit_time, position.exit_price = exits[-1].time, _mean_price(exits)
    if exits[-1].cause != OUR_ORDER or not position.exit_reason:
        position.exit_reason = exits[-1].cause
    position.net = position.side * (position.exit_price - position.entry_price)
    if position.lot_value:
        position.net += (position.commission + position.swap) / position.lot_value / position.volume


def _adds_up(fills: Collection[Deal]) -> bool:
    return len({fill.side for fill in fills}) == 2 and abs(net_volume(fills)) < VOLUME_NOISE


def _restated_fills(deals: Iterable[Deal]) -> tuple[list[Deal], float, Deal | None]:
    """Entries and exits in order, the ratio of any splits, and the broker's unpaired closing.

    For a swap or a split, the broker closes a position and reopens it. Those two deals are left
    out, and the fills before a split are restated in the new shares.
    """
    fills: list[Deal] = []
    split_ratio, closing = 1.0, None
    for deal in sorted(
        (deal for deal in deals if deal.side and deal.volume), key=lambda deal: deal.ticket
    ):
        if deal.cause != DealReason.BROKER:
            fills.append(deal)
        elif closing is None:
            closing = deal
        else:
            ratio, closing = deal.volume / closing.volume, None
            split_ratio *= ratio
            fills = [replace(f, volume=f.volume * ratio, price=f.price / ratio) for f in fills]
    return fills, split_ratio, closing


def _mean_price(deals: Collection[Deal]) -> float:
    return round(sum(d.price * d.volume for d in deals) / sum(d.volume for d in deals), 10)
