"""The journal, and whether it agrees with the config and the broker."""

from collections.abc import Iterator
from contextlib import closing

from metagate.core.errors import MetagateError
from metagate.core.settings import Settings
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.state.database import require_whole
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder


def check_journal(folder: StateFolder, *, daemon_runs: bool) -> Iterator[Finding]:
    if not folder.journal.exists():
        return
    try:
        require_whole(folder.journal)
        with Journal.reading(folder.journal) as journal:
            warning = journal.account.config_warning
    except MetagateError as error:
        yield Finding("journal", "fail", str(error))
        return
    yield Finding("journal", "ok", "It is not damaged.")
    if daemon_runs and warning:
        yield Finding("config", "fail", warning)


def check_positions(broker: Broker, settings: Settings) -> Iterator[Finding]:
    listed, markets = broker.positions(), {market.name: market for market in settings.markets}
    with closing(Journal.salvaged(StateFolder(settings.state_dir).journal)) as journal:
        busy = journal.busy_markets()
        for name in sorted(busy - markets.keys()):
            message = "It left the config with a position open, so it only exits."
            yield Finding(f"{name} position", "warn", message)
        awaited = {order.market for order in journal.unsettled_orders()}
        for name, market in markets.items():
            own = [p for p in listed if (p.magic, p.symbol) == (market.magic, market.symbol)]
            if name not in awaited and not all(journal.has_position(held.id) for held in own):
                message = (
                    "The broker holds a position with its magic that the journal does not know. "
                    "Run `metagate adopt` to manage it, or `metagate flatten` to close it."
                )
                yield Finding(f"{name} position", "fail", message)
