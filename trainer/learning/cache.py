"""Keeps fitted arrays from one training to the next, whose folds are nearly all the same.

A fit is known by a checksum of its code and of all that it reads, so it is never out of date.
"""

import hashlib
import io
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metagate.core.files import write_atomically

Arrays = dict[str, NDArray[Any]]

FIT_CACHE = ".fit-cache"  # in a market's models folder; backups leave out such names
_SEAL_BYTES = 32


class FitCache:
    """Without a path it keeps nothing. A missing or damaged file only costs time."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._stored = _read(path) if path else {}
        self._used: dict[str, Arrays] = {}

    def get(self, fit: Callable[[], Arrays], settings: str, *inputs: NDArray[Any]) -> Arrays:
        """What `fit` returns. It must depend only on `settings` and `inputs`."""
        if not self._path:
            return fit()
        digest = hashlib.sha256(repr([settings, *((x.dtype, x.shape) for x in inputs)]).encode())
        digest.update(_code_version())
        for array in inputs:
            digest.update(np.ascontiguousarray(array).data)
        key = digest.hexdigest()
        self._used[key] = self._stored.get(key) or fit()
        return self._used[key]

    def save(self) -> None:
        """Only the fits that were asked for are kept, so the file does not grow with time."""
        if not self._path or not self._used:
            return
        named: dict[str, Any] = {
            f"{key}.{name}": array for key, own in self._used.items() for name, array in own.items()
        }
        np.savez(buffer := io.BytesIO(), **named)
        content = buffer.getvalue()
        with suppress(OSError):
            write_atomically(self._path, hashlib.sha256(content).digest() + content, durable=False)


@cache
def _code_version() -> bytes:
    """Identifies the trainer's own source, and the libraries that its fits use."""
    source = [file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
    versions = [version(name) for name in ("catboost", "numba", "numpy", "scipy")]
    return hashlib.sha256(repr(versions).encode() + b"".join(source)).digest()


def _read(path: Path) -> dict[str, Arrays]:
    try:
        sealed = path.read_bytes()
    except OSError:
        return {}
    seal, content = sealed[:_SEAL_BYTES], sealed[_SEAL_BYTES:]
    stored: dict[str, Arrays] = defaultdict(dict)
    if seal == hashlib.sha256(content).digest():
        for entry, array in np.load(io.BytesIO(content), allow_pickle=False).items():
            key, name = entry.split(".")
            stored[key][name] = array
    return stored
