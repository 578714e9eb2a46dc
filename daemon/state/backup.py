"""A whole copy of a state folder, made while a daemon may be writing to it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from metagate.core.errors import MetagateError
from metagate.core.files import rename, write_atomically
from metagate.daemon.state import database
from metagate.daemon.state.paths import StateFolder

# These mean something only to the running daemon, or are not yet whole.
_LEFT_OUT = ("*.lock", "*.sqlite-*", ".*", "*,*,*,*")
SAVED_CONFIG = "saved-config"


def copy_state(
    folder: StateFolder, target: Path, config: Path | None, config_files: Mapping[Path, bytes]
) -> None:
    """`target` appears whole or not at all. If it exists, it must be an empty folder.

    The `config_files` go to its folder `SAVED_CONFIG`, under their relative paths.
    """
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        partial.mkdir(parents=True)
        for source in _files(folder.root):
            # The user may keep the config and the secrets in the state folder.
            may_hold_secrets = source.resolve() == config or source.name.startswith("secrets.env")
            is_from_a_restore = source.is_relative_to(folder.root / SAVED_CONFIG)
            if not (source == folder.snapshot or may_hold_secrets or is_from_a_restore):
                _copy(source, partial / source.relative_to(folder.root))
        for path, content in config_files.items():
            write_atomically(partial / SAVED_CONFIG / path, content)
        with suppress(FileNotFoundError):
            target.rmdir()
        rename(partial, target)
    except sqlite3.Error as error:
        raise MetagateError(f"Cannot copy the journal to {target}: {error}.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _files(folder: Path) -> Iterator[Path]:
    """A folder's own files come first, so the bundles that an index names are copied after it."""
    for is_of_kind in (Path.is_file, Path.is_dir):
        for path in sorted(filter(is_of_kind, folder.glob("*"))):
            if not any(fnmatch(path.name, pattern) for pattern in _LEFT_OUT):
                yield from _files(path) if path.is_dir() else [path]


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.suffix == ".sqlite":
        database.require_whole(source)
        database.copy_to(source, target)
        return
    # The daemon may have pruned an old bundle or rotated a log since it was listed.
    with suppress(FileNotFoundError), source.open("rb") as original, target.open("wb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
