"""A command in a child process at low priority, so that it cannot delay an order."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import psutil

if sys.platform == "win32":
    _FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.IDLE_PRIORITY_CLASS
else:
    _FLAGS = 0


class Child:
    def __init__(self, command: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            creationflags=_FLAGS,
        )
        self.pid = self._process.pid
        if not _FLAGS:
            with suppress(psutil.Error):
                psutil.Process(self.pid).nice(19)
        self.out = self.err = ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def poll(self) -> int | None:
        """Its exit status, once all that it printed has been read."""
        return None if self._reader.is_alive() else self._process.returncode

    def kill(self) -> None:
        if self.poll() is None:
            kill_tree(self.pid)
            self._reader.join(5)

    def _read(self) -> None:
        self.out, self.err = (part.decode(errors="replace") for part in self._process.communicate())


def kill_worker(process: int | psutil.Process) -> None:
    """Ends a worker and its trainings. A terminal that it started is a child too, and stays."""
    with suppress(psutil.Error):
        worker = psutil.Process(process) if isinstance(process, int) else process
        children = worker.children()
        worker.kill()
        for child in children:
            with suppress(psutil.Error):
                if ("-m", "metagate") in pairwise(child.cmdline()):
                    kill_tree(child)


def kill_tree(process: int | psutil.Process) -> None:
    """On Windows a virtual environment's Python is a launcher, with the real one as its child."""
    with suppress(psutil.Error):
        root = psutil.Process(process) if isinstance(process, int) else process
        for member in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                member.kill()
