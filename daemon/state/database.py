"""Opens, checks and copies the journal's SQLite file, whatever state it or its disk is in."""

import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from metagate.core.errors import InputError, MetagateError
from metagate.daemon.state.schema import (
    JOURNAL_FORMAT,
    TABLES,
    columns,
    read_as_upgraded,
    stored_format,
    upgrade,
)

_NEWEST_DECISIONS = (
    "WHERE (market, bar_time) IN (SELECT market, max(bar_time) FROM decisions GROUP BY market)"
)


class JournalError(MetagateError):
    """The journal cannot be read or written."""


class DamagedJournalError(JournalError):
    def __init__(self, path: Path | None) -> None:
        super().__init__(
            f"The journal {path} is damaged. `metagate flatten` still works. Stop the daemon, "
            "restore a backup or move the file away, and run `metagate adopt`."
        )


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turn SQLite's errors into one message with a remedy."""
    try:
        yield
    except UnicodeDecodeError:  # SQLite quotes the garbled text in its message
        raise DamagedJournalError(path) from None
    except (sqlite3.DatabaseError, OSError) as error:
        # Corruption has no subclass of its own, and a garbled table or text is a plain error.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        is_garbled = isinstance(error, sqlite3.OperationalError) and code == sqlite3.SQLITE_ERROR
        if type(error) is sqlite3.DatabaseError or is_garbled:
            raise DamagedJournalError(path) from None
        raise JournalError(
            f"Cannot open the journal {path}: {error}. Free disk space, and check its permissions."
        ) from None


def open_for_writing(path: Path | None) -> sqlite3.Connection:
    """An older format is upgraded. With no path, the database lives in memory."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    # The writer waits only briefly for a lock: a stuck journal must not hold up an exit.
    db = sqlite3.connect(path or ":memory:", timeout=0.5, isolation_level=None)
    with _closed_on_error(db):
        _require_known_format(db, path)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        upgrade(db)
        checkpoint(db)
    return db


def open_for_reading(path: Path) -> sqlite3.Connection:
    db = _connect_reader(path)
    with _closed_on_error(db):
        if stored_format(db):
            read_as_upgraded(db)
            return db
    db.close()  # the daemon is creating it just now
    return open_for_writing(None)


def require_whole(path: Path) -> None:
    """Read every page, since damage otherwise shows only when a query happens to meet it."""
    with explained(path), closing(open_for_reading(path)) as db:
        if db.execute("PRAGMA main.integrity_check(1)").fetchone() != ("ok",):
            raise DamagedJournalError(path)
        for _, query in _copy_queries(("ASC",)):  # SQLite itself does not look for garbled text
            deque(db.execute(query), maxlen=0)


def checkpoint(db: sqlite3.Connection) -> None:
    """Move the write-ahead log into the main file, so that a copy of that file alone is recent."""
    with suppress(sqlite3.DatabaseError):
        db.execute("PRAGMA wal_checkpoint(PASSIVE)")


def copy_to(path: Path, target: Path) -> None:
    """One consistent moment of the journal in a single file, also while a daemon writes it."""
    with closing(_connect_reader(path)) as db, closing(sqlite3.connect(target)) as copy:
        db.backup(copy)


def copy_in_memory(path: Path, *, damaged: bool) -> sqlite3.Connection:
    """All that trading needs of the file. From a damaged file, it takes what can still be read."""
    copy = open_for_writing(None)
    tolerated = (sqlite3.DatabaseError, ValueError) if damaged else ()
    if path.exists():
        with suppress(*tolerated), closing(open_for_reading(path)) as db:
            for table, query in _copy_queries(("ASC", "DESC")):  # both sides of a damaged page
                with suppress(*tolerated):
                    for row in db.execute(query):
                        copy.execute(
                            f"REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", row
                        )
    return copy


def _copy_queries(directions: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each table, with a query for those of its rows that trading needs."""
    yield "states", "SELECT name, json FROM states WHERE json_valid(json)"
    for kind, table in TABLES.items():
        rows = f"SELECT {columns(kind)} FROM {table.name}"
        if table.name == "decisions":
            yield table.name, f"{rows} {_NEWEST_DECISIONS}"
        else:
            yield from ((table.name, f"{rows} ORDER BY {table.key} {way}") for way in directions)


def _connect_reader(path: Path) -> sqlite3.Connection:
    """Reading a write-ahead log takes a side file, which a full or read-only disk cannot hold."""
    try:
        return _try_reader(path)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise
    try:  # an exclusive lock needs no side file
        return _try_reader(path, "PRAGMA locking_mode = EXCLUSIVE")
    except sqlite3.OperationalError:
        log = path.with_name(f"{path.name}-wal")
        if log.exists() and log.stat().st_size:  # the last resort below would ignore the log
            raise
    return _try_reader(path, options="?immutable=1")


def _try_reader(path: Path, pragma: str = "", options: str = "") -> sqlite3.Connection:
    name = path.absolute().as_uri() + options if options else path
    db = sqlite3.connect(name, timeout=5, isolation_level=None, uri=bool(options))
    with _closed_on_error(db):
        db.execute(pragma)
        _require_known_format(db, path)
    return db


def _require_known_format(db: sqlite3.Connection, path: Path | None) -> None:
    if stored_format(db) > JOURNAL_FORMAT:
        raise InputError(f"The journal {path} is from a newer metagate. Upgrade this one.")


@contextmanager
def _closed_on_error(db: sqlite3.Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        db.close()
        raise
