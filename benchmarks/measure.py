"""What the speed benchmarks share."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

METAGATE = [sys.executable, "-m", "metagate"]
# A child inherits its parent's peak memory, so a small process starts the one that is measured.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{status} {time.perf_counter() - started} {usage.ru_maxrss}")
"""


class Row(NamedTuple):
    what: str
    ours: str
    peer: str = ""
    target: str = ""
    met: bool | None = None  # None without a target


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
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launcher, cwd=cwd, capture_output=True, text=True)
    out, _, figures = done.stdout.rstrip().rpartition("\n")
    status, seconds, kilobytes = map(float, figures.split())
    if status:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return Process(seconds, kilobytes / 1024, out)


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
