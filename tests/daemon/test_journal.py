import sqlite3
from contextlib import closing

import pytest

from metagate.core.errors import InputError, MetagateError
from metagate.core.rule import BUY, SELL
from metagate.daemon.runtime import logs
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Deal


def test_an_unwritable_journal_stops_entries_loudly_but_not_exits(rig):
    rig.next_bar(BUY)
    rig.journal._db.execute("PRAGMA query_only = ON")

    assert rig.next_bar(SELL, seconds=10).exposure == []
    assert len(rig.heard("journal_failing")) == 1
    assert "journal" in rig.why()

    rig.journal._db.execute("PRAGMA query_only = OFF")
    assert rig.run(2).exposure == [-0.1]
    assert len(rig.start().journal.records(Deal)) == 3


def test_a_journal_from_a_newer_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal")) as db:
        db.execute("PRAGMA user_version = 99")

    with pytest.raises(InputError, match="newer"):
        Journal(tmp_path / "journal")


def test_a_damaged_journal_is_left_as_it_is(tmp_path):
    (tmp_path / "journal").write_bytes(b"not a database" * 99)

    with pytest.raises(MetagateError, match="restore"):
        Journal(tmp_path / "journal")
    assert (tmp_path / "journal").read_bytes() == b"not a database" * 99


def test_logs_rotate(tmp_path):
    logs.configure(tmp_path / "daemon.log")
    for _ in range(14):
        logs.log.info("filler", text="x" * 6_000_000)
    logs.configure()

    assert len(list(tmp_path.iterdir())) == 6
