"""Opens the smallest position and closes it, on a demo account only."""

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.rule import BUY, SELL
from metagate.core.settings import TerminalSettings
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import BrokerPosition, MarketOrder, Reply, SymbolSpecification
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.execution.orders import MAX_ATTEMPTS, OrderSender, exit_level

MAGIC = 0x6D67_7465_7374  # "mgtest", beyond the numbers that markets derive from their names
_STOP_SHARE = 0.01  # of the price; the stop is there in case this process dies before it closes
_CLOSING_ROUNDS = 3
_DEMO_ONLY = "Not sent: a test order is for a demo account only."


class _NotOpenedError(Exception):
    """Nothing was filled, for certain."""


class RoundTrip:
    def __init__(
        self, broker: Broker, connection: BrokerConnection, settings: TerminalSettings, clock: Clock
    ) -> None:
        self._broker, self._connection, self._clock = broker, connection, clock
        self._sender = OrderSender(broker, settings.deviation_points)
        self._settle_seconds = settings.settle_seconds

    def run(self, symbol: str, daemon_runs: bool) -> Finding:
        if self._connection.real_money:
            return Finding("test order", "fail", _DEMO_ONLY)
        try:
            foreign = any(p.symbol == symbol and p.magic != MAGIC for p in self._broker.positions())
            if self._connection.account.one_position_per_symbol and (daemon_runs or foreign):
                raise _NotOpenedError(
                    f"This account could mix it with another {symbol} position. "
                    "Try again when there is none, with the daemon stopped."
                )
            # If an interrupted test left a position behind, close that and open no other.
            held, *_ = self._ours(symbol) or self._open(symbol)
            self._close(symbol)
        except _NotOpenedError as error:
            return Finding("test order", "fail", str(error))
        except MetagateError as error:
            advice = f"If the terminal shows a test position in {symbol}, close it."
            return Finding("test order", "fail", f"{error} {advice}")
        done = f"Opened {held.volume:g} lots of {symbol} at {held.entry_price:g}, and closed it."
        return Finding("test order", "ok", done)

    def _ours(self, symbol: str) -> list[BrokerPosition]:
        return [p for p in self._broker.positions() if (p.symbol, p.magic) == (symbol, MAGIC)]

    def _open(self, symbol: str) -> list[BrokerPosition]:
        """An entry whose outcome is unknown is waited for, and never sent again."""
        spec = self._broker.specification(symbol)
        side = BUY if spec.trade_mode.allows_entry(BUY) else SELL
        reply = self._send(spec, side, spec.instrument.volume_min)
        if reply.rules_out_a_fill:
            refused = f"The broker refused it: {reply.meaning}. Mend that, and try again."
            raise _NotOpenedError(refused)
        self._wait_until(symbol, self._settle_seconds, held=True)
        if not (opened := self._ours(symbol)):
            raise MetagateError(f"The answer was '{reply.meaning}', but no position has appeared.")
        return opened

    def _close(self, symbol: str) -> None:
        """A close names its position, so sending it again cannot open another."""
        meaning = ""
        for _ in range(_CLOSING_ROUNDS):
            for held in self._ours(symbol):
                spec = self._broker.specification(symbol)
                meaning = self._send(spec, -held.side, held.volume, held.ticket).meaning
            if self._wait_until(symbol, self._settle_seconds / _CLOSING_ROUNDS, held=False):
                return
        raise MetagateError(f"It opened, but did not close: {meaning}.")

    def _send(self, spec: SymbolSpecification, side: int, volume: float, closes: int = 0) -> Reply:
        symbol = spec.instrument.symbol
        for _ in range(MAX_ATTEMPTS):
            self._connection.check()
            if self._connection.real_money:
                raise MetagateError(_DEMO_ONLY)
            quote = self._broker.quote(symbol)
            distance = spec.instrument.to_points(_STOP_SHARE * quote.bid)
            stop = 0.0 if closes else exit_level(spec, quote, side, -side, distance)
            price = quote.price_for(side)
            order = MarketOrder(symbol, side, volume, price, MAGIC, stop, closes_ticket=closes)
            if not (reply := self._sender.send(order, spec)).is_worth_retrying:
                break
            self._clock.sleep(1)
        return reply

    def _wait_until(self, symbol: str, seconds: float, *, held: bool) -> bool:
        deadline = self._clock.monotonic() + seconds
        while bool(self._ours(symbol)) != held:
            if self._clock.monotonic() > deadline:
                return False
            self._clock.sleep(0.2)
        return True
