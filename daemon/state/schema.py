"""The journal's tables, which follow from its records, and the upgrade of older journals.

To store something new, give a record a field with a default. Older journals gain the column, and
their rows take the default. A new kind of record needs only a line in `TABLES`.
"""

import sqlite3
from dataclasses import MISSING, Field, fields
from typing import Any, NamedTuple

from metagate.daemon.state.records import Deal, Decision, Order, Position

JOURNAL_FORMAT = 2
#: The fields that format 1 stored under another name.
FORMER_NAMES = {"atr": "volatility", "ordered_volume": "asked", "underperforming": "lagging"}


class Table(NamedTuple):
    name: str
    key: str


TABLES: dict[type, Table] = {
    Decision: Table("decisions", "market, bar_time"),
    Order: Table("orders", "id"),
    Position: Table("positions", "id"),
    Deal: Table("deals", "ticket"),
}
_INDEXES = {
    "orders_by_ticket": "orders (ticket)",
    "deals_by_position": "deals (position)",
    # With the last two columns, the totals of all trades are read from the index alone.
    "positions_by_market": "positions (market, state, exit_time, practice, profit)",
    "positions_by_state": "positions (state, exit_time, practice, profit)",
}


def columns(kind: type) -> str:
    return ", ".join(f'"{field.name}"' for field in fields(kind))


def stored_format(db: sqlite3.Connection) -> int:
    """0 for a journal that has no tables yet."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def upgrade(db: sqlite3.Connection) -> None:
    """Add whatever is missing in one transaction, so that a kill leaves all of it or none."""
    steps = ["CREATE TABLE IF NOT EXISTS states (name PRIMARY KEY, json) WITHOUT ROWID"]
    for kind, table in TABLES.items():
        steps += _table_steps(kind, table, _stored_columns(db, table))
    steps += [f"CREATE INDEX IF NOT EXISTS {name} ON {on}" for name, on in _INDEXES.items()]
    if stored_format(db) != JOURNAL_FORMAT:
        steps.append(f"PRAGMA user_version = {JOURNAL_FORMAT}")
    db.executescript(";".join(["BEGIN", *steps, "COMMIT"]))


def read_as_upgraded(db: sqlite3.Connection) -> None:
    """Let this connection see today's columns without changing the file.

    A reader must not upgrade, because a daemon of the previous release may still be writing.
    """
    for kind, table in TABLES.items():
        stored = _stored_columns(db, table)
        if not stored:
            db.execute(f"CREATE TEMP TABLE {table.name} ({columns(kind)})")
        elif not stored.issuperset(field.name for field in fields(kind)):
            values = ", ".join(_stored_value(field, stored) for field in fields(kind))
            db.execute(
                f"CREATE TEMP VIEW {table.name} ({columns(kind)}) "
                f"AS SELECT {values} FROM main.{table.name}"
            )


def _table_steps(kind: type, table: Table, stored: set[str]) -> list[str]:
    if not stored:
        layout = f"{columns(kind)}, PRIMARY KEY ({table.key})"
        return [f"CREATE TABLE {table.name} ({layout}) WITHOUT ROWID"]
    return [
        f'ALTER TABLE {table.name} RENAME COLUMN {FORMER_NAMES[field.name]} TO "{field.name}"'
        if FORMER_NAMES.get(field.name) in stored
        else f'ALTER TABLE {table.name} ADD COLUMN "{field.name}" DEFAULT {_default(field)}'
        for field in fields(kind)
        if field.name not in stored
    ]


def _stored_columns(db: sqlite3.Connection, table: Table) -> set[str]:
    return {row[1] for row in db.execute(f"PRAGMA main.table_info({table.name})")}


def _stored_value(field: Field[Any], stored: set[str]) -> str:
    for name in (field.name, FORMER_NAMES.get(field.name)):
        if name in stored:
            return f'"{name}"'
    return _default(field)


def _default(field: Field[Any]) -> str:
    """A field's default, as an SQL literal."""
    if field.default is MISSING:
        raise sqlite3.DatabaseError(f"it has no column {field.name}")
    return "NULL" if field.default is None else repr(field.default)
