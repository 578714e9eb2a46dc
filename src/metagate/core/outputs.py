"""The one guard of every file that the user asks to have written."""

from os import PathLike
from pathlib import Path

from metagate.core.errors import InputError


def check_outputs(*outputs: str | PathLike[str] | None) -> None:
    """Refuse an output that has nowhere to go before the long work, not after it."""
    for path in map(Path, filter(None, outputs)):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
