"""Every check, in the order in which one depends on another."""

from collections.abc import Callable, Iterator

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.settings import Market, Settings
from metagate.daemon.broker.connection import Link
from metagate.daemon.broker.mt5 import Terminal, UnavailableError
from metagate.daemon.broker.specification import quoted
from metagate.daemon.doctor import market as checks
from metagate.daemon.doctor.account import check_account, check_clock
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.doctor.round_trip import RoundTrip
from metagate.daemon.monitor.status import read_snapshot
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder


def examine(
    settings: Settings, open_terminal: Callable[[], Terminal], clock: Clock, test_order: bool
) -> Iterator[Finding]:
    link = None
    try:
        terminal = open_terminal()
        with Journal.reading(StateFolder(settings.state_dir).journal) as journal:
            link = Link(terminal, settings, journal, clock)
        try:
            yield from _with_terminal(terminal, link, settings, clock, test_order)
        finally:
            terminal.disconnect()
    except MetagateError as error:
        yield Finding("terminal", "fail", str(error))
    real = bool(link and link.account and link.real)
    for market in settings.markets:
        yield checks.check_bundle(settings, market, real, clock.time())


def _with_terminal(
    terminal: Terminal, link: Link, settings: Settings, clock: Clock, test_order: bool
) -> Iterator[Finding]:
    yield from check_account(link, settings)
    found: list[Market] = []
    for market in settings.markets:
        try:
            spec = quoted(terminal, market.symbol, clock)
            found.append(market)
            yield checks.check_symbol(terminal, market, spec)
            yield checks.check_history(terminal, link, settings, market, clock)
            if spec.bid:
                yield checks.check_size(terminal, link, market, spec)
                yield from checks.check_costs(terminal, market, spec)
        except UnavailableError as error:
            yield Finding(f"{market.name} symbol", "fail", str(error))
    if found:
        yield check_clock(terminal, [market.symbol for market in found], clock)
    if found and test_order:
        trip = RoundTrip(terminal, link, settings, clock)
        yield trip.run(found[0].symbol, daemon_runs=bool(read_snapshot(settings)))
