"""What a broker reports, and what can be asked of it.

Times are the server's, in seconds unless a name says otherwise. A side is +1 to buy and -1 to
sell. Volumes are in lots, and money is in the account's currency.
"""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from metagate.core.bars import Bars
from metagate.core.instrument import Instrument
from metagate.core.rule import BUY, SELL


class TerminalStatus(NamedTuple):
    build: int
    connected: bool  # to the broker's server
    algo_trading: bool  # the button in the terminal's toolbar
    api_trading: bool
    max_bars: int  # a request for this many bars, or more, is refused

    def bars_allowed(self, wanted: int) -> int:
        """The wanted number of bars, cut to what one request may ask for."""
        return min(wanted, self.max_bars - 1)


class AccountKind(StrEnum):
    DEMO = auto()
    CONTEST = auto()
    REAL = auto()


class Account(NamedTuple):
    login: int
    server: str
    kind: AccountKind
    netting: bool  # all deals in a symbol merge into one position
    fifo: bool  # the positions in a symbol must be closed oldest first
    currency: str
    balance: float
    equity: float
    free_margin: float
    trading_allowed: bool  # False after a login with the investor's password
    robots_allowed: bool
    leverage: int

    @property
    def identity(self) -> str:
        """The journal stores this text, so its wording must not change."""
        return f"{self.kind} account {self.login} at {self.server}"

    @property
    def one_position_per_symbol(self) -> bool:
        """Two positions in a symbol would merge, or could not be closed independently."""
        return self.netting or self.fifo


class Quote(NamedTuple):
    time: int
    time_ms: int
    bid: float
    ask: float

    @property
    def is_valid(self) -> bool:
        """A quote is all zeros just after its symbol is selected."""
        return 0 < self.bid <= self.ask

    def price_for(self, side: int) -> float:
        return self.ask if side == BUY else self.bid


class BarHistory(NamedTuple):
    closed: Bars
    forming: int  # the open time of the bar after those; 0 if the broker gave no bar at all
    forming_open: float = 0.0
    forming_close: float = 0.0  # so far

    @property
    def size(self) -> int:
        """The number of bars that the broker gave, including the forming one."""
        return len(self.closed) + bool(self.forming)


class TradeMode(StrEnum):
    """What the broker allows in a symbol."""

    DISABLED = "no trading"
    LONG_ONLY = "only buying"
    SHORT_ONLY = "only selling"
    CLOSE_ONLY = "only closing"
    FULL = "all trading"

    def allows_entry(self, side: int) -> bool:
        return (self, side) in _ALLOWED_ENTRIES


_ALLOWED_ENTRIES = {
    (TradeMode.FULL, BUY),
    (TradeMode.FULL, SELL),
    (TradeMode.LONG_ONLY, BUY),
    (TradeMode.SHORT_ONLY, SELL),
}


class Filling(Enum):
    FILL_OR_KILL = auto()
    IMMEDIATE_OR_CANCEL = auto()
    RETURN = auto()


class SwapUnit(Enum):
    NONE = auto()  # the symbol has no swap
    POINTS = auto()
    BASE_CURRENCY = auto()
    MARGIN_CURRENCY = auto()
    PROFIT_CURRENCY = auto()
    ACCOUNT_CURRENCY = auto()
    YEARLY_PERCENT = auto()
    UNKNOWN = auto()


class SymbolSpecification(NamedTuple):
    """An instrument on this broker's terms, which can change during the day."""

    instrument: Instrument
    quote: Quote
    spread_points: int
    watched: bool  # shown in Market Watch
    trade_mode: TradeMode
    fillings: tuple[Filling, ...]  # those worth trying, likeliest first
    stops_level_points: int  # a stop may not be set nearer to the price than this
    freeze_level_points: int  # a position this near to its stop cannot be closed or changed
    volume_limit: float  # for all positions on one side; 0 for none
    lot_value: float  # the money that one lot makes when the price moves by 1; 0 if unknown
    is_currency_pair: bool
    swap_unit: SwapUnit
    swap_long: float
    swap_short: float
    triple_swap_day: int  # 0 is Sunday; 7 charges every night once


class BrokerPosition(NamedTuple):
    id: int  # the ticket of the order that opened it; this never changes
    ticket: int  # what a request must name; this changes if the broker reopens the position
    symbol: str
    magic: int
    side: int
    volume: float
    entry_price: float
    stop: float  # 0 for none
    take_profit: float
    profit: float  # before swap
    swap: float
    opened_ms: int
    changed_ms: int  # when a deal last changed it
    current_price: float = 0.0  # at which `profit` is worked out
    # A program opened it and its magic is zero, but the history has not shown the magic it had.
    magic_is_unknown: bool = False


class BrokerOrder(NamedTuple):
    ticket: int
    symbol: str
    magic: int
    side: int  # 0 for anything but a market order
    position_id: int
    volume: float
    unfilled_volume: float
    dead: bool  # cancelled, rejected or expired


class DealReason(StrEnum):
    """The journal stores these values."""

    HAND = auto()
    PROGRAM = auto()
    STOP = auto()
    TAKE_PROFIT = auto()
    STOP_OUT = auto()
    BROKER = auto()  # the broker's own bookkeeping, such as a rollover


class BrokerDeal(NamedTuple):
    ticket: int
    order_ticket: int
    position_id: int
    time: int
    symbol: str
    magic: int
    side: int  # 0 for a charge, a deposit or a dividend
    is_exit: bool  # it only reduces its position
    reason: DealReason
    volume: float
    price: float
    commission: float  # fees included
    swap: float
    profit: float
    is_commission: bool = False  # booked apart from the trades that it is for
    is_transfer: bool = False  # a deposit or a withdrawal


class MarketOrder(NamedTuple):
    symbol: str
    side: int
    volume: float
    price: float
    magic: int
    stop: float = 0.0
    take_profit: float = 0.0
    closes_ticket: int = 0  # without it, a hedging account opens an opposite position
    filling: Filling = Filling.FILL_OR_KILL
    deviation_points: int = 0
    practice: bool = False


class StopChange(NamedTuple):
    position: BrokerPosition
    stop: float
    magic: int


class Cancellation(NamedTuple):
    ticket: int


Request = MarketOrder | StopChange | Cancellation


class ReplyStatus(Enum):
    DONE = auto()
    PARTIAL = auto()
    RETRY = auto()  # nothing was filled, and another try may work
    REFUSED = auto()  # nothing was filled
    UNKNOWN = auto()  # it may have been filled, or may yet be


class Refusal(Enum):
    """The refusals that need special handling."""

    INVALID_STOPS = auto()
    MARKET_CLOSED = auto()
    UNSUPPORTED_FILLING = auto()
    POSITION_CLOSED = auto()


class Reply(NamedTuple):
    status: ReplyStatus
    meaning: str  # in our words, for the user
    refusal: Refusal | None = None
    ticket: int = 0  # of the order; 0 if unknown
    retcode: int | None = None  # the broker's own number, for the journal and the log
    text: str = ""  # the broker's own words

    @property
    def rules_out_a_fill(self) -> bool:
        return self.status in (ReplyStatus.RETRY, ReplyStatus.REFUSED)

    @property
    def is_worth_retrying(self) -> bool:
        return self.status is ReplyStatus.RETRY or self.refusal is Refusal.UNSUPPORTED_FILLING
