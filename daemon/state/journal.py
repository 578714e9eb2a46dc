"""The journal: the record of every decision, order and position, in SQLite.

Records live in memory and are written through `put` and `flush`. What a full disk keeps from
being written stays queued, so exits go on and nothing is forgotten once there is room.
"""

import json
import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from pydantic_core import to_json

from metagate.core.errors import MetagateError
from metagate.daemon.state import database
from metagate.daemon.state.database import DamagedJournalError, JournalError
from metagate.daemon.state.records import AccountState, Deal, Decision, MarketState, Order, Position
from metagate.daemon.state.schema import FORMER_NAMES, TABLES, columns

Stored = TypeVar("Stored", Decision, Order, Position, Deal)
State = TypeVar("State", MarketState, AccountState)
Entry = Decision | Order | Position | Deal | MarketState | AccountState

_READS = {kind: f"SELECT {columns(kind)} FROM {table.name}" for kind, table in TABLES.items()}
_WRITES = {
    kind: f"REPLACE INTO {table.name} ({columns(kind)}) "
    f"VALUES ({','.join('?' * len(fields(kind)))})"
    for kind, table in TABLES.items()
}
_VALUES = {kind: attrgetter(*(field.name for field in fields(kind))) for kind in TABLES}


class Deployment(NamedTuple):
    """An unbroken run of one bundle's decisions, with the first and last bar that they were for."""

    bundle: str
    first: int
    last: int


class TradeTotals(NamedTuple):
    """The totals of closed trades. Practice trades count only in the last two fields."""

    trades: int
    won: int
    profit: float
    practice_trades: int
    practice_profit: float


class Journal:
    def __init__(self, path: Path | None = None, db: sqlite3.Connection | None = None) -> None:
        """Opens `path` for writing, unless given its `db`. With neither, it lives in memory."""
        self._path = path
        self._queued: dict[int, Entry] = {}
        self._durable = True
        self._is_detached = False  # it works on a copy in memory until the file can be written
        self._has_new_trades = False  # since the last checkpoint
        self.fault = ""  # why the last write failed
        self.damage = ""  # what the user must do about a damaged file, which is never written
        self.before_writing_state: Callable[[], None] = lambda: None  # even if that write fails
        with database.explained(path):
            self._db = db or database.open_for_writing(path)
            self._read_states()

    @classmethod
    @contextmanager
    def reading(cls, path: Path) -> Iterator[Self]:
        """For other processes than the daemon. A journal not yet written reads as empty."""
        with database.explained(path):
            db = database.open_for_reading(path) if path.exists() else None
        with closing(cls(path, db) if db else cls()) as journal:
            try:
                yield journal
            except sqlite3.DatabaseError:
                with database.explained(path):
                    raise

    @classmethod
    def for_trading(cls, path: Path) -> Self:
        """A file that is damaged or cannot be written stops entries, but must not stop exits."""
        try:
            if path.exists():
                database.require_whole(path)
            return cls(path)
        except JournalError as error:
            damaged = isinstance(error, DamagedJournalError)
            with database.explained(path):
                journal = cls(path, database.copy_in_memory(path, damaged=damaged))
            journal.damage = str(error) if damaged else ""
            journal._is_detached = not damaged
            journal.flush()
            return journal

    @classmethod
    def salvaged(cls, path: Path) -> Self:
        """A copy in memory of whatever can be read, to close positions beside a running daemon."""
        with suppress(MetagateError):
            return cls(path, database.copy_in_memory(path, damaged=True))
        return cls()

    @classmethod
    def at_any_cost(cls, path: Path) -> Self:
        """For closing positions. If nothing of the file can be read, an empty journal stands in."""
        try:
            return cls.for_trading(path)
        except MetagateError as error:
            journal = cls()
            journal.damage = str(error)
            return journal

    @property
    def trouble(self) -> str:
        """Why nothing can be recorded, for the user; or nothing."""
        return self.damage or (self.fault and f"The journal cannot be written ({self.fault}).")

    def close(self) -> None:
        self.flush()
        self._db.close()

    def market(self, name: str) -> MarketState:
        if name not in self._markets:
            self._markets[name] = MarketState(name)
        return self._markets[name]

    def markets(self) -> list[MarketState]:
        """All that it knows of, whether or not they are still in the config."""
        return list(self._markets.values())

    def tie_to_account(self, identity: str) -> None:
        """From the next start, no other account is traded. An empty identity allows any."""
        self.account.identity = identity
        self.put(self.account)

    def put(self, *entries: Entry) -> None:
        """Queue new or changed records. One flush writes all of them or none."""
        for entry in entries:
            self._queued[id(entry)] = entry

    def flush(self, *, durable: bool = False) -> bool:
        """A flush survives a crash, and a `durable` one a power cut. Returns False if it fails."""
        if not (self._queued or self._is_detached or self.damage):
            return True
        if states := [
            e for e in self._queued.values() if isinstance(e, MarketState | AccountState)
        ]:
            self.before_writing_state()
        # The user is told of a halt, so it must hold whatever happens next.
        durable = durable or any(state.halt for state in states)
        try:
            if self._is_detached:
                file = database.open_for_writing(self._path)
                self._db.close()
                self._db, self._is_detached = file, False
            if durable != self._durable:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            self._db.execute("BEGIN IMMEDIATE")
            for entry in self._queued.values():
                self._write(entry)
            self._db.execute("COMMIT")
        except (sqlite3.DatabaseError, OSError) as error:
            with suppress(sqlite3.DatabaseError):
                self._db.rollback()
            self.fault = str(error)
            return False
        self._queued.clear()
        self.fault = "it is damaged" if self.damage else ""
        return not self.fault

    def checkpoint(self) -> None:
        """This syncs the disk, so call it when no order is waiting."""
        if self._has_new_trades:
            self._has_new_trades = False
            database.checkpoint(self._db)

    def decisions(
        self, market: str, limit: int | None, *, start: float = 0, until: float = math.inf
    ) -> list[Decision]:
        """Newest first, of the bars from `start` on and before `until`."""
        where = "market = ? AND bar_time >= ? AND bar_time < ?"
        order = "ORDER BY bar_time DESC LIMIT coalesce(?, -1)"
        return self._select(Decision, f"{where} {order}", market, start, until, limit)

    def prune_decisions(self, market: str, before: float, most: int) -> int:
        """Delete up to `most` of the oldest, and say how many. A failure leaves them for later."""
        oldest = "SELECT bar_time FROM decisions WHERE market = ?1 AND bar_time < ?2 LIMIT ?3"
        with suppress(sqlite3.DatabaseError):
            query = f"DELETE FROM decisions WHERE market = ?1 AND bar_time IN ({oldest})"
            return self._db.execute(query, (market, before, most)).rowcount
        return 0

    def deployments(self, market: str) -> list[Deployment]:
        """Oldest first. SQLite finds each change of bundle, so only the ends of a run are read."""
        rows = "SELECT bundle, fill_time, bar_time FROM decisions WHERE market = ?"
        next_change = f"{rows} AND bar_time > ? AND bundle != ? ORDER BY bar_time LIMIT 1"
        last_before = f"{rows} AND bar_time < ? ORDER BY bar_time DESC LIMIT 1"
        deployments = []
        change = self._db.execute(next_change, (market, -math.inf, "")).fetchone()
        while change:
            bundle, first, began = change
            change = self._db.execute(next_change, (market, began, bundle)).fetchone()
            ended = change[2] if change else math.inf
            last = self._db.execute(last_before, (market, ended)).fetchone()
            deployments.append(Deployment(bundle, first, last[1] if last else first))
        return deployments

    def unsettled_orders(self) -> list[Order]:
        return self._select(Order, "state IN ('sent', 'lapsed')")

    def latest_orders(self, limit: int) -> list[Order]:
        """Newest first."""
        return self._select(Order, "1 ORDER BY id DESC LIMIT ?", limit)

    def order_with_ticket(self, ticket: int) -> Order | None:
        """Written or still queued."""
        queued = [order for order in self._queued_of(Order) if order.ticket == ticket]
        return next(iter(queued or self._select(Order, "ticket = ?", ticket)), None)

    def highest_ticket(self) -> int:
        query = "SELECT max(ticket) FROM (SELECT ticket FROM orders UNION SELECT ticket FROM deals)"
        return self._db.execute(query).fetchone()[0] or 0

    def open_positions(self) -> list[Position]:
        """Written or still queued."""
        written = self._select(Position, "state = 'open'")
        latest = {position.id: position for position in (*written, *self._queued_of(Position))}
        return [position for position in latest.values() if position.state == "open"]

    def latest_positions(self, limit: int) -> list[Position]:
        """Newest first."""
        return self._select(Position, "1 ORDER BY id DESC LIMIT ?", limit)

    def position(self, position_id: int) -> Position | None:
        """Written or still queued."""
        queued = [position for position in self._queued_of(Position) if position.id == position_id]
        return next(iter(queued or self._select(Position, "id = ?", position_id)), None)

    def has_position(self, position_id: int) -> bool:
        return self.position(position_id) is not None

    def busy_markets(self) -> set[str]:
        """Those with a position open or an order in flight."""
        in_flight = self._select(Order, "state = 'sent'")
        return {p.market for p in self.open_positions()} | {order.market for order in in_flight}

    def trades(
        self,
        market: str | None = None,
        *,
        closed_after: float = 0,
        closed_before: float = math.inf,
        latest: int | None = None,
    ) -> list[Position]:
        """Closed positions, oldest first: all that fit, or only the `latest` so many."""
        where = "state = 'closed' AND exit_time > ?2 AND exit_time < ?3"
        where += " AND market = ?1" if market else ""
        order = "ORDER BY exit_time DESC, id DESC LIMIT coalesce(?4, -1)"
        values = market, closed_after, closed_before, latest
        return self._select(Position, f"{where} {order}", *values)[::-1]

    def trade_totals(self, market: str | None = None) -> TradeTotals:
        sums = "count(*), total(practice), total(profit > 0 AND NOT practice), total(profit), "
        sums += "total(profit * practice)"
        where = "state = 'closed' AND " + ("market = ?" if market else "? IS NULL")
        found = self._db.execute(f"SELECT {sums} FROM positions WHERE {where}", (market,))
        count, practice, won, profit, practice_profit = found.fetchone()
        return TradeTotals(
            count - int(practice),
            int(won),
            profit - practice_profit,
            int(practice),
            practice_profit,
        )

    def deals_of(self, position_id: int) -> list[Deal]:
        return self._select(Deal, "position = ?", position_id)

    def realised_profit(self) -> float:
        """Without practice trades."""
        query = "SELECT total(profit) FROM positions WHERE state != 'open' AND NOT practice"
        return float(self._db.execute(query).fetchone()[0])

    def records(self, kind: type[Stored]) -> list[Stored]:
        """All the stored records of one kind."""
        return self._select(kind, "1")

    def _select(self, kind: type[Stored], where: str, *values: Any) -> list[Stored]:
        try:
            return [kind(*row) for row in self._db.execute(f"{_READS[kind]} WHERE {where}", values)]
        except sqlite3.DatabaseError:
            with database.explained(self._path):
                raise

    def _queued_of(self, kind: type[Stored]) -> Iterator[Stored]:
        return (entry for entry in self._queued.values() if isinstance(entry, kind))

    def _read_states(self) -> None:
        try:
            stored = dict(self._db.execute("SELECT name, json FROM states"))
            self.account = _state(AccountState, "", stored.pop("", "{}"))
            self._markets = {name: _state(MarketState, name, text) for name, text in stored.items()}
        except (ValueError, TypeError):
            self._db.close()
            raise DamagedJournalError(self._path) from None

    def _write(self, entry: Entry) -> None:
        if isinstance(entry, MarketState | AccountState):
            state = to_json(entry).decode()
            self._db.execute("REPLACE INTO states VALUES (?, ?)", (entry.name, state))
        else:
            self._db.execute(_WRITES[type(entry)], _VALUES[type(entry)](entry))
            self._has_new_trades |= not isinstance(entry, Decision)


def _state(kind: type[State], name: str, text: str) -> State:
    stored = json.loads(text) | {"name": name}
    stored |= {new: stored[old] for new, old in FORMER_NAMES.items() if old in stored}
    return kind(
        **{field.name: stored[field.name] for field in fields(kind) if field.name in stored}
    )
