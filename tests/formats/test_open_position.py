"""The state of a daemon of format 1 that was killed with a position open. Never change the zip.

It made the trades that `rig` repeats, with a time limit of three bars. Its journal is still all in
the write-ahead log.
"""

import multiprocessing
import os
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from metagate.core.rule import BUY, FLAT, SELL
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.schema import JOURNAL_FORMAT, TABLES, stored_format
from tests.daemon.rig import Rig

RELEASED = Path(__file__).parent / "open_position" / "1.zip"


@pytest.fixture
def rig(tmp_path):
    """The broker's books as that daemon left them, and its state folder."""
    rig = Rig(tmp_path / "rehearsal").start().next_bar(BUY).next_bar(FLAT).next_bar(BUY)
    rig.worker.close()
    shutil.unpack_archive(RELEASED, tmp_path)
    rig.config["state_dir"] = tmp_path / "state"
    return rig


def test_it_is_upgraded_and_goes_on_trading_its_position(rig):
    (held,), sent = rig.positions, len(rig.mt5.sent)

    rig.start(bundles=False).next_bar(BUY)
    assert (rig.positions, len(rig.mt5.sent), rig.heard("halted")) == ([held], sent, [])

    assert rig.next_bar(SELL).exposure == [-0.1]
    assert [trade.exit_reason for trade in rig.journal.trades()] == ["gate_shut", "opposite"]
    assert rig.journal.trades()[-1].id == held.identifier


def test_its_position_keeps_the_time_limit_of_a_bundle_that_no_longer_loads(rig):
    next(rig.store().folder.glob("*/main.onnx")).write_bytes(b"spoilt")
    rig.start(bundles=False)

    assert rig.next_bar(seconds=40).next_bar(seconds=40).exposure == [0.1]
    assert rig.next_bar(seconds=40).exposure == []


def upgrade_and_die(path, statement):
    """Ends the process, with no cleaning up, just before that SQL statement runs."""
    connect, statements = sqlite3.connect, count()

    def doomed(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(lambda _: next(statements) == statement and os._exit(9))
        return db

    sqlite3.connect = doomed
    Journal.for_trading(path)
    os._exit(0)


def contents(path):
    with Journal.reading(path) as journal:
        return [journal.records(kind) for kind in TABLES], journal.account, journal.markets()


@pytest.mark.skipif(os.name == "nt", reason="it forks once for each statement")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_step_of_the_upgrade_loses_nothing(tmp_path):
    shutil.unpack_archive(RELEASED, tmp_path)
    before, formats_left = contents(tmp_path / "state" / "journal.sqlite"), []
    assert all(before[0])

    for statement in count():
        shutil.unpack_archive(RELEASED, tmp_path / str(statement))
        path = tmp_path / str(statement) / "state" / "journal.sqlite"
        process = multiprocessing.get_context("fork").Process(
            target=upgrade_and_die, args=(path, statement)
        )
        process.start()
        process.join()
        with closing(sqlite3.connect(path)) as db:
            formats_left.append(stored_format(db))
        assert contents(path) == before
        Journal(path).close()
        assert contents(path) == before
        if process.exitcode != 9:
            break

    assert process.exitcode == 0
    assert formats_left.count(1) > 10
    assert formats_left.count(JOURNAL_FORMAT) > 1
