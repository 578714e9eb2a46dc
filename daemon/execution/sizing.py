"""Asks the broker for the figures that `core.sizing` needs."""

import math
from collections.abc import Collection

from metagate.core.settings import Market
from metagate.core.sizing import Obstacle, entry_lots, money_obstacle, size_obstacle
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import Account, BrokerPosition, SymbolSpecification

_REFUSALS = {
    Obstacle.BELOW_LEAST_VOLUME: "The size is below the broker's minimum of {least:g} lots.",
    Obstacle.ABOVE_MOST_VOLUME: "{lots:g} lots is above risk.max_volume or the broker's maximum.",
    Obstacle.MARGIN: "The account has too little free margin for {lots:g} lots.",
    Obstacle.FIRM_LIMIT: "With {lots:g} more lots, the stops together could pass the firm's limit.",
}


class UnaffordableError(Exception):
    """No volume fits. The message says why."""


def entry_volume(
    broker: Broker,
    market: Market,
    spec: SymbolSpecification,
    account: Account,
    account_positions: Collection[BrokerPosition],
    side: int,
    price: float,
    stop: float,
    room: float = math.inf,
) -> float:
    """`room` is the money that a funded account may still lose."""
    sizing, loss_per_lot = market.sizing(spec.instrument), math.inf
    if stop and (market.risk_percent or room < math.inf):
        loss_per_lot = -(broker.profit_per_lot(side, market.symbol, price, stop) or 0.0)
    if loss_per_lot <= 0:
        raise UnaffordableError("The terminal cannot value the stop yet.")
    lots = entry_lots(sizing, account.equity, loss_per_lot)
    if not (obstacle := size_obstacle(sizing, lots)):
        same = (p for p in account_positions if (p.symbol, p.side) == (market.symbol, side))
        if 0 < spec.volume_limit < round(sum(p.volume for p in same) + lots, 8):
            raise UnaffordableError(
                "It would pass the broker's limit on this symbol's total volume."
            )
        margin = broker.margin(side, market.symbol, lots, price) or 0.0
        at_risk = lots * loss_per_lot
        if room < math.inf:
            at_risk += sum(_at_risk(broker, position) for position in account_positions)
        obstacle = money_obstacle(margin, account.free_margin, at_risk, room)
    if obstacle:
        raise UnaffordableError(_REFUSALS[obstacle].format(lots=lots, least=sizing.least))
    return lots


def _at_risk(broker: Broker, held: BrokerPosition) -> float:
    """What it would lose from here to its stop."""
    if not held.stop:
        raise UnaffordableError(
            f"A position in {held.symbol} has no stop, so it could pass the firm's limit."
        )
    per_lot = broker.profit_per_lot(held.side, held.symbol, held.current_price, held.stop)
    if per_lot is None:
        raise UnaffordableError(f"The terminal cannot value the stop in {held.symbol} yet.")
    return max(-per_lot * held.volume, 0.0)
