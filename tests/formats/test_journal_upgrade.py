import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Decision, Position
from metagate.daemon.state.schema import JOURNAL_FORMAT, TABLES, stored_format


@pytest.fixture
def old_journal(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("1.zip")) as released:
        path = Path(released.extract("state/journal.sqlite", tmp_path))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("REPLACE INTO states VALUES ('A', ?)", (json.dumps({"lagging": True}),))
    return path


def contents(path):
    with Journal.reading(path) as journal:
        return [journal.records(kind) for kind in TABLES], journal.account, journal.market("A")


def format_of(path):
    with closing(sqlite3.connect(path)) as db:
        return stored_format(db)


def test_a_reader_sees_what_an_upgrade_will_hold_and_changes_nothing(old_journal):
    before = contents(old_journal)
    assert format_of(old_journal) == 1

    Journal(old_journal).close()

    assert format_of(old_journal) == JOURNAL_FORMAT
    assert contents(old_journal) == before


def test_renamed_fields_keep_their_values_and_new_ones_take_their_defaults(old_journal):
    with closing(Journal(old_journal)) as journal:
        decisions, positions = journal.records(Decision), journal.records(Position)
        assert journal.market("A").underperforming

    assert any(decision.atr > 0 for decision in decisions)
    assert all(position.ordered_volume == position.volume for position in positions)
    assert {(d.enter_level, d.practice) for d in decisions} == {(None, False)}
