"""`flatten` from the broker's own lists, so that no journal, config, quote or model can stop it."""

from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.settings import Settings
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.engine import Engine
from metagate.daemon.execution.flattener import Flattener
from metagate.daemon.markets import known_markets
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
            while not is_done() and clock.monotonic() < deadline:
                clock.sleep(settings.terminal.poll_seconds)
                engine.step()

    def is_booked() -> bool:
        return not engine.connection.up or all(map(engine.portfolio.is_flat, names))

    def no_entry_in_flight() -> bool:
        return not _has_entry_in_flight(engine.portfolio.orders_in_flight(), names)

    broker.connect()
    try:
        flattener = Flattener(broker, journal, markets, settings.terminal, clock)
        run_engine(_ORDERLY_SECONDS, is_booked)
        flattener.run(wait_seconds)
        if not no_entry_in_flight():
            run_engine(settings.terminal.settle_seconds + _ORDERLY_SECONDS, no_entry_in_flight)
            flattener.run(wait_seconds)
            # An engine that is shut out cannot settle the entry, but it has had its time to show.
            if engine.connection.up and not no_entry_in_flight():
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
    """Close positions while a daemon holds the journal. It knows these exits by their magic."""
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
