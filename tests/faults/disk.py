"""The disk under the journal: it can fill up, lose power, or lose and damage the file."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

from tests.daemon.mishaps import damage_table, lose_journal


class Disk:
    def __init__(self, journal, seam):
        """`seam` is called before and after each commit."""
        self.full = False
        self.journal, self.seam = journal, seam
        self.synced = b""  # what a power cut would leave
        self.connections = []
        self.sqlite3 = SimpleNamespace(**vars(sqlite3) | {"connect": self._connect})

    def close(self):
        """The process is gone. Every commit is kept."""
        for connection in self.connections[:]:
            connection.close()

    def cut_power(self):
        self.close()
        self.restore(self.synced)

    def restore(self, image):
        """An empty image leaves no file."""
        lose_journal(self.journal.parent)
        if image:
            self.journal.write_bytes(image)
        self.synced = image

    def damage(self, draw):
        with closing(sqlite3.connect(self.journal)) as db:
            names = [name for (name,) in db.execute("SELECT name FROM sqlite_master ORDER BY 1")]
        if (name := draw.choice([*names, None])) is None:
            self.journal.write_bytes(b"\0" * 100 + self.journal.read_bytes()[100:])
        else:
            damage_table(self.journal.parent, name)
        self.synced = self.journal.read_bytes()
        return name

    def _connect(self, name, **options):
        if name == ":memory:":
            return sqlite3.connect(name, **options)
        connection = sqlite3.connect(name, factory=_Connection, **options)
        connection.disk = self
        self.connections.append(connection)
        return connection


class _Connection(sqlite3.Connection):
    """Notes which commits would be synced, and spares the real disk the wait."""

    syncs = True

    def execute(self, statement, *values):
        if statement.startswith("PRAGMA synchronous = "):
            self.syncs = statement.endswith("FULL")
        elif statement == "COMMIT":
            self._commit()
        else:
            return super().execute(statement, *values)
        return None

    def executescript(self, script):
        self._require_room()
        script = script.replace("; PRAGMA synchronous = FULL", "")
        return super().executescript(f"PRAGMA synchronous = OFF; {script}")

    def close(self):
        if self in self.disk.connections:
            self.disk.connections.remove(self)
        super().close()

    def _commit(self):
        self.disk.seam("before commit")
        self._require_room()
        self.commit()
        if self.syncs:
            self.disk.synced = self.serialize()
        self.disk.seam("after commit")

    def _require_room(self):
        if self.disk.full:
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error
