"""What can happen to a journal and its disk."""

import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest


def lose_journal(state):
    for file in state.glob("journal.sqlite*"):
        file.unlink()


def damage_table(state, table):
    """Overwrites the first page of a table or an index, in a journal that is closed."""
    path = state / "journal.sqlite"
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)
        ).fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@contextmanager
def full_disk():
    """This process can create files, but write nothing in them."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
