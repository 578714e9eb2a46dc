"""How many lots to enter with."""

from collections.abc import Iterable

from metagate.core.errors import InputError
from metagate.core.instrument import Instrument
from metagate.core.settings import Market
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import Account, BrokerPosition, SymbolSpecification


class UnaffordableError(Exception):
    """No volume fits. The message says why."""


def check_volume(market: Market, instrument: Instrument) -> None:
    if market.volume and not instrument.allows_volume(market.volume):
        raise InputError(
            f"{market.name}: the broker does not allow a volume of {market.volume:g}. Choose from "
            f"{instrument.volume_min:g} to {instrument.volume_max:g} lots, in steps of "
            f"{instrument.volume_step:g}."
        )


def entry_volume(
    broker: Broker,
    market: Market,
    spec: SymbolSpecification,
    account: Account,
    account_positions: Iterable[BrokerPosition],
    side: int,
    price: float,
    stop: float,
) -> float:
    least = spec.instrument.volume_min
    most = min(market.risk.max_volume, spec.instrument.volume_max)
    lots = market.volume or least
    if market.risk_percent:
        loss_per_lot = -(broker.profit_per_lot(side, market.symbol, price, stop) or 0.0)
        if loss_per_lot <= 0:
            raise UnaffordableError("The terminal cannot value the stop yet.")
        wanted = account.equity * market.risk_percent / 100 / loss_per_lot
        lots = spec.instrument.round_volume(min(wanted, most))
    if lots < least:
        raise UnaffordableError(f"The size is below the broker's least, {least:g} lots.")
    if lots > most:
        raise UnaffordableError(f"{lots:g} lots is above risk.max_volume or the broker's most.")
    held = sum(p.volume for p in account_positions if (p.symbol, p.side) == (market.symbol, side))
    if 0 < spec.volume_limit < round(held + lots, 8):
        raise UnaffordableError("It would pass the broker's limit on this symbol's total volume.")
    if (broker.margin(side, market.symbol, lots, price) or 0.0) > account.free_margin:
        raise UnaffordableError(f"The account has too little free margin for {lots:g} lots.")
    return lots
