"""The config of a running daemon: noticing that it was saved, and what of it can be applied."""

from collections.abc import Iterator
from contextlib import closing
from os import PathLike
from typing import NamedTuple

from pydantic import BaseModel

from metagate.core.config import Config, load_config
from metagate.core.errors import InputError
from metagate.core.files import file_stamp
from metagate.core.overrides import Overrides, dotted
from metagate.core.settings import Settings
from metagate.daemon.markets import retired_markets
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.last_good_config import as_last_run, load_despite_faults
from metagate.daemon.state.paths import StateFolder

#: The supervisor, the terminal's connection and the choice of account are set up only once.
NEEDS_RESTART = ("state_dir", "allow_real_money", "treat_as_real", "terminal", "monitor", "alerts")


class ConfigChange(NamedTuple):
    settings: Settings  # the new ones, but with the running values where a restart is needed
    applied: list[str]  # dotted keys
    needs_restart: list[str]


class ConfigFile:
    def __init__(self, config: Config, monitor_fault: str = "") -> None:
        """`monitor_fault` is a fault in the secrets or alerts, which lasts until a restart."""
        self._config, self.path, self._monitor_fault = config, config.path, monitor_fault
        self._read_stamp: object = None  # a restarted worker must look at the file anew
        self._seen_stamp = self._stamp()

    def was_saved(self) -> bool:
        """True once a changed file has stood still between two looks, so it is not half written."""
        before, self._seen_stamp = self._seen_stamp, self._stamp()
        return before == self._seen_stamp != self._read_stamp

    def read(self, running: Settings) -> ConfigChange:
        """Raises `InputError` for a wrong file."""
        self._read_stamp = self._stamp()
        if self._monitor_fault:
            raise InputError(f"{self._monitor_fault} Then restart the daemon.")
        return change_from(
            running, load_for_trading(self._config.path, self._config.overrides).settings
        )

    def _stamp(self) -> object:
        return file_stamp(self.path) if self.path else ()


def load_for_trading(config: str | PathLike[str] | None, settings: Overrides | None) -> Config:
    """A config that a daemon can start with."""
    from metagate.core.schedule import Schedule  # slow to import

    loaded = load_config(config, settings)
    if not loaded.settings.markets:
        raise InputError("There is no market to trade. `metagate init` writes a config with one.")
    Schedule(loaded.settings.schedule)  # refuses a wrong cron line
    return loaded


def load_for_start(
    config: str | PathLike[str] | None, settings: Overrides | None, *, dry_run: bool
) -> tuple[Config, bool]:
    """The config to start with, and whether it only stands in for a wrong one."""
    try:
        loaded = load_for_trading(config, settings)
        folder = StateFolder(loaded.settings.state_dir, dry_run)
        with closing(Journal.salvaged(folder.journal)) as journal:
            retired_markets(loaded.settings, journal)  # refuses a new symbol under a position
    except InputError:
        last = as_last_run(load_despite_faults(config, settings)[0])
        has_last_good = StateFolder(last.settings.state_dir).last_good_config.exists()
        if not (has_last_good and must_start(last.settings, dry_run=dry_run)):
            raise
        return last, True
    return loaded, False


def must_start(settings: Settings, *, dry_run: bool) -> bool:
    """After a reboot nobody may be there to mend a mistake, and a position needs managing."""
    with closing(Journal.salvaged(StateFolder(settings.state_dir).journal)) as journal:
        return not dry_run and bool(journal.busy_markets())


def change_from(running: Settings, saved: Settings) -> ConfigChange:
    kept = saved.model_copy(update={key: getattr(running, key) for key in NEEDS_RESTART})
    return ConfigChange(kept, list(_changed_keys(running, kept)), list(_changed_keys(kept, saved)))


def _changed_keys(before: Settings, after: Settings) -> Iterator[str]:
    """Only keys, as values may be secrets. A shared setting is named once for all markets."""
    shared = _differing(before, after, skipping={"markets"})
    yield from shared
    was, now = ({market.name: market for market in each.markets} for each in (before, after))
    yield from (f"{name} (removed)" for name in was if name not in now)
    yield from (f"{name} (added)" for name in now if name not in was)
    for name in filter(was.__contains__, now):
        yield from (f"{name}.{key}" for key in _differing(was[name], now[name], set(shared)))


def _differing(before: BaseModel, after: BaseModel, skipping: set[str]) -> list[str]:
    if before == after:
        return []
    old, new = (dotted(each.model_dump(by_alias=True)) for each in (before, after))
    return [key for key in old | new if old.get(key) != new.get(key) and key not in skipping]
