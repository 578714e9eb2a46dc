"""`flatten` from the broker's own lists, so that no journal, config, quote or model can stop it."""

from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.settings import Market, Settings, TerminalSettings
from metagate.daemon.broker.connection import WrongAccountError, is_same_login
from metagate.daemon.broker.protocol import Broker, DisconnectedError, UnavailableError
from metagate.daemon.broker.records import BrokerPosition, Cancellation, DealReason, MarketOrder
from metagate.daemon.engine import Engine
from metagate.daemon.execution.orders import OrderSender, closing_price
from metagate.daemon.execution.reconciliation.profit import VOLUME_NOISE
from metagate.daemon.markets import known_markets
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.logs import log
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.records import Order

_ENTRY_IN_FLIGHT = "An entry was sent, and the broker has not yet said what became of it."
_ORDERLY_SECONDS = 3  # the engine's turn, before and after the positions are closed directly


def flatten_alone(
    settings: Settings, broker: Broker, journal: Journal, clock: Clock, wait_seconds: float
) -> set[int]:
    """With no daemon running, close the markets that the journal marks for it.

    The engine goes first and last, because it keeps the journal, but nothing depends on it.
    Returns the tickets that were left alone, and raises unless the broker shows that all is closed.
    """
    known = known_markets(settings, journal)
    markets = [market for market in known if journal.market(market.name).flatten]
    names = {market.name for market in markets}
    for position in journal.open_positions():
        if position.market in names:
            position.exit_reason = "flatten"
            journal.put(position)
    engine = engine_for_exits(settings, broker, journal, clock)

    def run_engine(seconds: float, is_done: Callable[[], bool]) -> None:
        deadline = clock.monotonic() + seconds
        with suppress(Exception):  # whatever it meets, the closing must go on
            engine.review_soon()
            engine.step()
            while engine.connection.up and not is_done() and clock.monotonic() < deadline:
                clock.sleep(settings.terminal.poll_seconds)
                engine.step()

    def is_booked() -> bool:
        return all(map(engine.portfolio.is_flat, names))

    def no_entry_in_flight() -> bool:
        return not _has_entry_in_flight(engine.portfolio.orders_in_flight(), names)

    broker.connect()
    try:
        flattener = Flattener(broker, journal, markets, settings.terminal, clock)
        run_engine(_ORDERLY_SECONDS, is_booked)
        flattener.run(wait_seconds)
        if engine.connection.up and not no_entry_in_flight():
            run_engine(settings.terminal.settle_seconds + _ORDERLY_SECONDS, no_entry_in_flight)
            flattener.run(wait_seconds)
            if not no_entry_in_flight():
                raise MetagateError(_ENTRY_IN_FLIGHT)
        run_engine(_ORDERLY_SECONDS, is_booked)
        return flattener.left_alone
    finally:
        broker.disconnect()


def flatten_beside_daemon(
    settings: Settings,
    broker: Broker,
    folder: StateFolder,
    only: str | None,
    clock: Clock,
    wait_seconds: float,
) -> set[int]:
    """The same while a daemon holds the journal. It knows these exits by their magic."""
    with closing(Journal.salvaged(folder.journal)) as journal:
        markets = [each for each in known_markets(settings, journal) if only in (None, each.name)]
        flattener = Flattener(broker, journal, markets, settings.terminal, clock)
        broker.connect()
        try:
            flattener.run(wait_seconds)
        finally:
            broker.disconnect()
        if _has_entry_in_flight(journal.unsettled_orders(), {each.name for each in markets}):
            raise MetagateError(_ENTRY_IN_FLIGHT)
        return flattener.left_alone


def _has_entry_in_flight(orders: Iterable[Order], markets: Collection[str]) -> bool:
    return any(o.state == "sent" and o.is_entry and o.market in markets for o in orders)


def engine_for_exits(settings: Settings, broker: Broker, journal: Journal, clock: Clock) -> Engine:
    """With no bundles loaded it cannot enter, so real money needs no permission."""
    update = {"allow_real_money": True, "markets": known_markets(settings, journal)}
    return Engine(settings.model_copy(update=update), broker, journal, clock, first_start=False)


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

    def run(self, wait_seconds: float) -> None:
        """Returns only when the broker lists nothing of ours. The broker must be connected."""
        deadline, backoff = self._clock.monotonic() + wait_seconds, Backoff(0.25, 4)
        while True:
            try:
                if not (obstacle := self._close_all()):
                    return
            except (DisconnectedError, UnavailableError) as error:
                obstacle = str(error)
                if isinstance(error, DisconnectedError):
                    with suppress(DisconnectedError):
                        self._broker.connect()
            if (now := self._clock.monotonic()) > deadline:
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
            if netting and self._has_foreign_volume(held):
                self.left_alone.add(held.ticket)
            else:
                left.append(
                    f"Position {held.ticket} in {held.symbol} is open: {self._close(held)}."
                )
        self._seen |= {held.id for held in listed}
        left += [
            f"Position {position.id} in {position.symbol} is not listed yet."
            for position in self._journal.open_positions()
            if position.market in self._names and self._is_yet_to_be_listed(position.id)
        ]
        return " ".join(left)

    def _is_yet_to_be_listed(self, position_id: int) -> bool:
        """The position list can lag the deal history."""
        if position_id in self._seen:
            return False
        deals = self._broker.deals_of(position_id)
        return abs(sum(deal.side * deal.volume for deal in deals)) > VOLUME_NOISE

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

    def _has_foreign_volume(self, held: BrokerPosition) -> bool:
        return any(
            deal.side
            and not deal.is_exit
            and deal.reason is not DealReason.BROKER
            and (deal.magic, deal.symbol) not in self._magics
            and not self._journal.order_with_ticket(deal.order_ticket or -1)
            for deal in self._broker.deals_of(held.id)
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
