"""Exits run whatever has happened to the disk, the journal, the quotes or the model."""

from contextlib import closing
from datetime import datetime

import numpy as np
import pytest

from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import DAY, HOUR, to_seconds
from metagate.daemon.risk.time_limit import age_in_bars
from metagate.daemon.state.journal import Journal
from metagate.simulator.terminal import SimulatedSymbol
from tests.bundles import RULE
from tests.daemon.mishaps import damage_table, full_disk, lose_journal
from tests.daemon.rig import hourly_bars

THREE_BARS = RULE._replace(max_age_bars=3)
TIGHT = {"account": {"max_daily_loss_percent": 1}}


def falling_bars():
    """They lose 5% between the rig's second and third bar."""
    bars = hourly_bars()
    later = bars.time >= to_seconds(datetime(2024, 1, 9, 12))
    for prices in (bars.open, bars.high, bars.low, bars.close):
        prices[later] = (prices[later] * 0.95).round(bars.digits)
    return [SimulatedSymbol(bars)]


def test_a_daemon_that_starts_on_a_full_disk_exits_and_catches_up_later(rig):
    rig.next_bar(BUY).worker.close()

    with full_disk():
        assert rig.start().next_bar(SELL).exposure == []
    assert len(rig.heard("journal_failing")) == 1

    assert rig.run(2).exposure == [-0.1]
    with Journal.reading(rig.worker.folder.journal) as stored:
        assert [trade.exit_reason for trade in stored.trades()] == ["opposite"]


def test_a_daemon_that_starts_on_a_full_disk_keeps_its_loss_limit(make_rig):
    rig = make_rig(TIGHT, falling_bars()).start(rule=RULE._replace(stop_multiple=0))
    rig.next_bar(BUY).worker.close()

    with full_disk():
        assert rig.start().exposure == [0.1]
        assert rig.next_bar(seconds=120).exposure == []
    assert rig.journal.account.daily_halt


@pytest.mark.parametrize("table", ["decisions", "orders", "deals", "states", "positions_by_market"])
def test_a_damaged_journal_stops_entries_but_not_exits_and_is_never_written(rig, table):
    rig.next_bar(BUY).worker.close()
    damage_table(rig.settings.state_dir, table)
    damaged = rig.worker.folder.journal.read_bytes()

    assert rig.start().next_bar(SELL).next_bar().exposure == []

    (message,) = rig.heard("journal_failing")
    assert "damaged" in message
    assert "damaged" in rig.why()
    rig.worker.close()
    assert rig.worker.folder.journal.read_bytes() == damaged


@pytest.mark.parametrize("quote", ["zero", "crossed"])
def test_flatten_closes_without_a_good_quote_after_a_restart(rig, quote):
    rig.next_bar(BUY).mt5.instruments["EURUSD"].bad_data.quote = quote

    assert rig.start().command("flatten").exposure == []


@pytest.mark.parametrize("quote", ["zero", "crossed"])
def test_the_loss_limit_goes_by_the_brokers_figures_without_a_good_quote(make_rig, quote):
    rig = make_rig(TIGHT, falling_bars()).start(rule=RULE._replace(stop_multiple=0))
    rig.next_bar(BUY).mt5.instruments["EURUSD"].bad_data.quote = quote

    assert rig.start().next_bar(seconds=120).exposure == []
    assert rig.journal.account.daily_halt


def test_a_refused_close_is_tried_again_while_the_quote_stays_bad(rig):
    rig.next_bar(BUY).mt5.instruments["EURUSD"].bad_data.quote = "zero"
    rig.mt5.faults.algo_trading_off = True
    rig.run(90).command("flatten").run(5)

    rig.mt5.faults.algo_trading_off = False

    assert rig.run(30).exposure == []


def test_the_time_limit_needs_no_model(make_rig):
    rig = make_rig().start(rule=THREE_BARS).next_bar(BUY)
    next(rig.store().folder.glob("*/manifest.json")).unlink()

    rig.start(bundles=False)

    assert rig.next_bar(seconds=40).next_bar(seconds=40).exposure == [0.1]
    assert len(rig.heard("exits_stopped")) == 1
    assert rig.next_bar(seconds=40).exposure == []
    assert rig.journal.trades()[-1].exit_reason == "time_limit"


def test_the_time_limit_needs_no_new_bars(make_rig):
    rig = make_rig().start(rule=THREE_BARS).next_bar(BUY)

    for behind, exposure in ((1, [0.1]), (2, [0.1]), (3, [])):
        rig.mt5.faults.bars_behind = behind
        assert rig.next_bar(seconds=40).exposure == exposure
    assert rig.heard("exits_stopped")


def test_missing_bars_count_only_at_the_times_when_the_market_trades():
    monday = to_seconds(datetime(2024, 1, 1))
    days = [0, 1, 2, 3, 4, 7, 8, 9, 10, 11]
    known = np.array([monday + day * DAY + hour * HOUR for day in days for hour in range(16, 23)])
    next_monday_17h = monday + 14 * DAY + 17 * HOUR

    assert age_in_bars(known, known[-3], next_monday_17h, HOUR) == 4
    assert age_in_bars(known[-1:], known[-1], next_monday_17h, HOUR) == 1 + 18


@pytest.fixture
def retired(make_rig):
    """EURUSD has left the config while long."""
    symbols = [SimulatedSymbol(hourly_bars()), SimulatedSymbol(hourly_bars("GBPUSD", seed=1))]
    rig = make_rig(instruments=symbols)
    rig.config["markets"][0]["risk"] = {"flat_weekend_from": "fri 20:00"}
    rig.start().next_bar({"EURUSD_H1": BUY, "GBPUSD_H1": FLAT})
    del rig.config["markets"][0]
    return rig.start()


def test_a_removed_market_exits_by_its_last_rule_and_never_enters(retired):
    assert retired.next_bar().exposure == [0.1]

    assert retired.next_bar({"EURUSD_H1": SELL, "GBPUSD_H1": FLAT}).next_bar().exposure == []
    assert "no longer in the config" in retired.why("EURUSD_H1")


def test_a_removed_market_keeps_its_own_flat_weekend(retired):
    assert retired.skip_to(datetime(2024, 1, 12, 19)).exposure == [0.1]
    assert retired.skip_to(datetime(2024, 1, 12, 20)).exposure == []


def test_a_pause_that_the_journal_cannot_store_holds_over_a_restart(rig):
    rig.journal._db.execute("PRAGMA query_only = ON")
    rig.command("pause")

    assert rig.start().next_bar(BUY).exposure == []
    assert rig.command("resume").start().next_bar().exposure == [0.1]


def test_a_pause_outlasts_the_journal(rig):
    rig.command("pause").worker.close()
    lose_journal(rig.settings.state_dir)

    assert rig.start().next_bar(BUY).exposure == []


@pytest.mark.parametrize("limit", ["daily_loss", "drawdown"])
def test_a_loss_halt_outlasts_the_journal_until_it_is_due_to_end(make_rig, limit):
    rig = make_rig({"account": {f"max_{limit}_percent": 1}}, falling_bars())
    rig.start(rule=RULE._replace(stop_multiple=0)).next_bar(BUY).next_bar(seconds=90).worker.close()
    lose_journal(rig.settings.state_dir)

    assert rig.start().next_bar(SELL).exposure == []
    assert rig.skip_to(datetime(2024, 1, 10, 9)).exposure == [-0.1] * (limit == "daily_loss")
    assert rig.command(f"clear-{limit}").start().next_bar().exposure == [-0.1]


def test_a_loss_halt_outlasts_the_journal_from_before_its_exit_is_sent(make_rig):
    rig = make_rig(TIGHT, falling_bars()).start(rule=RULE._replace(stop_multiple=0)).next_bar(BUY)
    marks_at_exit = []

    def look(call):
        if call == "order_send":
            marks_at_exit.extend(mark.name for mark in rig.worker.folder.marks.glob("*"))

    rig.mt5.faults.before_call = look

    assert rig.next_bar(seconds=90).exposure == []
    assert marks_at_exit == [f"daily_loss,{rig.journal.account.day}"]


def test_a_backup_from_yesterdays_halt_does_not_end_todays(make_rig):
    rig = make_rig(TIGHT, falling_bars())
    rig.start(rule=RULE._replace(stop_multiple=0)).next_bar(BUY).next_bar(seconds=90).worker.close()
    today = rig.journal.account.day
    lose_journal(rig.settings.state_dir)
    with closing(Journal(rig.worker.folder.journal)) as backup:
        backup.account.day, backup.account.daily_halt = today - 1, "Yesterday's halt."
        backup.put(backup.account)

    assert rig.start().next_bar(SELL).exposure == []
    assert rig.skip_to(datetime(2024, 1, 10, 9)).exposure == [-0.1]


def test_the_time_limit_needs_no_signal(make_rig):
    rig = make_rig().start(rule=THREE_BARS).next_bar(BUY)

    assert rig.next_bar((np.nan, np.nan)).next_bar().exposure == [0.1]
    assert rig.next_bar().exposure == []


def test_garbled_text_in_a_whole_page_counts_as_damage(rig):
    rig.next_bar(BUY).worker.close()
    path = rig.worker.folder.journal
    path.write_bytes(path.read_bytes().replace(b"filled", b"fill\xffd"))

    assert rig.start().next_bar(SELL).exposure == []
    assert "damaged" in rig.why()


def test_a_lost_journal_does_not_end_the_pause_for_underperforming(rig):
    rig.strategy.state.underperforming = True
    rig.run(2).worker.close()
    rig.worker.folder.journal.unlink()

    assert rig.start().strategy.state.underperforming
    assert not rig.command("resume").start().strategy.state.underperforming
