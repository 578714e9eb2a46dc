"""The seam under the journal: a disk that can fill up, lose power, or see its process die."""

import sqlite3
from unittest import mock

from metagate.daemon.state.journal import Journal


class Disk:
    def __init__(self, seam):
        """`seam` is called before and after each commit."""
        self.full = False
        self._seam, self._connection = seam, None
        self._synced = b""

    def open_journal(self, *, after_power_cut=False):
        """A crash keeps every commit; a power cut, only those that were synced."""
        image = self._synced
        if old := self._connection:
            old.rollback()
            image = image if after_power_cut else old.serialize()
            old.close()
        self._connection = sqlite3.connect(":memory:", isolation_level=None, factory=_Connection)
        if image:
            self._connection.deserialize(image)
        self._connection.disk = self
        with (
            mock.patch("sqlite3.connect", return_value=self._connection),
            mock.patch.object(self, "full", False),
        ):
            return Journal()

    def close(self):
        self._connection.close()

    def commit(self, connection):
        self._seam("before commit")
        if self.full:
            raise sqlite3.OperationalError("database or disk is full")
        connection.commit()
        if connection.execute("PRAGMA synchronous").fetchone()[0] >= 2:
            self._synced = connection.serialize()
        self._seam("after commit")


class _Connection(sqlite3.Connection):
    def execute(self, statement, *values):
        if statement == "COMMIT":
            return self.disk.commit(self)
        return super().execute(statement, *values)
