"""How many lots to enter with."""

from collections.abc import Iterable

from metagate.core.settings import Market
from metagate.daemon.broker.mt5 import Record, Terminal, side_of
from metagate.daemon.execution.orders import round_volume


class UnaffordableError(Exception):
    """No volume fits. The message says why."""


def entry_volume(
    terminal: Terminal,
    market: Market,
    spec: Record,
    account: Record,
    listed: Iterable[Record],
    side: int,
    price: float,
    stop: float,
) -> float:
    lots = market.volume or float(spec.volume_min)
    if market.risk_percent:
        loss = -(terminal.profit(side, market.symbol, price, stop) or 0.0)
        if loss <= 0:
            raise UnaffordableError("The terminal cannot value the stop yet.")
        wanted = account.equity * market.risk_percent / 100 / loss
        lots = round_volume(spec, min(wanted, market.risk.max_volume, spec.volume_max))
    if lots < spec.volume_min:
        raise UnaffordableError(f"The size is below the broker's least, {spec.volume_min:g} lots.")
    if lots > min(market.risk.max_volume, spec.volume_max):
        raise UnaffordableError(f"{lots:g} lots is above risk.max_volume or the broker's most.")
    alike = sum(p.volume for p in listed if p.symbol == market.symbol and side_of(p) == side)
    if 0 < spec.volume_limit < round(alike + lots, 8):
        raise UnaffordableError("It would pass the broker's limit on this symbol's total volume.")
    if (terminal.margin(side, market.symbol, lots, price) or 0.0) > account.margin_free:
        raise UnaffordableError(f"The account has too little free margin for {lots:g} lots.")
    return lots
