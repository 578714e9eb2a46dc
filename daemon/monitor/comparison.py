"""Each market's latest comparison with the tester, which is too heavy to run in this process."""

import json
import threading
import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

from metagate.daemon.monitor.headline import Facts
from metagate.daemon.runtime.child import Child

_RETRY_SECONDS = 30  # after a failure
_LONGEST_SECONDS = 600
_PENDING = {"note": "The tester is at work, and its result will appear here.", "pending": True}
_FAILED = {"note": "The comparison failed. `metagate trades --compare` says why."}


class _Run(NamedTuple):
    market: str
    inputs: Hashable
    started_at: float
    child: Child


class Comparison:
    """Renewed by one child at a time, at low priority, and only while someone looks at the page."""

    def __init__(self, start: Callable[[str], Child]) -> None:
        self._start, self._lock = start, threading.Lock()
        self._run: _Run | None = None
        self._results: dict[str, tuple[_Run, Facts]] = {}

    def of(self, market: str, inputs: Hashable) -> Facts:
        """What `trades --compare` says of the market now; or only a `note`.

        `inputs` changes whenever the answer could, and an answer for other inputs is never given.
        """
        with self._lock:
            self._collect()
            if market in self._results:
                run, result = self._results[market]
                is_due = result is _FAILED and time.monotonic() - run.started_at > _RETRY_SECONDS
                if run.inputs == inputs and not is_due:
                    return result
            if not self._run:
                self._run = _Run(market, inputs, time.monotonic(), self._start(market))
            return _PENDING

    def close(self) -> None:
        if self._run:
            self._run.child.kill()

    def _collect(self) -> None:
        if not (run := self._run):
            return
        if time.monotonic() - run.started_at > _LONGEST_SECONDS:
            run.child.kill()
        if (status := run.child.poll()) is None:
            return
        self._run, result = None, _FAILED
        if status == 0:  # The user's own features may have printed before the result.
            printed = json.loads(run.child.out.strip().rpartition("\n")[2])
            result = printed["markets"].get(run.market, _FAILED)
        self._results[run.market] = run._replace(started_at=time.monotonic()), result
