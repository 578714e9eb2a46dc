"""Every check, in the order in which one depends on another."""

from collections.abc import Callable, Iterator
from contextlib import closing

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.settings import Market, Settings
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.specification import quoted_specification
from metagate.daemon.doctor import market as checks
from metagate.daemon.doctor.account import check_account, check_clock
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.doctor.funded import check_firms_rules, check_stop_fits
from metagate.daemon.doctor.inputs import check_calendar, check_related
from metagate.daemon.doctor.round_trip import RoundTrip
from metagate.daemon.doctor.state import check_journal, check_positions
from metagate.daemon.monitor.running import read_snapshot
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder


def examine(
    settings: Settings, open_broker: Callable[[], Broker], clock: Clock, test_order: bool
) -> Iterator[Finding]:
    connection, folder = None, StateFolder(settings.state_dir)
    yield from check_journal(folder, daemon_runs=bool(read_snapshot(settings)))
    try:
        broker = open_broker()
        with closing(Journal.salvaged(folder.journal)) as journal:
            connection = BrokerConnection(broker, settings, journal.account.identity, clock)
        try:
            yield from _examine_broker(broker, connection, settings, clock, test_order)
        finally:
            broker.disconnect()
    except MetagateError as error:
        yield Finding("terminal", "fail", str(error))
    real = bool(connection and connection.real_money)
    for market in settings.markets:
        yield checks.check_bundle(settings, market, real, clock.time())


def _examine_broker(
    broker: Broker, connection: BrokerConnection, settings: Settings, clock: Clock, test_order: bool
) -> Iterator[Finding]:
    yield from check_account(connection, settings)
    if connection.identity == connection.account.identity:
        yield from check_positions(broker, settings)
    yield from check_firms_rules(settings, connection.account)
    found: list[Market] = []
    for market in settings.markets:
        try:
            spec = quoted_specification(broker, market.symbol, clock)
            found.append(market)
            yield checks.check_symbol(broker, market, spec)
            yield checks.check_history(broker, connection, settings, market, spec.instrument, clock)
            yield from check_related(broker, market, clock)
            yield from check_calendar(settings, market, spec.quote.time)
            if spec.quote.bid:
                yield checks.check_size(broker, connection, market, spec)
                if settings.funded.has_loss_limit:
                    yield from check_stop_fits(broker, settings, connection.account, market, spec)
                yield from checks.check_costs(broker, market, spec)
        except UnavailableError as error:
            yield Finding(f"{market.name} symbol", "fail", str(error))
    if found:
        yield check_clock(
            broker, [market.symbol for market in found], clock, settings.bars.server_zone
        )
    if found and test_order:
        trip = RoundTrip(broker, connection, settings.terminal, clock)
        yield trip.run(found[0].symbol, daemon_runs=bool(read_snapshot(settings)))
