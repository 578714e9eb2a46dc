"""Brings the journal into line with the broker, who is the truth about positions.

Orders, positions and deals reach the terminal separately and late. So a market is *in doubt*,
and sends nothing, while one of its orders has left no trace or one of its positions disagrees
with its deals.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from core.clock import Clock
from core.rule import FLAT
from core.timeframes import DAY, HOUR
from daemon.booking import VOLUME_NOISE, as_deal, is_shared, net_volume, sum_up
from daemon.journal import Journal
from daemon.link import Link
from daemon.logs import alert
from daemon.records import Deal, Order, Position
from daemon.retcodes import Result, classify
from daemon.terminal import Record, Terminal, order_type, side_of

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
        self._doubted_since: dict[tuple[type, int], float] = {}
        self._banked = journal.banked_profit()
        latest = journal.latest_orders(1_000)
        self._last_id = latest[0].id if latest else 0
        self.last_ticket = max((order.ticket for order in latest), default=0)
        self._sent_at: defaultdict[str, deque[int]] = defaultdict(deque)
        for order in reversed(latest):
            self._sent_at[order.market].append(order.sent_at)

    def reconnected(self) -> None:
        """History is loaded anew with each connection, so waiting starts anew too."""
        self._doubted_since.clear()
        self._agreed.clear()
        now = self.server_time or int(self._clock.time())
        for deal in self._terminal.deals(now - DAY, now):
            self.last_ticket = max(self.last_ticket, deal.order)

    def refresh(self) -> None:
        self.listed = {listed.identifier: listed for listed in self._terminal.positions()}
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
        self._doubted_since.pop((Order, order.id), None)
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
            if position.id in self.listed or self._disputed(position):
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
            self._disputed(position) for position in self.held(market)
        )

    def strangers(self, symbol: str) -> bool:
        return any(
            p.symbol == symbol and p.identifier not in self.positions for p in self.listed.values()
        )

    @property
    def profit(self) -> float | None:
        """Of all our positions, closed and open. None while one cannot be valued yet."""
        if any(p.id not in self._values and self._disputed(p) for p in self.positions.values()):
            return None
        return self._banked + sum(self._values.values())

    def _waited(self, record: Order | Position) -> float:
        """For how many times `settle_seconds` it has been in doubt on this connection."""
        now = self._clock.monotonic()
        return (
            now - self._doubted_since.setdefault((type(record), record.id), now)
        ) / self._patience

    def _disputed(self, position: Position) -> bool:
        if position.id in self._agreed:
            return False
        return self._waited(position) < (1 if position.id in self.listed else _LONG_PATIENCE)

    def _settle_orders(self) -> None:
        sent_at = [order.sent_at for order in self.orders.values()]
        working = {order.ticket: order for order in self._terminal.working_orders()}
        deals = self._terminal.deals(min(sent_at), max(self.server_time, *sent_at))
        # A close can only match deals on its position, so it chooses before the entries do.
        for order in sorted(self.orders.values(), key=lambda o: (not o.position, -o.id)):
            if not order.ticket and (ticket := self._find_ticket(order, working, deals)):
                order.ticket = ticket
                self._journal.put(order)
            self._settle_order(order, working.get(order.ticket), deals)

    def _find_ticket(
        self, order: Order, working: dict[int, Record], deals: Sequence[Record]
    ) -> int:
        """The reply was lost: look for a newer order with our magic that nothing else claims."""
        traces = [(deal.order, deal.position_id, deal) for deal in deals if deal.reason == 3]
        traces += [(ticket, each.position_id, each) for ticket, each in working.items()]
        traces += [(identifier, identifier, each) for identifier, each in self.listed.items()]
        wanted = (order.magic, order.symbol, order_type(order.side))
        tickets: list[int] = [
            ticket
            for ticket, position, trace in traces
            if ticket > order.after_ticket
            and (trace.magic, trace.symbol, trace.type) == wanted
            and order.position in (0, position)
        ]
        return min((t for t in tickets if not self._journal.has(Order, "ticket", t)), default=0)

    def _settle_order(self, order: Order, working: Record, deals: Sequence[Record]) -> None:
        fills = [deal for deal in deals if order.ticket and deal.order == order.ticket]
        filled = bool(fills) or (not order.position and order.ticket in self.listed)
        if filled and not order.position:
            self._adopt(order, fills[0].position_id if fills else order.ticket)
        for fill in fills:
            self._book(fill, ours=True)
        self.last_ticket = max(self.last_ticket, order.ticket)
        waited = self._waited(order)
        confirmed = classify(order.retcode)[0] in (Result.DONE, Result.PARTIAL)

        if working:
            order.state = "sent"
            if waited >= 1:
                self.overdue[order.market] = working
        elif filled:
            order.state = "filled"
            self.settle(order)
        elif self._died_unfilled(order):
            order.state = "refused"
            self.settle(order)
        elif order.state == "sent" and waited >= (_LONG_PATIENCE if confirmed else 1):
            order.state = "lapsed"
            self._journal.put(order)
            message = (
                "An order left no trace at the broker. Trading goes on; it is still looked for."
            )
            alert("order_lapsed", order.market, message, order=order.id)
        elif waited >= _LONG_PATIENCE and self.server_time - order.sent_at > _LOOKED_FOR_SECONDS:
            order.state = "lost"
            self.settle(order)

    def _died_unfilled(self, order: Order) -> bool:
        past = self._terminal.past_order(order.ticket) if order.ticket else None
        dead = past is not None and past.state in _DEAD_ORDER_STATES
        return bool(dead and past and past.volume_current == past.volume_initial)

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
        listed, deals = self.listed.get(position.id), self._deals[position.id]
        looks = listed and (listed.type, listed.volume, listed.time_update_msc)
        if position.id not in self._agreed or self._agreed[position.id] != looks:
            self._agreed.pop(position.id, None)
            for deal in self._terminal.deals_of(position.id):
                if deal.ticket not in deals:
                    self._book(deal, ours=self._is_ours(deal, position))
            volume = side_of(listed) * listed.volume if listed else 0.0
            agrees = bool(deals) and abs(net_volume(deals.values()) - volume) < VOLUME_NOISE
            # With no history to say who did it, growth is taken for a stranger's work.
            grown = not 0 <= volume * position.side <= position.volume + VOLUME_NOISE
            unexplained = grown and not agrees and not self._disputed(position)
            if self._link.netting and (unexplained or is_shared(deals.values())):
                return self._finish(position, shared=True)
            if agrees and not listed and sum_up(position, deals.values()):
                return self._finish(position, shared=False)
            if agrees and listed:
                self._agreed[position.id] = looks
                self._doubted_since.pop((Position, position.id), None)
                sum_up(position, deals.values())
                self._journal.put(position)
        if listed and (position.id in self._agreed or not deals):
            self._values[position.id] = position.profit + listed.profit + listed.swap
        return None

    def _is_ours(self, deal: Record, position: Position) -> bool:
        """By its order. A close whose reply or record was lost still carries our magic."""
        by_magic = deal.magic == position.magic and deal.reason == 3 and deal.entry == 1
        return bool(by_magic or (deal.order and self._journal.has(Order, "ticket", deal.order)))

    def _finish(self, position: Position, *, shared: bool) -> None:
        last_value = self._values.pop(position.id, 0.0)
        position.state = "shared" if shared else "closed"
        if shared:
            position.profit = last_value
        self._banked += position.profit
        del self.positions[position.id], self._deals[position.id]
        self._doubted_since.pop((Position, position.id), None)
        self._journal.put(position)
        self._on_finished(position)


def _by_id(position: Position) -> int:
    return position.id


def _announce(position: Position, deal: Deal) -> None:
    if deal.side:
        verb = "Bought" if deal.side > 0 else "Sold"
        message = f"{verb} {deal.volume:g} {position.symbol} at {deal.price}"
        cause = "" if deal.cause == "order" else f" ({deal.cause.replace('_', ' ')})"
        alert("fill", position.market, f"{message}{cause}.", trouble=False, deal=deal.ticket)
