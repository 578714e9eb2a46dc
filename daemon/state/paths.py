"""The state folder's layout, and its locks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from metagate.core.errors import InputError


class BusyError(InputError):
    """Another process holds the lock."""


def names_in(folder: Path) -> list[str]:
    """Empty if the folder is missing or cannot be read. `Path.glob` takes five times as long."""
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


@dataclass(frozen=True)
class StateFolder:
    root: Path
    dry_run: bool = False  # it shares the bars and bundles, and keeps the rest apart

    @cached_property
    def _own(self) -> Path:
        return self.root / "dry-run" if self.dry_run else self.root

    @cached_property
    def journal(self) -> Path:
        return self._own / "journal.sqlite"

    @cached_property
    def commands(self) -> Path:
        return self._own / "commands"

    @cached_property
    def marks(self) -> Path:
        return self._own / "halts"

    @cached_property
    def stops(self) -> Path:
        return self._own / "stops"

    @cached_property
    def snapshot(self) -> Path:
        return self.root / "status.json"

    @cached_property
    def last_good_config(self) -> Path:
        return self.root / "last-good-config.toml"

    @cached_property
    def logs(self) -> Path:
        return self.root / "logs"

    @contextmanager
    def lock(self, role: str, wait_seconds: float) -> Iterator[None]:
        """One `supervisor` runs in a folder, and one `worker` trades and writes its journal."""
        from filelock import FileLock, Timeout  # slow to import, and `status` takes no lock

        lock = FileLock(self.root / f"{role}.lock")
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=wait_seconds)
        except Timeout:
            raise BusyError(
                f"A daemon is already running in {self.root}. Stop it, or use another state_dir."
            ) from None
        except OSError:
            # Where no lock can be written, no entry can be journalled, but exits must still run.
            if not self.journal.exists():
                raise
        try:
            yield
        finally:
            lock.release()
