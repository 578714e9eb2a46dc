"""The one guard of every file that the user asks to have written.

Whatever reads a user's file calls `protect`, and whatever writes one calls `check_outputs` first.
So an output cannot replace an input, even when one call of the API reads and a later call writes.
"""

import csv
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

from metagate.core.errors import InputError

File = str | PathLike[str]

_EXPORT_ENDINGS = (".csv", ".htm", ".html")  # no state folder stores these outside its bundles
_CONFIG_NAMES = ("config.toml", "secrets.env")
_SIGNS_OF_STATE = ("journal.sqlite", "worker.lock")
_inputs: set[Path] = set()
_state_folders: set[Path] = set()


def protect(*files: File) -> None:
    """From now on, no output of this process replaces these files."""
    _inputs.update(map(_real, files))


def protect_state(folder: Path) -> None:
    """The same for what a state folder holds, or will hold."""
    _state_folders.add(_real(folder))


def check_outputs(*outputs: File | None) -> None:
    """Refuse files that cannot be written, or must not be. Call it before the long work too."""
    paths = [Path(output) for output in outputs if output]
    for number, path in enumerate(paths):
        if path.exists() and not (path.is_file() or path.is_dir()):
            continue  # a pipe or a device, which stores nothing
        real = _real(path)
        if real.is_dir() or not real.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        if any(_same(real, _real(other)) for other in paths[:number]):
            raise InputError(f"Two outputs would overwrite each other in {path}. Rename one.")
        if overwritten := next(filter(None, map(_what_it_holds, _names_of(real))), None):
            raise InputError(f"Writing {path} would overwrite {overwritten}. Name another file.")
        if not os.access(real if real.exists() else real.parent, os.W_OK):
            raise InputError(f"You may not write {path}. Name another file.")


def write_csv(path: File, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    check_outputs(path)
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_as_plain_text(row[column]) for column in columns] for row in rows)


def check_output_folder(folder: File) -> None:
    """Refuse a folder that is about to be made or filled, if it is a file or among bundles."""
    real = _real(folder)
    if any(place.is_file() for place in (real, *real.parents)):
        raise InputError(f"Cannot write in {folder}, because a file has that name. Name a folder.")
    if any(_is_bundle(place) or _is_registry(place) for place in (real, *real.parents)):
        raise InputError(f"{folder} is among one market's bundles. Name another folder.")


def is_state_folder(folder: Path) -> bool:
    """Whether a daemon has run in it, or a config that was loaded names it."""
    real = _real(folder)
    named = any(_same(real, known) for known in _state_folders)
    return named or any((real / name).exists() for name in _SIGNS_OF_STATE)


def _as_plain_text(cell: object) -> object:
    """A spreadsheet would run a broker's symbol such as `=X` or `@ES` as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def _what_it_holds(path: Path) -> str | None:
    if any(_same(path, known) for known in _inputs) or path.name.casefold() in _CONFIG_NAMES:
        return "a file that metagate reads"
    if _is_bundle(path.parent) or _is_registry(path.parent):
        return "part of a market's bundles"
    if path.suffix.casefold() not in _EXPORT_ENDINGS and any(map(is_state_folder, path.parents)):
        return "part of the state folder, where only .csv and .html files are yours"
    return None


def _names_of(path: Path) -> Iterator[Path]:
    """The path, and any hard link to its file from a state folder."""
    yield path
    if path.exists() and path.stat().st_nlink > 1:
        for folder in _state_folders:
            yield from (stored for stored in folder.rglob("*") if _same(stored, path))


def _is_bundle(folder: Path) -> bool:
    return (folder / "manifest.sha256").is_file()


def _is_registry(folder: Path) -> bool:
    return (folder / "index.json").is_file() and any(folder.glob("*/manifest.sha256"))


def _real(file: File) -> Path:
    return Path(os.path.realpath(file))  # unlike `resolve`, it does not raise at a loop of links


def _same(one: Path, other: Path) -> bool:
    """Case is ignored on every system, because Windows and Wine ignore it."""
    if str(one).casefold() == str(other).casefold():
        return True
    try:
        return one.samefile(other)
    except OSError:
        return False
