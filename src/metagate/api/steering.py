"""Gets a command to the daemon, or carries it out when there is none."""

import time
from collections.abc import Callable
from contextlib import closing

from metagate.api.live import Launch
from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.errors import MetagateError
from metagate.daemon.monitor.status import folder_in_use
from metagate.daemon.runtime import logs
from metagate.daemon.state import commands as control
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import BusyError, StateFolder

_ANSWER_SECONDS, _FLATTEN_SECONDS = 10, 30


def steer(launch: Launch, action: control.Action, market: str | None) -> bool:
    """True if a running daemon took the command."""
    settings = launch.settings
    folder = folder_in_use(settings)
    if folder.dry_run and action == "flatten" and _unfinished(StateFolder(folder.root), market):
        raise MetagateError("A dry run is using the state folder. Stop it, then flatten.")
    logs.configure()
    command = control.post(folder, action, market)
    try:
        with folder.lock("worker", wait_seconds=0), closing(Journal(folder.journal)) as journal:
            logs.configure(folder.logs / "daemon.log")
            names = {each.name for each in settings.markets} | journal.busy_markets()
            control.obey(folder, journal, names)
            if journal.fault:
                raise MetagateError(f"The journal cannot be written ({journal.fault}).")
            if action == "flatten" and _unfinished(folder, market):
                from metagate.daemon.execution.flatten import flatten_alone

                terminal = launch.open_terminal()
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
