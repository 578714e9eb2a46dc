"""What the journal holds. Times are server seconds, and money is in the account's currency."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(slots=True)
class Decision:
    """One for each market and closed bar."""

    market: str
    bar_time: int  # of the closed bar
    fill_time: int  # of the bar that the target lives for
    first_tick: int  # of that bar
    bundle: str
    p_buy: float | None  # None where the model gave no number
    p_gate: float | None
    held: int
    target: int
    reason: str
    volatility: float  # only worked out for an entry
    to_enter: bool  # an entry is wanted, and nothing sent for it can have been filled
    attempts: int = 0
    outcome: str = ""  # what became of the target, in words


@dataclass(slots=True)
class Order:
    """An intent, written before it is sent.

    A `sent` order blocks its market. A `lapsed` one left no trace in time and no longer does, but
    is still looked for; after days it is `lost`.
    """

    id: int
    market: str
    symbol: str
    timeframe: str
    magic: int
    side: int
    volume: float
    price: float  # the quote when it was sent
    spread: float
    stop: float
    take_profit: float
    position: int  # the identifier that it closes; 0 for an entry
    bar_time: int  # of the bar that was forming
    sent_at: int
    after_ticket: int  # its own ticket will be higher
    lot_value: float  # money for a price move of 1 on one lot
    bundle: str
    state: Literal["sent", "filled", "refused", "lapsed", "lost"] = "sent"
    retcode: int | None = None
    ticket: int = 0


@dataclass(slots=True)
class Position:
    """Ours, because it traces to `order`. One that a stranger traded into is `shared`: let go.

    A `lost` one vanished, and for days no deal said how.
    """

    id: int  # the broker's identifier, which outlasts changes of ticket
    order: int
    market: str
    symbol: str
    timeframe: str
    magic: int
    side: int
    volume: float  # as filled; as asked until a deal says
    stop: float
    take_profit: float
    entry_bar: int
    lot_value: float
    bundle: str
    asked: float = 0.0  # the volume of its order
    state: Literal["open", "closed", "shared", "lost"] = "open"
    exit_reason: str = ""  # while open: why it is being closed
    entry_time: int = 0
    entry_price: float = 0.0
    exit_time: int = 0
    exit_price: float = 0.0
    commission: float = 0.0  # fees included
    swap: float = 0.0
    profit: float = 0.0  # after commission and swap
    net: float = 0.0  # the same in price units


@dataclass(slots=True)
class Deal:
    """As the broker reported it."""

    ticket: int
    position: int
    order_ticket: int
    time: int
    side: int  # 0 for a charge or a dividend
    volume: float
    price: float
    commission: float
    swap: float
    profit: float
    cause: str  # "order" for our own; else "stop", "take_profit", "stop_out", "hand" and so on


@dataclass(slots=True)
class MarketState:
    name: str
    barred: int = 0
    paused: bool = False
    flatten: bool = False
    halt: str = ""  # why, until `resume`
    lagging: bool = False  # live results fell clearly below the expected range
    scores: list[float] = field(default_factory=list)  # recent trades against expectation
    retrain: bool = False  # asked for by the user
    trained_at: float | None = None  # UTC, when the last run ended
    training_outcome: str = ""
    training_failures: int = 0  # in a row


@dataclass(slots=True)
class AccountState:
    name: str = ""
    identity: str = ""  # of the first account traded
    day: int = 0  # the server day that the figures below belong to
    profit: float = 0.0  # of our own positions, closed and open, when last seen
    day_profit: float = 0.0  # that, as the day began
    day_equity: float = 0.0
    peak_profit: float = 0.0
    peak_equity: float = 0.0
    daily_halt: str = ""
    drawdown_halt: str = ""

    def resume(self) -> None:
        """Clear the halts in force. Their losses count from here; an equity of 0 is read anew."""
        if self.daily_halt:
            self.daily_halt, self.day_equity = "", 0.0
        if self.drawdown_halt:
            self.drawdown_halt, self.peak_equity = "", 0.0
