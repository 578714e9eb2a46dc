"""Reads and writes files in ways that survive a crash, and notices when one has changed."""

import json
import os
import threading
import time
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """A reader sees the old content or the new. `durable` holds that through a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_native_id()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def read_json_or_empty(path: Path) -> dict[str, Any]:
    """For files that the daemon writes anew if they are missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def file_stamp(path: Path) -> tuple[int, ...]:
    """It changes when the file is saved or replaced. It is empty if the file cannot be found."""
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


def rename(source: Path, target: Path) -> None:
    """Windows refuses a rename while a reader or a virus scanner has either name open."""
    for pause in (0.002, 0.01, 0.05, 0.25):
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)
