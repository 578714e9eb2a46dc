"""Finds the worker that is running in a state folder, and the journal that it uses."""

import time
from contextlib import suppress

import psutil

from metagate.core.errors import InputError
from metagate.core.files import read_json_or_empty
from metagate.core.settings import Settings
from metagate.daemon.monitor.headline import Facts
from metagate.daemon.monitor.lifecycle import is_alive
from metagate.daemon.runtime.child import kill_worker
from metagate.daemon.state.database import JournalError
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder


def read_snapshot(settings: Settings) -> Facts:
    """Empty unless the worker that wrote it still runs."""
    snapshot = read_json_or_empty(StateFolder(settings.state_dir).snapshot)
    return snapshot if snapshot and is_alive(snapshot) else {}


def end_orphaned_worker(settings: Settings) -> None:
    """A worker stops when its supervisor dies, unless it hangs in a terminal call."""
    if pid := read_snapshot(settings).get("pid"):
        with suppress(psutil.Error):
            worker = psutil.Process(pid)
            deadline = time.monotonic() + 3
            while read_snapshot(settings) and time.monotonic() < deadline:
                time.sleep(0.1)
            kill_worker(worker)


def folder_in_use(settings: Settings) -> StateFolder:
    """The dry run's folder while one is running, and otherwise the real one."""
    return StateFolder(settings.state_dir, read_snapshot(settings).get("dry_run", False))


def market_named(settings: Settings, given: str | None) -> str | None:
    """The market that --market means. It may have left the config and still be in the journal."""
    journal_path = folder_in_use(settings).journal
    if not settings.markets and not journal_path.exists():
        raise InputError(
            "There is no market and no journal here. Run this beside config.toml, or give --config."
        )
    if given is None:
        return None
    with suppress(JournalError), Journal.reading(journal_path) as journal:
        if journal.decisions(given, 1) or given in journal.busy_markets():
            return given
    return settings.market(given).name
