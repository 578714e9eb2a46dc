"""What only the supervisor knows: that a worker is starting, or that one has crashed."""

import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from metagate.core.files import read_json_or_empty, write_atomically

_FILE = "supervisor.json"


class Lifecycle(NamedTuple):
    is_supervised: bool = False  # a supervisor is alive
    crashed_at: float | None = None  # UTC, of the latest crash
    crash: str = ""  # what happened then
    stopped_because: str = ""  # why it is not running, unless it was asked to stop
    page: str | None = None  # the URL of the status page


class LifecycleRecorder:
    """The supervisor's side. A full disk only loses the record."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / _FILE
        self._record: dict[str, Any] = {}
        self._writing = threading.Lock()  # the page's thread and the supervisor's both write

    def started(self) -> None:
        earlier = read_json_or_empty(self._path)
        self._record = {"pid": os.getpid(), "started": psutil.Process().create_time()}
        if earlier and "stopped_because" not in earlier:
            self.crashed(
                "The daemon's last run was cut off, by a crash or by a restart of the host."
            )
        else:
            self._write()

    def crashed(self, what: str) -> None:
        self._record |= {"crashed_at": time.time(), "crash": what}
        self._write()

    def serves_page(self, url: str) -> None:
        self._record["page"] = url
        self._write()

    def stopped(self, cause: str) -> None:
        self._record = {"stopped_because": cause}
        self._write()

    def _write(self) -> None:
        with self._writing, suppress(OSError):
            write_atomically(self._path, json.dumps(self._record).encode(), durable=False)


def read_lifecycle(state_dir: Path) -> Lifecycle:
    record = read_json_or_empty(state_dir / _FILE)
    if "pid" not in record:
        return Lifecycle(stopped_because=record.get("stopped_because", ""))
    if not is_alive(record):
        return Lifecycle(stopped_because="It was cut off, by a crash or by a restart of the host.")
    return Lifecycle(
        True, record.get("crashed_at"), record.get("crash", ""), page=record.get("page")
    )


def is_alive(record: dict[str, Any]) -> bool:
    """Does the process with this `pid` and `started` time still run? A pid can be reused."""
    with suppress(psutil.Error):
        process = psutil.Process(record["pid"])
        is_same = abs(process.create_time() - record["started"]) < 2
        return bool(is_same and process.status() != psutil.STATUS_ZOMBIE)
    return False
