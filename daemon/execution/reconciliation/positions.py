"""Reconciles each of our positions with the broker's position list and deal history."""

import math
from collections.abc import Callable

from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import BrokerDeal, BrokerPosition, DealReason
from metagate.daemon.execution.reconciliation.decision_table import (
    PositionFacts,
    PositionStatus,
    position_status,
)
from metagate.daemon.execution.reconciliation.profit import (
    add_up_to,
    exceeds_its_order,
    has_foreign_deal,
    is_round_trip,
    journal_deal,
    write_totals,
)
from metagate.daemon.execution.reconciliation.timeouts import GIVE_UP_SECONDS, Timeouts, Wait
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import OUR_ORDER, PRACTICE, Deal, Order, Position, PositionState

_RECHECKED_AT_START = 100  # of the latest positions
_FINAL_STATES: dict[PositionStatus, PositionState] = {
    PositionStatus.CLOSED: "closed",
    PositionStatus.SHARED: "shared",
    PositionStatus.LOST: "lost",
}


class PositionReconciler:
    """All of its dictionaries are keyed by position ID."""

    def __init__(
        self,
        broker: Broker,
        connection: BrokerConnection,
        journal: Journal,
        timeouts: Timeouts,
        on_ended: Callable[[Position], None],
    ) -> None:
        self._broker, self._connection, self._journal = broker, connection, journal
        self._timeouts, self._on_ended = timeouts, on_ended
        self.open = {position.id: position for position in journal.open_positions()}
        self.listed: dict[int, BrokerPosition] = {}  # ours and foreign ones alike
        # A deal that changes no volume, such as a swap or a fee, does not show in the position
        # list. So a position's deals are read once more, a good while after each change.
        latest = journal.latest_positions(_RECHECKED_AT_START)
        self._to_recheck = {position.id: position for position in latest} | self.open
        self._deals = {
            id_: {d.ticket: d for d in journal.deals_of(id_)} for id_ in self._to_recheck
        }
        self._last_listing: dict[int, object] = {}
        self._confirmed: set[int] = set()  # those whose deals match their last listing
        self._open_profits: dict[int, float] = {}
        self._realised_profit = journal.realised_profit()

    @property
    def profit(self) -> float | None:
        """Our profit, without practice trades. None while a position cannot be valued yet."""
        if any(p.id not in self._open_profits and self.is_disputed(p) for p in self.open.values()):
            return None
        return self._realised_profit + sum(
            profit for id_, profit in self._open_profits.items() if not self.open[id_].practice
        )

    def of_market(self, market: str) -> list[Position]:
        """Oldest first. There is more than one only if a lapsed order was filled after all."""
        held = [position for position in self.open.values() if position.market == market]
        if len(held) > 1:
            held.sort(key=lambda position: min(self._deals[position.id], default=math.inf))
        return held

    def is_disputed(self, position: Position) -> bool:
        """Its deals and its listing disagree, and there is still time for them to agree."""
        if position.id in self._confirmed:
            return False
        listed = self.listed.get(position.id)
        # A position that has vanished or grown must have a deal on its way.
        long = not listed or exceeds_its_order(position, listed)
        return not self._timeouts.is_over(Wait.DEALS_TO_MATCH, position.id, long=long)

    def unconfirm_all(self) -> None:
        self._confirmed.clear()

    def read_list(self) -> None:
        listed = self._connection.verified(self._broker.positions())
        self.listed = {position.id: position for position in listed}

    def reconcile(self) -> None:
        for position in list(self._to_recheck.values()):
            if self._timeouts.is_over(Wait.LATE_DEALS, position.id, long=True):
                self._recheck(position)
        for position in list(self.open.values()):
            self._reconcile(position, self.listed.get(position.id))

    def add_opened_by(self, entry: Order, position_id: int) -> None:
        """Take on the position that an entry of ours has opened, unless it is known already."""
        if not self._journal.has_position(position_id):
            self._add(Position.opened_by(entry, position_id))

    def adopt(self, entry: Order, position: Position) -> bool:
        """Take on a position that the journal has lost. False if its deals have yet to show.

        A netted position has the magic of its latest deal, so each deal must say whose it is.
        """
        listed = self.listed[position.id]
        reported = self._connection.verified(self._broker.deals_of(position.id))
        may_be_mixed = self._connection.account.netting and listed.changed_ms != listed.opened_ms
        if may_be_mixed and not add_up_to(reported, listed):
            return False
        self._journal.put(entry)
        self._add(position)
        for deal in reported:
            self.book(deal, ours=_bears_our_magic(deal, position))
        return True

    def _add(self, position: Position) -> None:
        self.open[position.id] = position
        self._deals[position.id] = {}
        self._journal.put(position)

    def book(self, reported: BrokerDeal, *, ours: bool) -> None:
        """Journal a deal once. One that comes late changes the profit of its closed position."""
        known = self._deals.get(reported.position_id, {})
        if reported.ticket in known:
            return
        known[reported.ticket] = deal = journal_deal(reported, ours=ours)
        self._confirmed.discard(deal.position)
        self._journal.put(deal)
        if position := self.open.get(deal.position):
            _announce(position, deal)
        elif (position := self._to_recheck.get(deal.position)) and position.state == "closed":
            before = position.profit
            write_totals(position, known.values())
            self._realised_profit += 0 if position.practice else position.profit - before
            self._journal.put(position)

    def _reconcile(self, position: Position, listed: BrokerPosition | None) -> None:
        self._notice_change(position, listed)
        if position.id not in self._confirmed:
            self._read_deals(position)
            facts = self._facts(position, listed)
            status = position_status(facts)
            if facts.deals_match and status is not PositionStatus.SHARED:
                ended = status is PositionStatus.CLOSED
                write_totals(position, self._deals[position.id].values(), ended=ended)
            if status in _FINAL_STATES:
                self._end(position, _FINAL_STATES[status])
                return
            if status is PositionStatus.CONFIRMED:
                self._confirmed.add(position.id)
                self._save(position)
        # While the two disagree, the deals and the listing could count the same profit twice.
        if listed and not (self._deals[position.id] and self.is_disputed(position)):
            self._open_profits[position.id] = position.profit + listed.profit + listed.swap

    def _notice_change(self, position: Position, listed: BrokerPosition | None) -> None:
        """Each change in the listing needs deals to explain it, and gets a full wait for them."""
        listing = (listed.ticket, listed.side, listed.volume, listed.changed_ms) if listed else None
        if self._last_listing.setdefault(position.id, listing) != listing:
            self._last_listing[position.id] = listing
            self._confirmed.discard(position.id)
            self._timeouts.cancel(Wait.DEALS_TO_MATCH, position.id)

    def _facts(self, position: Position, listed: BrokerPosition | None) -> PositionFacts:
        deals, netting = self._deals[position.id].values(), self._connection.account.netting
        deals_match = bool(deals) and add_up_to(deals, listed)
        # If no deal says who enlarged the position, it is safer to assume that someone else did.
        grew_unexplained = bool(listed and not deals_match and exceeds_its_order(position, listed))
        changed_at = listed.changed_ms // 1000 if listed and netting else 0
        waited_seconds = self._timeouts.waited_seconds(Wait.DEALS_TO_MATCH, position.id)
        return PositionFacts(
            listed=listed is not None,
            deals_match=deals_match,
            wait_is_over=not self.is_disputed(position),
            foreign_volume=netting and (grew_unexplained or has_foreign_deal(deals)),
            round_trip=is_round_trip(deals),
            deal_is_due=changed_at > 0 and all(deal.time < changed_at for deal in deals),
            missing_for_days=not listed and waited_seconds > GIVE_UP_SECONDS,
        )

    def _end(self, position: Position, state: PositionState) -> None:
        last_known_profit = self._open_profits.pop(position.id, 0.0)
        position.state = state
        if state != "closed":
            position.profit = last_known_profit
        self._realised_profit += 0 if position.practice else position.profit
        del self.open[position.id], self._last_listing[position.id]
        self._save(position)
        if state == "lost":
            message = f"Position {position.id} is gone, and the broker's history does not say how."
            alert("position_lost", position.market, message)
        else:
            self._on_ended(position)

    def _save(self, position: Position) -> None:
        """Journal a position that needs no more deals, and plan one more look for late ones."""
        self._journal.put(position)
        self._timeouts.cancel(Wait.DEALS_TO_MATCH, position.id)
        self._timeouts.restart(Wait.LATE_DEALS, position.id)
        self._to_recheck[position.id] = position

    def _recheck(self, position: Position) -> None:
        self._timeouts.cancel(Wait.LATE_DEALS, position.id)
        if self._read_deals(position) or position.state == "lost":
            del self._to_recheck[position.id]
            if position.state != "open":
                del self._deals[position.id]

    def _read_deals(self, position: Position) -> bool:
        """False if the history shows none, which it also does when it cannot answer."""
        reported = self._connection.verified(self._broker.deals_of(position.id))
        for deal in reported:
            if deal.ticket not in self._deals[position.id]:
                self.book(deal, ours=self._is_ours(deal, position))
        return bool(reported)

    def _is_ours(self, deal: BrokerDeal, position: Position) -> bool:
        # An exit whose reply or journal record was lost can still be known by our magic.
        if deal.is_exit and _bears_our_magic(deal, position):
            return True
        return bool(deal.order_ticket and self._journal.order_with_ticket(deal.order_ticket))


def _bears_our_magic(deal: BrokerDeal, position: Position) -> bool:
    return deal.reason is DealReason.PROGRAM and deal.magic == position.magic


def _announce(position: Position, deal: Deal) -> None:
    if deal.side:
        verb = "Bought" if deal.side > 0 else "Sold"
        message = f"{verb} {deal.volume:g} {position.symbol} at {deal.price}"
        if deal.side != position.side:
            cause = position.exit_reason if deal.cause == OUR_ORDER else deal.cause
            message += " to close"
            if cause not in ("", PRACTICE):
                message += f" ({cause.replace('_', ' ')})"
        message = f"Practice trade. {message}." if position.practice else f"{message}."
        alert("fill", position.market, message, trouble=False, deal=deal.ticket)
