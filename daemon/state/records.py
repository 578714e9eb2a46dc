"""What the journal holds. Times are server seconds, and money is in the account's currency."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, Self

from metagate.core import account_limits

OrderState = Literal["sent", "lapsed", "filled", "refused", "lost"]
PositionState = Literal["open", "closed", "shared", "lost"]

#: The states that an order may move to from each state.
ORDER_TRANSITIONS: dict[OrderState, tuple[OrderState, ...]] = {
    # In flight, which blocks its market. It stays so while the broker shows it as working.
    "sent": ("sent", "filled", "refused", "lapsed"),
    # It left no trace in time. Its market trades on, and it is still looked for.
    "lapsed": ("sent", "filled", "refused", "lost"),
    "filled": (),  # wholly or in part
    "refused": (),  # nothing was filled, and nothing can be
    "lost": (),  # it left no trace for days
}

#: The `cause` of a deal that filled one of our orders.
OUR_ORDER = "order"
#: The exit reason of a practice trade whose bar has ended.
PRACTICE = "practice"
#: How `AccountState.config_fault` begins.
CONFIG_REFUSED = "The saved config is not used."
#: Exits that we did not send. They bar the side until its signal has lapsed.
FORCED_EXITS = frozenset({"hand", "program", "stop", "take_profit", "stop_out"})
#: The field of `AccountState` that holds the message of each halt while it is in force.
HALT_FIELDS = {
    account_limits.FIRM_MAX_LOSS: "firm_max_loss_halt",
    account_limits.DRAWDOWN: "drawdown_halt",
    account_limits.FIRM_DAILY_LOSS: "firm_daily_halt",
    account_limits.DAILY_LOSS: "daily_halt",
    account_limits.PROFIT_TARGET: "profit_target_halt",
}
_halt_messages = attrgetter(*HALT_FIELDS.values())  # These are read several times a bar.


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
    atr: float
    to_enter: bool  # an entry is wanted, and nothing sent for it can have been filled
    attempts: int = 0
    outcome: str = ""  # what became of the target, in words
    # What `p_gate` had to reach on this bar to enter, to stay in, and to reverse.
    enter_level: float | None = None
    stay_level: float | None = None
    turn_level: float | None = None
    practice: bool = False  # the target is a practice trade
    restriction: str = ""  # which of the user's rules forbade an entry on this bar, in words
    close: float = 0.0  # of the closed bar, while the stop is still to be moved for it


@dataclass(slots=True)
class Order:
    """An intent, written before it is sent."""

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
    position: int  # the ID of the position that it closes; 0 for an entry
    bar_time: int  # of the bar that was forming
    sent_at: int
    after_ticket: int  # the highest ticket seen before it was sent; its own will be higher
    lot_value: float  # money for a price move of 1 on one lot
    bundle: str
    state: OrderState = "sent"  # changed only by `move_to`
    retcode: int | None = None
    ticket: int = 0
    practice: bool = False
    entry_atr: float = 0.0  # at the decision to enter; 0 for an exit

    @property
    def is_entry(self) -> bool:
        return not self.position

    def move_to(self, state: OrderState) -> None:
        if state not in ORDER_TRANSITIONS[self.state]:
            raise ValueError(f"Order {self.id} cannot go from {self.state} to {state}.")
        self.state = state


@dataclass(slots=True)
class Position:
    """A position that is ours, because it traces to `order`.

    It is `shared`, and no longer managed, once someone else has traded in it. It is `lost` if it
    vanished and for days no deal said how.
    """

    id: int  # the broker's identifier, which outlasts changes of ticket
    order: int
    market: str
    symbol: str
    timeframe: str
    magic: int
    side: int
    volume: float  # as filled, or as ordered until its deals are known
    stop: float
    take_profit: float
    entry_bar: int
    lot_value: float
    bundle: str
    ordered_volume: float = 0.0
    state: PositionState = "open"
    exit_reason: str = ""  # while open: why it is being closed
    entry_time: int = 0
    entry_price: float = 0.0
    exit_time: int = 0
    exit_price: float = 0.0
    commission: float = 0.0  # fees included
    swap: float = 0.0
    profit: float = 0.0  # after commission and swap
    net: float = 0.0  # the same in price units
    practice: bool = False  # taken only to exercise a demo account, and counted apart
    entry_atr: float = 0.0
    max_age_bars: int = 0  # by the latest rule, so that the time limit needs no model; 0 is none
    adopted_after: int = 0  # the last bar that was decided without knowing of it
    split_ratio: float = 1.0  # how many shares each one that was ordered has become

    @classmethod
    def opened_by(cls, entry: Order, position_id: int) -> Self:
        return cls(
            id=position_id,
            order=entry.id,
            market=entry.market,
            symbol=entry.symbol,
            timeframe=entry.timeframe,
            magic=entry.magic,
            side=entry.side,
            volume=entry.volume,
            ordered_volume=entry.volume,
            stop=entry.stop,
            take_profit=entry.take_profit,
            entry_bar=entry.bar_time,
            lot_value=entry.lot_value,
            bundle=entry.bundle,
            practice=entry.practice,
            entry_atr=entry.entry_atr,
        )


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
    cause: str  # `OUR_ORDER`, or else the broker's `DealReason`


@dataclass(slots=True)
class MarketState:
    name: str
    barred: int = 0  # the side of the last forced exit, until its signal has lapsed
    entry_signal_time: int = 0  # of the last closed bar that asked for an entry
    entry_signal_prices: list[float] = field(default_factory=list)  # its open, high, low and close
    paused: bool = False
    flatten: bool = False
    adopt: bool = False  # take over the positions with its magic that the journal does not know
    retired: bool = False  # it has left the config, and only exits
    config: str = ""  # its last settings, as JSON
    flat_at: int = 0  # when this week's flat weekend begins
    halt: str = ""  # why, until `resume`
    underperforming: bool = False  # live results fell clearly below the expected range
    z_scores: list[float] = field(default_factory=list)  # of recent trades
    practice_from_day: int = 0  # the server day from which a practice trade is due
    retrain: bool = False  # asked for by the user
    trained_at: float | None = None  # UTC, when the last run ended
    training_outcome: str = ""
    training_failures: int = 0  # in a row

    def resume(self) -> None:
        self.paused, self.flatten, self.halt = False, False, ""
        self.adopt = False
        if self.underperforming:
            self.underperforming, self.z_scores = False, []


@dataclass(slots=True)
class AccountState:
    name: str = ""
    identity: str = ""  # of the first account traded
    adopt: bool = False  # accept the account under its server's new name
    reload: bool = False  # read the config now
    exits_only: bool = False  # it was started with a wrong config, and no right one is in force
    # What became of the config when it was last read. The lists hold dotted keys.
    config_fault: str = ""
    config_applied: list[str] = field(default_factory=list)
    config_needs_restart: list[str] = field(default_factory=list)
    obeyed: list[str] = field(default_factory=list)  # the latest commands, so none runs twice
    day: int = 0  # the server day that the figures below belong to
    profit: float = 0.0  # of our own positions, closed and open, when last seen
    day_profit: float = 0.0  # `profit` as the day began
    day_equity: float = 0.0
    peak_profit: float = 0.0
    peak_equity: float = 0.0
    daily_halt: str = ""
    drawdown_halt: str = ""
    # `core.account_limits.Baselines` explains these.
    day_forgiven: float = 0.0
    initial_balance: float = 0.0
    firm_day: int = 0
    firm_day_value: float = 0.0
    firm_peak: float = 0.0
    firm_valued_at: int = 0  # `firm_day_value` holds the deposits and withdrawals up to this time
    firm_daily_halt: str = ""
    firm_max_loss_halt: str = ""
    profit_target_halt: str = ""

    @property
    def config_warning(self) -> str:
        """How the running daemon differs from its config file, if it does."""
        keys = ", ".join(self.config_needs_restart)
        return self.config_fault or (keys and f"Restart the daemon to apply {keys}.")

    @property
    def halts(self) -> int:
        if not any(_halt_messages(self)):
            return 0
        return sum(halt for halt, field in HALT_FIELDS.items() if getattr(self, field))

    @property
    def halt(self) -> str:
        """The message of the gravest halt in force."""
        return next(filter(None, _halt_messages(self)), "")

    def clear_halt(self, name: str) -> None:
        """The limit then counts from now. A fixed floor that is still passed halts again."""
        if name == "daily_loss" and self.daily_halt:
            self.daily_halt, self.day_forgiven = "", self.day_profit - self.profit
        if name == "drawdown" and self.drawdown_halt:
            self.drawdown_halt, self.peak_equity = "", 0.0
        if name == "firm_max_loss" and self.firm_max_loss_halt:
            self.firm_max_loss_halt, self.firm_peak = "", 0.0
