"""Closes our positions by the broker's own lists, with no engine."""

import math
from collections.abc import Collection
from contextlib import suppress

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.settings import Market, TerminalSettings
from metagate.daemon.broker.connection import WrongAccountError, is_same_login
from metagate.daemon.broker.protocol import Broker, DisconnectedError, UnavailableError
from metagate.daemon.broker.records import (
    BrokerDeal,
    BrokerPosition,
    Cancellation,
    DealReason,
    MarketOrder,
)
from metagate.daemon.execution.orders import OrderSender, closing_price
from metagate.daemon.execution.reconciliation.profit import add_up_to, exceeds_its_order
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.logs import log
from metagate.daemon.state.journal import Journal

_HISTORY_SECONDS = 30  # for deals to show, before we do without them
_CLOSING_SECONDS = 10  # after that wait


class Flattener:
    """A close names its position, so neither a second try nor a running daemon can reverse it."""

    def __init__(
        self,
        broker: Broker,
        journal: Journal,
        markets: Collection[Market],
        settings: TerminalSettings,
        clock: Clock,
    ) -> None:
        self._broker, self._journal, self._settings, self._clock = broker, journal, settings, clock
        self._sender = OrderSender(broker, settings.deviation_points)
        self._names = {market.name for market in markets}
        self._magics = {(market.magic, market.symbol) for market in markets}
        self._seen: set[int] = set()  # the IDs of the positions that the broker has listed
        self.left_alone: set[int] = set()  # tickets of netted positions that are partly foreign
        self._deadline = self._history_due_at = 0.0

    def run(self, wait_seconds: float) -> None:
        """Returns only when the broker lists nothing of ours. The broker must be connected."""
        now, backoff = self._clock.monotonic(), Backoff(0.25, 4)
        self._deadline, self._history_due_at = now + wait_seconds, math.inf
        while True:
            try:
                if not (obstacle := self._close_all()):
                    return
            except (DisconnectedError, UnavailableError) as error:
                obstacle = str(error)
                if isinstance(error, DisconnectedError):
                    with suppress(DisconnectedError):
                        self._broker.connect()
            if (now := self._clock.monotonic()) > self._deadline:
                raise MetagateError(obstacle)
            backoff.fail(now)
            self._clock.sleep(backoff.until - now)

    def _close_all(self) -> str:
        """Send one request for each thing that is left. Returns what was left, in words."""
        self._check_account()
        # Orders are read first, so that one that fills meanwhile shows among the positions.
        working = [o for o in self._broker.working_orders() if (o.magic, o.symbol) in self._magics]
        listed = sorted(self._broker.positions(), key=lambda held: (held.opened_ms, held.id))
        netting, left = self._check_account(), []
        for order in working:
            if order.position_id in (0, order.ticket):
                self._broker.send(Cancellation(order.ticket))
            left.append(f"Order {order.ticket} in {order.symbol} is still working.")
        for held in filter(self._is_ours, listed):  # the oldest first, as FIFO accounts demand
            deals = self._broker.deals_of(held.id) if netting else []
            if any(self._is_foreign(deal) and not deal.is_exit for deal in deals):
                self.left_alone.add(held.ticket)
            elif netting and self._may_hold_foreign_volume(held, deals):
                left.append(
                    f"Position {held.ticket} in {held.symbol} has changed, and the broker's "
                    "history does not say yet who traded in it."
                )
            else:
                left.append(
                    f"Position {held.ticket} in {held.symbol} is open: {self._close(held)}."
                )
        left += [
            f"The broker's history does not say who opened position {held.ticket} in {held.symbol}."
            for held in listed
            if self._may_be_ours(held)
        ]
        self._seen |= {held.id for held in listed}
        left += [
            f"Position {position.id} in {position.symbol} is not listed yet."
            for position in self._journal.open_positions()
            if position.market in self._names and self._is_yet_to_be_listed(position.id)
        ]
        self._check_account()  # another account's history would show nothing of ours
        return " ".join(left)

    def _is_yet_to_be_listed(self, position_id: int) -> bool:
        """The position list can lag the deal history."""
        if position_id in self._seen:
            return False
        deals = self._broker.deals_of(position_id)
        return not add_up_to(deals, None) if deals else self._waits_for_history()

    def _waits_for_history(self) -> bool:
        """An empty deal history may only be late, so wait for it, but not for ever."""
        now = self._clock.monotonic()
        # The wait starts when it is first needed, or one slow call before that could use it up.
        self._history_due_at = min(self._history_due_at, now + _HISTORY_SECONDS)
        if waits := now < self._history_due_at:
            self._deadline = max(self._deadline, self._history_due_at + _CLOSING_SECONDS)
        return waits

    def _close(self, held: BrokerPosition) -> str:
        try:
            spec = self._broker.subscribe(held.symbol)
        except UnavailableError as error:
            return str(error).rstrip(".")
        volume = min(held.volume, spec.instrument.volume_max)
        price = closing_price(held, spec.quote)
        magic = (self._journal.position(held.id) or held).magic
        order = MarketOrder(held.symbol, -held.side, volume, price, magic)
        self._check_account()
        reply = self._sender.send(order._replace(closes_ticket=held.ticket), spec)
        log.info("order", symbol=held.symbol, closes=held.id, retcode=reply.retcode)
        return reply.meaning

    def _is_ours(self, held: BrokerPosition) -> bool:
        known = self._journal.position(held.id)
        if known and known.symbol == held.symbol:
            if known.market in self._names and known.state == "shared":
                self.left_alone.add(held.ticket)
            return known.market in self._names and known.state != "shared"
        return (held.magic, held.symbol) in self._magics

    def _may_be_ours(self, held: BrokerPosition) -> bool:
        is_our_symbol = any(symbol == held.symbol for _, symbol in self._magics)
        return held.magic_is_unknown and is_our_symbol and not self._journal.has_position(held.id)

    def _may_hold_foreign_volume(self, held: BrokerPosition, deals: Collection[BrokerDeal]) -> bool:
        """True for a netted position whose deals do not add up to its listed volume."""
        if add_up_to(deals, held):
            return False
        known = self._journal.position(held.id)
        if (known and exceeds_its_order(known, held)) or any(map(self._is_foreign, deals)):
            return True
        return held.changed_ms != held.opened_ms and self._waits_for_history()

    def _is_foreign(self, deal: BrokerDeal) -> bool:
        return bool(
            deal.side
            and deal.reason is not DealReason.BROKER
            and (deal.magic, deal.symbol) not in self._magics
            and not self._journal.order_with_ticket(deal.order_ticket or -1)
        )

    def _check_account(self) -> bool:
        """True on a netting account. A renamed server does not stand in the way of an exit."""
        if not self._broker.status().connected:
            raise DisconnectedError("The terminal has lost its connection to the broker.")
        account, identity = self._broker.account(), self._journal.account.identity
        if identity:
            is_ours = is_same_login(identity, account)
        else:
            is_ours = self._settings.login in (None, account.login)
        if not is_ours:
            raise WrongAccountError(
                f"The terminal has {account.identity} open, but this state folder is for "
                f"{identity or f'account {self._settings.login}'}. Switch back."
            )
        return account.netting
