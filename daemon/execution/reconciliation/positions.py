"""Our positions, each held against how the terminal lists it and against its deals."""

import math
from collections.abc import Callable
from typing import Literal, TypeVar

from metagate.core.timeframes import DAY
from metagate.daemon.broker.connection import Link
from metagate.daemon.broker.mt5 import Record, Terminal, side_of
from metagate.daemon.execution.reconciliation.profit import (
    VOLUME_NOISE,
    as_deal,
    has_grown,
    is_shared,
    net_volume,
    sum_up,
)
from metagate.daemon.execution.reconciliation.timeouts import Doubts
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Deal, Order, Position

T = TypeVar("T")
Ending = Literal["closed", "shared", "lost"]
LOOKED_FOR_SECONDS = 3 * DAY
_REREAD_AT_START = 100  # of the latest positions


class Holdings:
    def __init__(
        self,
        terminal: Terminal,
        link: Link,
        journal: Journal,
        doubts: Doubts,
        on_finished: Callable[[Position], None],
    ) -> None:
        self._terminal, self._link, self._journal = terminal, link, journal
        self._doubts, self._on_finished = doubts, on_finished
        self.positions = {position.id: position for position in journal.open_positions()}
        self.listed: dict[int, Record] = {}  # everyone's positions, by identifier
        latest = journal.select(Position, "1 ORDER BY id DESC LIMIT ?", _REREAD_AT_START)
        # Deals that change no volume, such as a swap or a fee, can arrive unnoticed. So a
        # position's history is read once more, a good while after each change.
        self._to_reread = {position.id: position for position in latest} | self.positions
        self._deals = {id_: {d.ticket: d for d in journal.deals_of(id_)} for id_ in self._to_reread}
        self._looks: dict[int, object] = {}  # how each position was last listed
        self._agreed: set[int] = set()  # those whose deals match that
        self._values: dict[int, float] = {}
        self._banked = journal.banked_profit()

    def held(self, market: str) -> list[Position]:
        """Oldest first. More than one only if a lapsed order was filled after all."""
        held = [position for position in self.positions.values() if position.market == market]
        if len(held) > 1:
            held.sort(key=lambda position: min(self._deals[position.id], default=math.inf))
        return held

    def disputed(self, position: Position) -> bool:
        """Its deals and its listing disagree, and may yet come to agree."""
        if position.id in self._agreed:
            return False
        listed = self.listed.get(position.id)
        long = not listed or has_grown(position, listed)
        return not self._doubts.expired("disputed", position.id, long=long)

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
            asked=order.volume,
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
            self._agreed.discard(deal.position)
            self._journal.put(deal)
            if position := self.positions.get(deal.position):
                _announce(position, deal)
            elif (position := self._to_reread.get(deal.position)) and position.state == "closed":
                before = position.profit
                sum_up(position, known.values())
                self._banked += position.profit - before
                self._journal.put(position)

    def _follow_all(self) -> None:
        for position in list(self._to_reread.values()):
            if self._doubts.expired("reread", position.id, long=True):
                self._reread(position)
        for position in list(self.positions.values()):
            self._follow(position)

    def _read_deals(self, position: Position) -> bool:
        """False if history has none, which it also says when it cannot answer."""
        reported = self._verified(self._terminal.deals_of(position.id))
        for deal in reported:
            if deal.ticket not in self._deals[position.id]:
                self._book(deal, ours=self._is_ours(deal, position))
        return bool(reported)

    def _reread_later(self, position: Position) -> None:
        self._to_reread[position.id] = position
        self._doubts.forget(position.id, "reread")
        self._doubts.seconds("reread", position.id)

    def _reread(self, position: Position) -> None:
        self._doubts.forget(position.id, "reread")
        if self._read_deals(position) or position.state == "lost":
            del self._to_reread[position.id]
            if position.state != "open":
                del self._deals[position.id]

    def _follow(self, position: Position) -> None:
        listed = self.listed.get(position.id)
        looks = listed and (listed.ticket, listed.type, listed.volume, listed.time_update_msc)
        if self._looks.setdefault(position.id, looks) != looks:
            self._looks[position.id] = looks
            self._agreed.discard(position.id)
            self._doubts.forget(position.id, "disputed")  # each change has its own time to show
        if position.id not in self._agreed and (ending := self._reconcile(position, listed)):
            self._finish(position, ending)
            return
        if listed and not (self._deals[position.id] and self.disputed(position)):
            self._values[position.id] = position.profit + listed.profit + listed.swap

    def _reconcile(self, position: Position, listed: Record) -> Ending | None:
        """Holds a position's deals against how it is listed. Says how it has ended, if it has."""
        deals = self._deals[position.id]
        self._read_deals(position)
        volume = side_of(listed) * listed.volume if listed else 0.0
        agrees = bool(deals) and abs(net_volume(deals.values()) - volume) < VOLUME_NOISE
        # Deals can arrive out of order, so a part closed by hand may yet prove to be the rest.
        settled = agrees or not self.disputed(position)
        # With no history to say who did it, growth is taken for a stranger's work.
        unexplained = listed and not agrees and has_grown(position, listed)
        if self._link.netting and settled and (unexplained or is_shared(deals.values())):
            return "shared"
        if agrees and sum_up(position, deals.values()) and not listed:
            return "closed"
        # A stranger's deals can cancel out in volume, and show only in the time of the change.
        changed = self._link.netting and listed and listed.time_update
        unheard = changed and all(deal.time < changed for deal in deals.values())
        if agrees and listed and not (unheard and self.disputed(position)):
            self._agreed.add(position.id)
            self._doubts.forget(position.id, "disputed")
            self._journal.put(position)
            self._reread_later(position)
        gone = not listed and self._doubts.seconds("disputed", position.id) > LOOKED_FOR_SECONDS
        return "lost" if gone else None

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
        del self.positions[position.id], self._looks[position.id]
        self._reread_later(position)
        self._doubts.forget(position.id, "disputed")
        self._journal.put(position)
        if ending == "lost":
            message = f"Position {position.id} is gone, and the broker's history does not say how."
            alert("position_lost", position.market, message)
        else:
            self._on_finished(position)


def _announce(position: Position, deal: Deal) -> None:
    if deal.side:
        verb = "Bought" if deal.side > 0 else "Sold"
        message = f"{verb} {deal.volume:g} {position.symbol} at {deal.price}"
        if deal.side != position.side:
            cause = position.exit_reason if deal.cause == "order" else deal.cause
            message += " to close" + f" ({cause.replace('_', ' ')})" * bool(cause)
        alert("fill", position.market, f"{message}.", trouble=False, deal=deal.ticket)
