"""`flatten` with no daemon running: the same engine, for as long as it takes."""

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.settings import Settings
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.engine import Engine
from metagate.daemon.state.journal import Journal


def flatten_alone(
    settings: Settings, broker: Broker, journal: Journal, clock: Clock, wait_seconds: float
) -> None:
    """Close what the journal marks for it. With no bundles loaded, nothing can enter."""
    settings = settings.model_copy(update={"allow_real_money": True})  # exits always run
    engine = Engine(settings, broker, journal, clock, first_start=False)
    names = [name for name in engine.strategies if journal.market(name).flatten]
    deadline = clock.monotonic() + wait_seconds
    try:
        while not all(map(engine.portfolio.is_flat, names)):
            engine.step()
            if not engine.connection.up:
                raise MetagateError(f"Paused, but not flat. {engine.connection.failure}")
            if clock.monotonic() > deadline:
                return
            clock.sleep(settings.terminal.poll_seconds)
    finally:
        broker.disconnect()
