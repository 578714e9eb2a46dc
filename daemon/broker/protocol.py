"""All that the daemon may ask of a broker."""

from collections.abc import Sequence
from typing import Protocol

from metagate.core.bars import Bars
from metagate.core.errors import MetagateError
from metagate.core.instrument import Instrument
from metagate.core.timeframes import Timeframe
from metagate.daemon.broker.records import (
    Account,
    BarHistory,
    BrokerDeal,
    BrokerOrder,
    BrokerPosition,
    Quote,
    Reply,
    Request,
    SymbolSpecification,
    TerminalStatus,
)

ALGO_TRADING_OFF = "Algo Trading is off. Press its button in the terminal's toolbar."


class DisconnectedError(MetagateError):
    """Nothing that the terminal says can be trusted until it is connected again."""


class UnavailableError(MetagateError):
    """The terminal is there, but could not answer this question."""


class Pulse(Protocol):
    def __call__(self, connecting_seconds: float = 0.0) -> None:
        """Called before each call that can be slow, to show that the last one has ended.

        A connection attempt also says how much longer than other calls it may take.
        """


def no_pulse(connecting_seconds: float = 0.0) -> None:
    """For a process that no supervisor watches."""


class Broker(Protocol):
    """A question that fails raises one of the errors above, so it is never read as "nothing"."""

    def connect(self) -> None: ...

    def disconnect(self) -> None: ...

    def status(self) -> TerminalStatus: ...

    def account(self) -> Account: ...

    def symbols(self) -> Sequence[SymbolSpecification]:
        """All of the broker's symbols. Their `lot_value` is left unknown."""

    def subscribe(self, symbol: str) -> SymbolSpecification:
        """Have the terminal start receiving a symbol's quotes."""

    def specification(self, symbol: str) -> SymbolSpecification: ...

    def quote(self, symbol: str) -> Quote: ...

    def bars(self, instrument: Instrument, timeframe: Timeframe, count: int) -> BarHistory:
        """Up to `count` of the newest bars, of which the last is still forming."""

    def bars_with_forming(self, instrument: Instrument, timeframe: Timeframe, count: int) -> Bars:
        """The same, with the last bar as far as it has got."""

    def first_minute(self, symbol: str, start: int, end: int) -> int | None:
        """When quotes began between two server times, if the broker has the minute bars."""

    def positions(self) -> Sequence[BrokerPosition]:
        """All of the account's open positions, whoever opened them."""

    def working_orders(self) -> Sequence[BrokerOrder]: ...

    def past_order(self, ticket: int) -> BrokerOrder | None:
        """None proves nothing, because the history can lag."""

    def deals(self, start: int, end: int) -> Sequence[BrokerDeal]:
        """The deals between two server times, and perhaps some outside them."""

    def deals_of(self, position_id: int) -> Sequence[BrokerDeal]:
        """An empty answer proves nothing, because the history can lag."""

    def margin(self, side: int, symbol: str, volume: float, price: float) -> float | None: ...

    def profit_per_lot(self, side: int, symbol: str, opened: float, closed: float) -> float | None:
        """In the account's currency, between two prices."""

    def send(self, request: Request) -> Reply:
        """Never raises: a lost reply has the status `UNKNOWN`."""

    def confirms(self, retcode: int | None) -> bool:
        """Did the reply with this journalled return code say that the order was filled?"""
