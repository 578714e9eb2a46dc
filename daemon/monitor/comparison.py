"""The latest comparison with the tester, which is too heavy to run in this process."""

import json
import threading
import time
from collections.abc import Callable

from metagate.daemon.monitor.status import Facts
from metagate.daemon.runtime.child import Child

_KEEP_SECONDS = 600
_LONGEST_SECONDS = 600


class Comparison:
    """Renewed by a child at low priority, and only while someone looks at the page."""

    def __init__(self, start: Callable[[], Child]) -> None:
        self._start, self._lock = start, threading.Lock()
        self._child: Child | None = None
        self._started_at = -float("inf")
        self._markets: dict[str, Facts] = {}
        self._fault = ""

    def of(self, market: str) -> Facts:
        """What `trades --compare` last said of the market; or only a `note`."""
        with self._lock:
            self._renew()
            note = self._fault or "The tester is at work. Reload in a moment."
            return self._markets.get(market, {"note": note})

    def close(self) -> None:
        if self._child:
            self._child.kill()

    def _renew(self) -> None:
        age = time.monotonic() - self._started_at
        if child := self._child:
            if age > _LONGEST_SECONDS:
                child.kill()
            if (status := child.poll()) is None:
                return
            self._child, self._markets, self._fault = None, {}, ""
            if status:
                self._fault = "The comparison failed. `metagate trades --compare` says why."
            else:  # the user's own features may have printed before the result
                self._markets = json.loads(child.out.strip().rpartition("\n")[2])["markets"]
        if age > _KEEP_SECONDS:
            self._started_at, self._child = time.monotonic(), self._start()
