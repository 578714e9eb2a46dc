"""Brings the journal into line with the broker, who is the truth about positions.

Orders, positions and deals reach the terminal separately and late. So a market is *in doubt*,
and sends nothing, while one of its orders has left no trace or one of its positions disagrees
with its deals.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from core.clock import Clock
from core.rule import FLAT
from core.timeframes import DAY, HOUR
from daemon.booking import VOLUME_NOISE, as_deal, has_grown, is_shared, net_volume, sum_up
from daemon.journal import Journal
from daemon.link import Link
from daemon.logs import alert
from daemon.records import Deal, Order, Position
from daemon.retcodes import Result, classify
from daemon.terminal import Record, Terminal, side_of
from daemon.tracing import find_tickets, traces

T = TypeVar("T")
Ending = Literal["closed", "shared", "lost"]
_LOOKED_FOR_SECONDS = 3 * DAY
_LONG_PATIENCE = 10  # times `settle_seconds`, where the broker has said that something exists
_DEAD_ORDER_STATES = (2, 5, 6)  # cancelled, rejected, expired


class Ledger:
    def __init__(
        self,
        terminal: Terminal,
        link: Link,
        journal: Journal,
        clock: Clock,
        settle_seconds: float,
        on_finished: Callable[[Position], None],
    ) -> None:
        self._terminal, self._link, self._journal, self._clock = terminal, link, journal, clock
        self._patience, self._on_finished = settle_seconds, on_finished
        self.orders = {order.id: order for order in journal.unsettled_orders()}
        self.positions = {position.id: position for position in journal.open_positions()}
        self.listed: dict[int, Record] = {}  # everyone's positions, by identifier
        self.overdue: dict[str, Record] = {}  # an order of ours that works on too long, by market
        self.server_time = 0
        self._deals = {id_: {d.ticket: d for d in journal.deals_of(id_)} for id_ in self.positions}
        self._agreed: dict[int, object] = {}  # how each position looked when its deals last matched
        self._values: dict[int, float] = {}
        self._doubted_since: dict[tuple[str, int], float] = {}
        self._read_at = 0.0
        self._banked = journal.banked_profit()
        latest = journal.latest_orders(1_000)
        self._last_id = latest[0].id if latest else 0
        self.last_ticket = 0  # the highest seen: no order of ours that is yet to come is as low
        self._sent_at: defaultdict[str, deque[int]] = defaultdict(deque)
        for order in reversed(latest):
            self._sent_at[order.market].append(order.sent_at)

    def reconnected(self) -> None:
        """History is loaded anew with each connection, so waiting starts anew too."""
        self._doubted_since.clear()
        self._agreed.clear()
        now = self.server_time or int(self._clock.time())
        for deal in self._verified(self._terminal.deals(now - DAY, now)):
            self.last_ticket = max(self.last_ticket, deal.order)

    def refresh(self) -> None:
        self._read_at = self._clock.monotonic()
        self.listed = {each.identifier: each for each in self._verified(self._terminal.positions())}
        self.last_ticket = max([self.last_ticket, *self.listed])
        self.overdue.clear()
        if self.orders:
            self._settle_orders()
        for position in list(self.positions.values()):
            self._follow(position)

    def next_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def expect(self, order: Order) -> None:
        """An order is about to be sent."""
        self.orders[order.id] = order
        self._sent_at[order.market].append(order.sent_at)
        self.orders_this_hour(order.market)

    def settle(self, order: Order) -> None:
        """Nothing more can come of this order."""
        self.orders.pop(order.id, None)
        self._forget(order.id, "untraced", "working")
        self._journal.put(order)

    def orders_this_hour(self, market: str) -> int:
        sent_at = self._sent_at[market]
        while sent_at and sent_at[0] <= self.server_time - HOUR:
            sent_at.popleft()
        return len(sent_at)

    def held(self, market: str) -> list[Position]:
        """Oldest first. More than one only if a lapsed order was filled after all."""
        return sorted((p for p in self.positions.values() if p.market == market), key=_by_id)

    def exposure(self, market: str) -> tuple[int, int]:
        """The side held, or awaited from an order in doubt, and the bar of its entry."""
        for position in self.held(market):
            if position.id in self.listed or self.disputed(position):
                return position.side, position.entry_bar
        for order in self.awaited_entries():
            if order.market == market:
                return order.side, order.bar_time
        return FLAT, 0

    def awaited_entries(self) -> list[Order]:
        return [o for o in self.orders.values() if o.state == "sent" and not o.position]

    def in_doubt(self, market: str) -> bool:
        orders = (o for o in self.orders.values() if o.market == market)
        return any(order.state == "sent" for order in orders) or any(
            self.disputed(position) for position in self.held(market)
        )

    def disputed(self, position: Position) -> bool:
        """Its deals and its listing disagree, and may yet come to agree."""
        listed = self.listed.get(position.id)
        patience = 1 if listed and not has_grown(position, listed) else _LONG_PATIENCE
        return position.id not in self._agreed and self._waited("disputed", position.id) < patience

    def strangers(self, market: str, symbol: str) -> bool:
        """Does anyone but this market hold the symbol, or await an entry in it?"""
        own = {position.id for position in self.held(market)}
        return any(
            p.symbol == symbol and p.identifier not in own for p in self.listed.values()
        ) or any(
            each.symbol == symbol and each.market != market
            for records in (self.positions.values(), self.awaited_entries())
            for each in records
        )

    @property
    def profit(self) -> float | None:
        """Of all our positions, closed and open. None while one cannot be valued yet."""
        if any(p.id not in self._values and self.disputed(p) for p in self.positions.values()):
            return None
        return self._banked + sum(self._values.values())

    def _verified(self, answer: T) -> T:
        """The user can switch accounts between two calls, so the account is checked after each."""
        self._link.check()
        return answer

    def _waited(self, doubt: str, id_: int) -> float:
        """For how many times `settle_seconds` this has lasted on this connection.

        Only as far as the start of the last reading: a call that blocked proves nothing.
        """
        since = self._doubted_since.setdefault((doubt, id_), self._clock.monotonic())
        return (self._read_at - since) / self._patience

    def _forget(self, id_: int, *doubts: str) -> None:
        for doubt in doubts:
            self._doubted_since.pop((doubt, id_), None)

    def _settle_orders(self) -> None:
        orders = list(self.orders.values())
        sent_at = [order.sent_at for order in orders]
        working = {order.ticket: order for order in self._verified(self._terminal.working_orders())}
        deals = self._verified(self._terminal.deals(min(sent_at), max(self.server_time, *sent_at)))
        found = traces(working.values(), deals, self.listed.values(), self._link.netting)
        find_tickets([order for order in orders if not order.ticket], found, self._journal)
        for order in orders:
            self._settle_order(order, working.get(order.ticket), deals)

    def _settle_order(self, order: Order, working: Record, deals: Sequence[Record]) -> None:
        fills = [deal for deal in deals if deal.order == order.ticket] if order.ticket else []
        filled = bool(fills) or (not order.position and order.ticket in self.listed)
        if filled and not order.position:
            self._adopt(order, fills[0].position_id if fills else order.ticket)
        for fill in fills:
            self._book(fill, ours=True)

        if working:
            order.state = "sent"
            self._forget(order.id, "untraced")
            if self._waited("working", order.id) >= 1:
                self.overdue[order.market] = working
        elif filled or self._died_unfilled(order):
            order.state = "filled" if filled else "refused"
            self.settle(order)
        else:
            self._wait_for(order)

    def _wait_for(self, order: Order) -> None:
        exists = order.ticket or classify(order.retcode)[0] in (Result.DONE, Result.PARTIAL)
        if self._waited("untraced", order.id) < (_LONG_PATIENCE if exists else 1):
            return
        if order.state == "sent":
            order.state = "lapsed"
            self._journal.put(order)
            message = "An order left no trace. Trading goes on, and it is still looked for."
            alert("order_lapsed", order.market, message, order=order.id)
        elif self.server_time - order.sent_at > _LOOKED_FOR_SECONDS:
            order.state = "lost"
            self.settle(order)

    def _died_unfilled(self, order: Order) -> bool:
        if not order.ticket or not (
            past := self._verified(self._terminal.past_order(order.ticket))
        ):
            return False
        return past.state in _DEAD_ORDER_STATES and past.volume_current == past.volume_initial

    def _adopt(self, order: Order, identifier: int) -> None:
        if self._journal.has(Position, "id", identifier):
            return
        self.positions[identifier] = position = Position(
            id=identifier,
            order=order.id,
            market=order.market,
            symbol=order.symbol,
            timeframe=order.timeframe,
            magic=order.magic,
            side=order.side,
            volume=order.volume,
            stop=order.stop,
            take_profit=order.take_profit,
            entry_bar=order.bar_time,
            lot_value=order.lot_value,
            bundle=order.bundle,
        )
        self._deals[identifier] = {}
        self._journal.put(position)

    def _book(self, reported: Record, *, ours: bool) -> None:
        known: dict[int, Deal] = self._deals.get(reported.position_id, {})
        if reported.ticket not in known:
            known[reported.ticket] = deal = as_deal(reported, ours=ours)
            self._agreed.pop(deal.position, None)
            self._journal.put(deal)
            if position := self.positions.get(deal.position):
                _announce(position, deal)

    def _follow(self, position: Position) -> None:
        listed = self.listed.get(position.id)
        looks = listed and (listed.type, listed.volume, listed.time_update_msc)
        if not listed or self._agreed.get(position.id) != looks:
            self._agreed.pop(position.id, None)
            if ending := self._reconcile(position, listed, looks):
                self._finish(position, ending)
                return
        if listed and not (self._deals[position.id] and self.disputed(position)):
            self._values[position.id] = position.profit + listed.profit + listed.swap

    def _reconcile(self, position: Position, listed: Record, looks: object) -> Ending | None:
        """Holds a position's deals against how it is listed. Says how it has ended, if it has."""
        deals = self._deals[position.id]
        for deal in self._verified(self._terminal.deals_of(position.id)):
            if deal.ticket not in deals:
                self._book(deal, ours=self._is_ours(deal, position))
        volume = side_of(listed) * listed.volume if listed else 0.0
        agrees = bool(deals) and abs(net_volume(deals.values()) - volume) < VOLUME_NOISE
        # With no history to say who did it, growth is taken for a stranger's work.
        unexplained = (
            listed and has_grown(position, listed) and not agrees and not self.disputed(position)
        )
        if self._link.netting and (unexplained or is_shared(deals.values())):
            return "shared"
        if agrees and sum_up(position, deals.values()) and not listed:
            return "closed"
        # A stranger's deals can cancel out in volume, and show only in the time of the change.
        changed = self._link.netting and listed and listed.time_update
        unheard = changed and all(deal.time < changed for deal in deals.values())
        if agrees and listed and not (unheard and self.disputed(position)):
            self._agreed[position.id] = looks
            self._forget(position.id, "disputed")
            self._journal.put(position)
        waited_seconds = 0 if listed else self._waited("disputed", position.id) * self._patience
        return "lost" if waited_seconds > _LOOKED_FOR_SECONDS else None

    def _is_ours(self, deal: Record, position: Position) -> bool:
        """By its order. A close whose reply or record was lost still carries our magic."""
        by_magic = deal.magic == position.magic and deal.reason == 3 and deal.entry == 1
        return bool(by_magic or (deal.order and self._journal.has(Order, "ticket", deal.order)))

    def _finish(self, position: Position, ending: Ending) -> None:
        last_value = self._values.pop(position.id, 0.0)
        position.state = ending
        if ending != "closed":
            position.profit = last_value
        self._banked += position.profit
        del self.positions[position.id], self._deals[position.id]
        self._forget(position.id, "disputed")
        self._journal.put(position)
        if ending == "lost":
            message = f"Position {position.id} is gone, and the broker's history does not say how."
            alert("position_lost", position.market, message)
        else:
            self._on_finished(position)


def _by_id(position: Position) -> int:
    return position.id


def _announce(position: Position, deal: Deal) -> None:
    if deal.side:
        verb = "Bought" if deal.side > 0 else "Sold"
        message = f"{verb} {deal.volume:g} {position.symbol} at {deal.price}"
        cause = "" if deal.cause == "order" else f" ({deal.cause.replace('_', ' ')})"
        alert("fill", position.market, f"{message}{cause}.", trouble=False, deal=deal.ticket)
