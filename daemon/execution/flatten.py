"""`flatten` with no daemon running: the same engine, for as long as it takes."""

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.settings import Settings
from metagate.daemon.broker.mt5 import Terminal
from metagate.daemon.engine import Engine
from metagate.daemon.state.journal import Journal


def flatten_alone(
    settings: Settings, terminal: Terminal, journal: Journal, clock: Clock, wait_seconds: float
) -> None:
    """Close what the journal marks for it. With no bundles loaded, nothing can enter."""
    settings = settings.model_copy(update={"allow_real_money": True})  # exits always run
    engine = Engine(settings, terminal, journal, clock, first_start=False)
    names = [name for name, desk in engine.desks.items() if desk.state.flatten]
    deadline = clock.monotonic() + wait_seconds
    try:
        while any(engine.ledger.held(name) or engine.ledger.in_doubt(name) for name in names):
            engine.step()
            if not engine.link.up:
                raise MetagateError(f"Paused, but not flat. {engine.link.trouble.message}")
            if clock.monotonic() > deadline:
                return
            clock.sleep(settings.terminal.poll_seconds)
    finally:
        terminal.disconnect()
