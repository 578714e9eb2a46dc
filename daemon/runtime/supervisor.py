"""Keeps one worker alive. It never calls the terminal, whose calls can hang a whole process."""

import multiprocessing
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from types import FrameType
from typing import NamedTuple

import psutil

from metagate.core.errors import InputError, MetagateError
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.child import kill_tree, kill_worker
from metagate.daemon.runtime.logs import Alert, alert, log

_BEAT_SECONDS = 0.5
_STOP_SECONDS = 8  # for the worker to finish a step
_START_SECONDS = 120  # for it to load its libraries on a slow host
_STEADY_SECONDS = 300  # after this long, a failure is not part of a loop


class Stop:
    """Set by SIGTERM, Ctrl-C and Ctrl-Break."""

    def __init__(self) -> None:
        self.asked = False
        for name in ("SIGTERM", "SIGINT", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._ask)

    def _ask(self, _number: int, _frame: FrameType | None) -> None:
        self.asked = True


class Beat(NamedTuple):
    """The worker is alive."""

    child_pid: int | None  # its training, which the supervisor ends if the worker cannot
    connecting_seconds: float  # how much longer than usual it may now be silent


Message = Alert | InputError | Beat


class Lifeline:
    """The worker's end of the pipe. It closes when the supervisor stops or dies."""

    def __init__(self, pipe: Connection, first_start: bool) -> None:
        self._pipe, self._stop, self._beat_at = pipe, Stop(), 0.0
        self.first_start = first_start
        self.child_pid: int | None = None

    def beat(self, connecting_seconds: float = 0.0) -> None:
        if (now := time.monotonic()) >= self._beat_at or connecting_seconds:
            self._beat_at = now + _BEAT_SECONDS
            self.send(Beat(self.child_pid, connecting_seconds))
            try:
                self._stop.asked |= self._pipe.poll()
            except OSError:
                self._stop.asked = True

    def holds(self) -> bool:
        self.beat()
        return not self._stop.asked

    def send(self, message: Message) -> None:
        try:
            self._pipe.send(message)
        except OSError:
            self._stop.asked = True


Work = Callable[[Lifeline], None]  # must be picklable


def supervise(work: Work, silence_seconds: float, on_alert: Callable[[Alert], None]) -> None:
    """Runs until it is asked to stop, or until the worker reports a mistake of the user's."""
    stop, backoff, first_start = Stop(), Backoff(1, 60), True
    while not stop.asked:
        if not backoff.ready(time.monotonic()):
            time.sleep(0.1)
            continue
        started = time.monotonic()
        fate = _WorkerProcess(work, first_start, on_alert).watch(stop, silence_seconds)
        first_start = False
        if time.monotonic() - started > _STEADY_SECONDS:
            backoff.reset()
        backoff.fail(time.monotonic())
        if not stop.asked:
            alert("restarting", "", f"The worker {fate}. Starting another.")


class _WorkerProcess:
    """One worker, from its start to its end."""

    def __init__(self, work: Work, first_start: bool, on_alert: Callable[[Alert], None]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, workers_end = context.Pipe()
        self._process = context.Process(target=_main, args=(work, workers_end, first_start))
        self._process.start()
        workers_end.close()
        self._on_alert = on_alert
        self._child: psutil.Process | None = None
        self._connecting_seconds = 0.0
        log.info("worker_started", pid=self._process.pid)

    def watch(self, stop: Stop, silence_seconds: float) -> str:
        """Returns what became of the worker."""
        try:
            return self._listen(stop, silence_seconds)
        except (EOFError, OSError):
            self._process.join(_STOP_SECONDS)
            return f"ended with status {self._process.exitcode}"
        finally:
            if self._process.pid and self._process.is_alive():
                kill_worker(self._process.pid)
            if self._child:
                kill_tree(self._child)
            self._process.join()
            self._pipe.close()

    def _listen(self, stop: Stop, silence_seconds: float) -> str:
        deadline, stopping = time.monotonic() + _START_SECONDS, False
        while self._pipe.poll() or time.monotonic() < deadline:
            if stop.asked and not stopping:
                deadline, stopping = time.monotonic() + _STOP_SECONDS, True
                self._pipe.send(None)
            if self._pipe.poll(_BEAT_SECONDS / 2):
                self._receive(self._pipe.recv())
                if not stopping:
                    deadline = time.monotonic() + silence_seconds + self._connecting_seconds
        if self._connecting_seconds:
            return "was ended, because the terminal never answered its attempt to connect"
        return "fell silent and was ended"

    def _receive(self, message: Message) -> None:
        if isinstance(message, InputError):
            self._process.join(_STOP_SECONDS)
            raise message
        if isinstance(message, Alert):
            self._on_alert(message)
            return
        pid, self._connecting_seconds = message
        if pid and not (self._child and self._child.pid == pid):
            with suppress(psutil.Error):
                self._child = psutil.Process(pid)  # This object notices if the number is reused.


def _main(work: Work, pipe: Connection, first_start: bool) -> None:
    lifeline = Lifeline(pipe, first_start)
    try:
        work(lifeline)
    except InputError as error:
        lifeline.send(InputError(str(error)))
    except MetagateError as error:
        alert("worker_failed", "", str(error))
        raise SystemExit(1) from None
    except Exception:
        log.exception("worker_failed")
        raise SystemExit(1) from None
