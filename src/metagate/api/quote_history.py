"""Asks the terminal for a market's past quotes, in a process that is ended if it takes too long."""

import multiprocessing

from metagate.api.notes import note
from metagate.api.terminal import open_terminal
from metagate.core.config import Config
from metagate.core.errors import MetagateError
from metagate.core.settings import Market
from metagate.daemon.data.quote_history import sample_quote_history

_PATIENCE_SECONDS = 45.0


def fetch_quote_history(
    config: Config, market: Market, patience_seconds: float = _PATIENCE_SECONDS
) -> None:
    """A terminal's call cannot be interrupted. What it has not given in time is done without."""
    process = multiprocessing.get_context("spawn").Process(target=_fetch, args=(config, market))
    process.start()
    process.join(patience_seconds)
    if process.is_alive():
        process.kill()
        process.join()
        note("The terminal is slow to give its ticks. The next training asks for the rest.")


def _fetch(config: Config, market: Market) -> None:
    try:
        broker = open_terminal(config)
        # Logging in again would count as a change of account, and switch Algo Trading off.
        broker.connect(log_in=False)
        if config.settings.terminal.login in (None, broker.account().login):
            sample_quote_history(broker, market, config.settings.state_dir)
    except (MetagateError, OSError) as error:
        note(f"Training goes on without the terminal's newest quotes. {error}")
