"""One account's positions and history at the broker: the truth that tests check against."""

from bisect import insort
from copy import copy
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from metagate.simulator.symbol import SimulatedSymbol


@dataclass(slots=True)
class SimulatedAccount:
    balance: float = 10_000.0  # at the start
    currency: str = "USD"
    currency_digits: int = 2
    hedging: bool = True  # else netting
    fifo: bool = False
    demo: bool = True
    login: int = 1_000_001
    server: str = "Simulated-Demo"
    password: str | None = None  # unset: any will do
    leverage: int = 100
    stop_out_percent: float = 50.0
    trade_allowed: bool = True  # false under an investor's password
    trade_expert: bool = True  # false where the broker bans robots
    hedge_allowed: bool = True


@dataclass(slots=True)
class ServerPosition:
    instrument: SimulatedSymbol
    identifier: int
    ticket: int
    side: int
    volume: float
    open_points: float  # the mean price of its entries
    opened: float
    updated: float
    step: int  # its stops and swap are settled up to this step of the price path
    magic: int
    reason: int
    comment: str
    sl_points: int = 0
    tp_points: int = 0
    swap: float = 0.0
    margin_per_lot: float = 0.0  # at the prices and exchange rates of its entries


@dataclass(slots=True)
class ServerOrder:
    """A market order on its way to being filled."""

    instrument: SimulatedSymbol
    side: int
    volume: float
    reason: int
    magic: int = 0
    comment: str = ""
    closes: ServerPosition | None = None
    sl_points: int = 0
    tp_points: int = 0
    filling: int = 0
    ticket: int = 0
    placed: float = 0.0
    listed: bool = True
    deals: list[Any] = field(default_factory=list)


class ServerHistory:
    """Deals or finished orders, indexed so that no query reads them all."""

    def __init__(self, time_field: str, order_field: str) -> None:
        self.records: list[Any] = []  # in order of time
        self.by_order: dict[int, list[Any]] = {}
        self.by_position: dict[int, list[Any]] = {}
        self.time_of, self._order_of = attrgetter(time_field), attrgetter(order_field)
        self.unheard: dict[int, float] = {}  # tickets, with when the terminal hears of them

    def add(self, record: Any, heard_at: float | None) -> None:
        insort(self.records, record, key=self.time_of)
        self.by_order.setdefault(self._order_of(record), []).append(record)
        self.by_position.setdefault(record.position_id, []).append(record)
        if heard_at is not None:
            self.unheard[record.ticket] = heard_at


@dataclass(slots=True)
class UnheardChange:
    """Until `heard_at` the terminal still lists a position as it was `before`, or not at all."""

    heard_at: float
    identifier: int
    before: ServerPosition | None


class Books:
    def __init__(self, account: SimulatedAccount) -> None:
        self.account, self.balance = account, float(account.balance)
        self.positions: dict[int, ServerPosition] = {}  # by identifier, oldest first
        self.working: dict[int, ServerOrder] = {}  # by ticket
        self.deals = ServerHistory("time", "order")
        self.orders = ServerHistory("time_setup", "ticket")
        self.unheard: list[UnheardChange] = []

    def by_ticket(self, ticket: int) -> ServerPosition | None:
        return next((held for held in self.positions.values() if held.ticket == ticket), None)

    def on(self, instrument: SimulatedSymbol) -> list[ServerPosition]:
        return [held for held in self.positions.values() if held.instrument is instrument]

    def before_changing(self, identifier: int, heard_at: float | None) -> None:
        if heard_at is not None:
            before = copy(self.positions.get(identifier))
            self.unheard.append(UnheardChange(heard_at, identifier, before))

    def hear(self, utc: float) -> None:
        """Shows the terminal every change whose lag has passed."""
        self.unheard = [change for change in self.unheard if change.heard_at > utc]
        for history in (self.deals, self.orders):
            history.unheard = {ticket: at for ticket, at in history.unheard.items() if at > utc}

    def heard_positions(self) -> list[ServerPosition]:
        if not self.unheard:
            return list(self.positions.values())
        stale = {change.identifier: change.before for change in reversed(self.unheard)}
        return [held for _, held in sorted((self.positions | stale).items()) if held]
