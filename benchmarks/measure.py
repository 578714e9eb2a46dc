"""What the speed benchmarks share."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

METAGATE = [sys.executable, "-m", "metagate"]


class Row(NamedTuple):
    what: str
    ours: str
    peer: str
    target: str
    met: bool


class Process(NamedTuple):
    seconds: float
    megabytes: float
    out: str


class SkippedError(Exception):
    """The reason is printed in place of the rows."""


def shared() -> Path:
    if not (folder := os.environ.get("METAGATE_SHARED")):
        raise SkippedError("set METAGATE_SHARED to the folder of outside data")
    return Path(folder).absolute()


def median_seconds(call, repeats=5):
    """Of warm calls: the first is not counted."""
    call()
    timings = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        timings.append(time.perf_counter() - started)
    return statistics.median(timings)


def run(*command, cwd=None) -> Process:
    """A whole process: its wall time, its peak memory and what it printed."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        started = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, cwd=cwd)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode:
            raise RuntimeError(f"{command} failed:\n{err.read().decode()}")
        return Process(seconds, usage.ru_maxrss / 1024, out.read().decode())


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def versus(what, ours, peer_name, peer, times) -> Row:
    """A row for "at least `times` as fast as the peer"."""
    ratio = peer / ours
    ours_text = f"{duration(ours)} ({ratio:.1f}x)"
    return Row(what, ours_text, f"{peer_name}: {duration(peer)}", f"{times:.3g}x", ratio >= times)
