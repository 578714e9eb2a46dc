"""Control a daemon. If none is running, the command is carried out here."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from metagate.api.arguments import File
from metagate.api.terminal import open_terminal
from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.config import Config, load_config
from metagate.core.errors import MetagateError
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.daemon.monitor.status import folder_in_use, market_named
from metagate.daemon.runtime import logs
from metagate.daemon.state import commands
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import BusyError, StateFolder

_ANSWER_SECONDS, _FLATTEN_SECONDS = 10, 30


@dataclass(frozen=True, repr=False)
class Acknowledgement(Summarised):
    action: commands.Action
    market: str | None  # None is every market
    running: bool  # whether a running daemon took the command

    def summary(self) -> dict[str, Any]:
        return dict(vars(self))


def pause(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> Acknowledgement:
    """Stop entering until `resume`. Exits still run."""
    return _control("pause", market, load_config(config, settings))


def resume(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> Acknowledgement:
    """End a pause and clear every halt. A cleared loss limit counts from now."""
    return _control("resume", market, load_config(config, settings))


def flatten(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> Acknowledgement:
    """Close metagate's own positions and pause."""
    return _control("flatten", market, load_config(config, settings))


def retrain(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> Acknowledgement:
    """Have the daemon pull history and train now."""
    return _control("retrain", market, load_config(config, settings))


def _control(action: commands.Action, market: str | None, config: Config) -> Acknowledgement:
    name = market_named(config.settings, market)
    return Acknowledgement(action, name, _deliver(config, action, name))


def _deliver(config: Config, action: commands.Action, market: str | None) -> bool:
    """True if a running daemon took the command."""
    settings = config.settings
    folder = folder_in_use(settings)
    if folder.dry_run and action == "flatten" and _unfinished(StateFolder(folder.root), market):
        raise MetagateError("A dry run is using the state folder. Stop it, then flatten.")
    logs.configure()
    command = commands.post(folder, action, market)
    try:
        with folder.lock("worker", wait_seconds=0), closing(Journal(folder.journal)) as journal:
            logs.configure(folder.logs / "daemon.log")
            names = {each.name for each in settings.markets} | journal.busy_markets()
            commands.obey(folder, journal, names)
            if journal.fault:
                raise MetagateError(f"The journal cannot be written ({journal.fault}).")
            if action == "flatten" and _unfinished(folder, market):
                from metagate.daemon.execution.flatten import flatten_alone

                terminal = open_terminal(config)
                flatten_alone(settings, terminal, journal, SYSTEM_CLOCK, _FLATTEN_SECONDS)
        running = False
    except BusyError:
        running = True
        if not _comes_true(lambda: not command.exists(), _ANSWER_SECONDS):
            raise MetagateError(
                "The daemon has not answered yet; the command waits for it. See `metagate status`."
            ) from None
    wait = _FLATTEN_SECONDS if running else 0
    if action == "flatten" and not _comes_true(lambda: not _unfinished(folder, market), wait):
        raise MetagateError(
            f"Paused, but not yet flat in {', '.join(sorted(_unfinished(folder, market)))}; the "
            "market may be closed. A running daemon keeps trying. See `metagate status`."
        )
    return running


def _unfinished(folder: StateFolder, market: str | None) -> set[str]:
    with Journal.reading(folder.journal) as journal:
        return {name for name in journal.busy_markets() if market in (None, name)}


def _comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True
