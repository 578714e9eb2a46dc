"""Spreads fits over the cores, with one CatBoost fit at a time in each process.

A fit that ends clears a global interrupt handler, which a fit on another thread may be about to
call. That crashes the process once in some thousands of fits.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from typing import ParamSpec, TypeVar

import psutil
from threadpoolctl import threadpool_limits

from metagate.core.errors import MetagateError

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
#: A callback that gets the share of the work that is done.
Progress = Callable[[float], None]

FITTING = threading.RLock()
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
_BARS_AT_ONCE = 6_000_000  # over all threads, which bounds the memory
_MOST_CORES = 8  # each may hold a process of 200 MB
_WORTH_PROCESSES_BARS = 100_000  # fewer are fitted in the time that processes take to start
_has_own_core = False  # true in a process of `in_processes`, whose siblings use the other cores


def cores() -> int:
    if _has_own_core:
        return 1
    count = os.cpu_count() or 1
    with suppress(AttributeError):  # macOS has no affinity
        count = len(psutil.Process().cpu_affinity())
    return min(count, _MOST_CORES)


def on_every_core(
    work: Callable[[T], R], tasks: Sequence[T], bars: Sequence[int], progress: Progress | None
) -> Generator[R]:
    """The result of each task, in order. `bars` says how many each of them works on."""
    executor = ThreadPoolExecutor(min(cores(), max(_BARS_AT_ONCE // max(bars, default=1), 1)))
    try:
        with threadpool_limits(1):  # a threaded matrix product rounds differently
            for result, done in zip(executor.map(work, tasks), accumulate(bars), strict=True):
                if progress:
                    progress(done / sum(bars))
                yield result
    finally:
        executor.shutdown(cancel_futures=True)


def in_processes(
    work: Callable[[T], R], tasks: Sequence[T], bars: Sequence[int], progress: Progress | None
) -> list[R]:
    """As `on_every_core`, for whole trainings, which as threads would wait for each other."""
    count = min(cores(), len(tasks), _BARS_AT_ONCE // max([1, *bars]))
    with ExitStack() as stack:
        results: Iterator[R] = map(work, tasks)
        if count > 1 and sum(bars) > _WORTH_PROCESSES_BARS:
            import loky

            pool = loky.ProcessPoolExecutor(
                count, initializer=_serve_on_one_core, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            stack.callback(pool.shutdown, kill_workers=True)
            results = pool.map(work, tasks)
        finished = []
        try:
            for result, done in zip(results, accumulate(bars), strict=True):
                finished.append(result)
                if progress:
                    progress(done / sum(bars))
        except BrokenExecutor:
            raise MetagateError(
                "A training process was ended from outside, most likely for lack of memory. "
                "Close other programs, or use fewer bars with --from."
            ) from None
    return finished


@contextmanager
def on_this_core() -> Iterator[None]:
    """For CatBoost calls that ignore `thread_count`.

    They start a thread for each core, and spin until all have run. While the other cores are
    fitting, that takes 20 times as long as the work. On Linux, new threads inherit this affinity.
    """
    if sys.platform != "linux":
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [psutil.Process(threading.get_native_id()).cpu_num()])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def in_a_free_process(work: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
    """For CatBoost fits, on which threads would only queue. It prefers the current process."""
    if FITTING.acquire(blocking=False):
        try:
            return work(*arguments, **named)
        finally:
            FITTING.release()
    import loky  # unlike multiprocessing, it does not run the user's script again

    others = loky.get_reusable_executor(
        max(cores() - 1, 1),
        initializer=_serve,
        initargs=(os.getpid(),),
        env=_ONE_THREAD,
    )
    result: T = others.submit(work, *arguments, **named).result()
    return result


def _serve_on_one_core(parent_pid: int) -> None:
    global _has_own_core
    _has_own_core = True
    _serve(parent_pid)


def _serve(parent_pid: int) -> None:
    """The parent answers Ctrl-C. If it is killed, nobody else would end this process."""

    def follow() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent_pid).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
