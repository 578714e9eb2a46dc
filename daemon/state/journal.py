"""The journal: the truth about intent, in SQLite.

Records live in memory and are written through `put` and `flush`. What a full disk keeps from
being written stays queued, so exits go on and nothing is forgotten once there is room.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import fields
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic_core import to_json

from metagate.core.errors import InputError, MetagateError
from metagate.daemon.state.records import AccountState, Deal, Decision, MarketState, Order, Position

JOURNAL_FORMAT = 1
Row = TypeVar("Row", Decision, Order, Position, Deal)
Entry = Decision | Order | Position | Deal | MarketState | AccountState

# Each table has its record's fields as columns. Changing a field takes a new JOURNAL_FORMAT.
_TABLES: dict[type, tuple[str, str]] = {
    Decision: ("decisions", "market, bar_time"),
    Order: ("orders", "id"),
    Position: ("positions", "id"),
    Deal: ("deals", "ticket"),
}
_COLUMNS = {kind: [field.name for field in fields(kind)] for kind in _TABLES}
_WRITES = {
    kind: (f"REPLACE INTO {_TABLES[kind][0]} VALUES ({','.join('?' * len(c))})", attrgetter(*c))
    for kind, c in _COLUMNS.items()
}
_SCHEMA = [
    *(
        f"CREATE TABLE {table} ({json.dumps(_COLUMNS[kind])[1:-1]}, PRIMARY KEY ({key})) "
        "WITHOUT ROWID"
        for kind, (table, key) in _TABLES.items()
    ),
    "CREATE TABLE states (name PRIMARY KEY, json) WITHOUT ROWID",
    "CREATE INDEX orders_by_ticket ON orders (ticket)",
    "CREATE INDEX deals_by_position ON deals (position)",
    f"PRAGMA user_version = {JOURNAL_FORMAT}",
]


class Journal:
    def __init__(self, path: Path | None = None, *, read_only: bool = False) -> None:
        """With no path, it lives in memory."""
        self._queued: dict[int, Entry] = {}
        self._markets: dict[str, MarketState] = {}
        self._durable = True
        self.fault = ""  # why the last write failed
        try:
            self._db = _open(path, read_only)
            self._states = dict(self._db.execute("SELECT name, json FROM states"))
        except sqlite3.Error as error:
            raise MetagateError(
                f"Cannot open the journal {path}: {error}. Free disk space, or restore the file."
            ) from None
        self.account = AccountState(**json.loads(self._states.get("", "{}")))

    @classmethod
    @contextmanager
    def reading(cls, path: Path) -> Iterator[Self]:
        """For other processes than the daemon. A journal not yet written reads as empty."""
        with closing(cls(path, read_only=True) if path.exists() else cls()) as journal:
            yield journal

    def close(self) -> None:
        self.flush()
        self._db.close()

    def market(self, name: str) -> MarketState:
        if name not in self._markets:
            stored = json.loads(self._states.get(name, "{}"))
            self._markets[name] = MarketState(**stored | {"name": name})
        return self._markets[name]

    def put(self, *entries: Entry) -> None:
        """Queue new or changed records. One flush writes all of them or none."""
        for entry in entries:
            self._queued[id(entry)] = entry

    def flush(self, *, durable: bool = False) -> bool:
        """Any flush outlasts a crash; a `durable` one, a power cut too. False if it failed."""
        if not self._queued:
            return True
        try:
            if durable != self._durable:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            self._db.execute("BEGIN IMMEDIATE")
            for entry in self._queued.values():
                if isinstance(entry, MarketState | AccountState):
                    state = (entry.name, to_json(entry).decode())
                    self._db.execute("REPLACE INTO states VALUES (?, ?)", state)
                else:
                    statement, values = _WRITES[type(entry)]
                    self._db.execute(statement, values(entry))
            self._db.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            with suppress(sqlite3.DatabaseError):
                self._db.rollback()
            self.fault = str(error)
            return False
        self._queued.clear()
        self.fault = ""
        return True

    def decisions(self, market: str, limit: int) -> list[Decision]:
        """Newest first."""
        return self.select(Decision, "market = ? ORDER BY bar_time DESC LIMIT ?", market, limit)

    def reigns(self, market: str) -> list[tuple[str, int, int]]:
        """Each unbroken run of one bundle's decisions, with its first and last fill time."""
        query = "SELECT bundle, fill_time FROM decisions WHERE market = ? ORDER BY bar_time"
        runs = groupby(self._db.execute(query, (market,)), itemgetter(0))
        return [(name, times[0], times[-1]) for name, run in runs if (times := [t for _, t in run])]

    def unsettled_orders(self) -> list[Order]:
        return self.select(Order, "state IN ('sent', 'lapsed')")

    def latest_orders(self, limit: int) -> list[Order]:
        return self.select(Order, "1 ORDER BY id DESC LIMIT ?", limit)

    def open_positions(self) -> list[Position]:
        return self.select(Position, "state = 'open'")

    def busy_markets(self) -> set[str]:
        """Those with a position open or an order awaited."""
        awaited = self.select(Order, "state = 'sent'")
        return {p.market for p in self.open_positions()} | {order.market for order in awaited}

    def trades(self) -> list[Position]:
        """Closed positions, oldest first."""
        return self.select(Position, "state = 'closed' ORDER BY exit_time, id")

    def deals_of(self, position: int) -> list[Deal]:
        return self.select(Deal, "position = ?", position)

    def banked_profit(self) -> float:
        query = "SELECT total(profit) FROM positions WHERE state != 'open'"
        return float(self._db.execute(query).fetchone()[0])

    def has(self, kind: type[Order | Position], field: str, value: int) -> bool:
        """Is there such a record, written or queued?"""
        queued = (entry for entry in self._queued.values() if isinstance(entry, kind))
        if any(getattr(entry, field) == value for entry in queued):
            return True
        query = f"SELECT 1 FROM {_TABLES[kind][0]} WHERE {field} = ?"
        return self._db.execute(query, (value,)).fetchone() is not None

    def select(self, kind: type[Row], where: str = "1", *values: Any) -> list[Row]:
        rows = self._db.execute(f"SELECT * FROM {_TABLES[kind][0]} WHERE {where}", values)
        return [kind(*row) for row in rows]


def _open(path: Path | None, read_only: bool) -> sqlite3.Connection:
    if path and not read_only:
        path.parent.mkdir(parents=True, exist_ok=True)
    # The writer waits only briefly for a lock: a stuck journal must not hold up an exit.
    db = sqlite3.connect(path or ":memory:", timeout=5 if read_only else 0.5, isolation_level=None)
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > JOURNAL_FORMAT:
        db.close()
        raise InputError(f"The journal {path} is from a newer metagate. Upgrade this one.")
    if not read_only:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    if version == 0:
        if read_only:  # the daemon is creating it just now
            db.close()
            return _open(None, False)
        db.executescript(";".join(["BEGIN", *_SCHEMA, "COMMIT"]))
    return db
