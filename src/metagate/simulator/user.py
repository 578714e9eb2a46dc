"""What a person at the terminal, or another robot, does to the account."""

from metagate.simulator.books import ServerOrder, ServerPosition
from metagate.simulator.constants import mt5
from metagate.simulator.symbol import SimulatedSymbol
from metagate.simulator.trade_server import TradeServer


class TerminalUser:
    """Acts at once and is never refused. Positions are named by their identifiers."""

    def __init__(self, broker: TradeServer, instruments: dict[str, SimulatedSymbol]) -> None:
        broker.catch_up()
        self._broker, self._instruments = broker, instruments

    def trade(self, symbol: str, side: int, volume: float, magic: int = 0) -> int:
        """Buys (+1) or sells (-1); with a magic, as a robot. Gives the position that it touched."""
        reason = mt5.DEAL_REASON_EXPERT if magic else mt5.DEAL_REASON_CLIENT
        return self._fill(ServerOrder(self._instruments[symbol], side, volume, reason, magic))

    def close(self, identifier: int, volume: float | None = None) -> None:
        held = self._position(identifier)
        volume = volume or held.volume
        self._fill(
            ServerOrder(held.instrument, -held.side, volume, mt5.DEAL_REASON_CLIENT, closes=held)
        )

    def set_stops(self, identifier: int, sl: float = 0.0, tp: float = 0.0) -> None:
        held = self._position(identifier)
        scale = held.instrument.scale
        self._broker.set_stops(held, round(sl * scale), round(tp * scale), held.magic)

    def deposit(self, amount: float) -> None:
        """A negative amount is a withdrawal."""
        comment = "Deposit" if amount > 0 else "Withdrawal"
        self._broker.book_money(mt5.DEAL_TYPE_BALANCE, amount, comment)

    def _position(self, identifier: int) -> ServerPosition:
        return self._broker.books.positions[identifier]

    def _fill(self, order: ServerOrder) -> int:
        (deal,) = self._broker.fill(self._broker.place(order), [order.volume])
        return int(deal.position_id)
