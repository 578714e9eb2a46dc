from datetime import datetime, timedelta

import pytest

from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import HOUR
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol
from tests.bundles import RULE
from tests.daemon.rig import START, hourly_bars

NO_STOP = RULE._replace(stop_multiple=0.0)
REAL = {"allow_real_money": True}


def still_bars(symbol="EURUSD"):
    """Every bar opens and closes at 1.1, so only `move` changes a position's worth."""
    bars = hourly_bars(symbol)
    bars.open[:], bars.close[:], bars.high[:], bars.low[:] = 1.1, 1.1, 1.1005, 1.0995
    return bars


def move(rig, dollars):
    """Shifts the quote by what makes this much on a long of 0.1 lots."""
    rig.mt5.instruments["EURUSD"].spike_points = dollars * 10
    return rig.run(3)


def outcome(rig):
    return rig.strategy.decision.outcome


@pytest.fixture
def long(make_rig):
    """Holds 0.1 lots on an account of 10,000."""

    def start(config=None):
        return make_rig(config, [SimulatedSymbol(still_bars())]).start(rule=NO_STOP).next_bar(BUY)

    return start


def test_the_daily_loss_limit_flattens_and_halts_until_the_next_server_day(long):
    rig = long()
    assert move(rig, -490).exposure == [0.1]

    assert move(rig, -500).exposure == []
    assert rig.journal.trades()[0].exit_reason == "daily_loss"
    assert rig.start().next_bar().exposure == []
    assert "next server day" in rig.why()
    assert rig.skip_to(datetime(2024, 1, 10)).exposure == [0.1]


def test_the_drawdown_limit_counts_from_the_peak_and_waits_for_resume(long):
    rig = long({"account": {"max_daily_loss_percent": 100, "max_drawdown_percent": 10}})
    assert move(move(rig, 1_000), 0).exposure == [0.1]

    assert move(rig, -101).exposure == []
    assert rig.start().skip_to(datetime(2024, 1, 11, 9)).exposure == []
    assert len(rig.heard("halted")) == 1

    assert rig.command("clear-drawdown").next_bar(seconds=10).exposure == [0.1]
    assert move(rig, -900).exposure == [0.1]


def test_resume_from_a_pause_does_not_forgive_the_days_loss(long):
    rig = move(long(), -400).command("pause").command("resume")

    assert move(rig, -500).exposure == []


def test_a_withdrawal_is_no_loss_and_a_deposit_hides_none(long):
    rig = long()
    rig.mt5.user.deposit(-8_000)
    assert move(rig, -200).exposure == [0.1]

    rig.mt5.user.deposit(50_000)
    assert move(rig, -500).exposure == []


def test_other_peoples_losses_do_not_count(long):
    rig = long()
    rig.mt5.user.trade("EURUSD", BUY, 1.0)

    assert move(rig, -100).exposure == [0.1, 1.0]


def test_a_risk_exit_passes_every_guard_and_the_rollover_pause(make_rig):
    rule = NO_STOP._replace(pause_from=11 * HOUR + 60, pause_until=20 * HOUR)
    config = {"risk": {"max_orders_per_hour": 1}}
    rig = make_rig(config, [SimulatedSymbol(still_bars())]).start(rule=rule).next_bar(BUY).run(120)
    rig.mt5.instruments["EURUSD"].extra_spread_points = 500

    assert move(rig.command("pause"), -600).exposure == []


def test_pause_blocks_entries_but_not_exits(rig):
    rig.next_bar(BUY).command("pause")

    assert rig.next_bar(SELL).exposure == []
    assert "Paused" in rig.start().why()
    assert rig.command("resume").exposure == [-0.1]


def test_flatten_closes_and_pauses(rig):
    assert rig.next_bar(BUY).command("flatten").next_bar().exposure == []
    assert rig.journal.trades()[0].exit_reason == "flatten"


def test_a_wide_spread_is_waited_out_while_the_signal_is_fresh(rig):
    instrument = rig.mt5.instruments["EURUSD"]
    instrument.extra_spread_points = 500
    assert rig.next_bar(BUY).exposure == []
    assert "spread" in outcome(rig)

    instrument.extra_spread_points = 0
    assert rig.run(2).exposure == [0.1]


def test_a_signal_found_late_is_not_entered_but_an_exit_runs(rig):
    rig.next_bar(BUY).clock.sleep(HOUR + 16 * 60)
    rig.signal = SELL

    assert rig.start().exposure == []
    assert "too old" in outcome(rig)


def test_an_entry_that_is_held_back_does_not_read_the_symbol_until_it_may_go(rig):
    calls = []
    rig.command("pause").next_bar(BUY).mt5.faults.before_call = calls.append

    rig.run(20)

    assert calls.count("symbol_info") <= 1  # for the bar archive
    assert rig.command("resume").exposure == [0.1]


def test_a_quote_that_has_stopped_blocks_the_entry(rig):
    rig.command("pause").next_bar(BUY)
    rig.mt5.set_quotes_flowing(False)

    assert rig.run(70).command("resume").exposure == []
    assert "No fresh quote" in rig.why()


def test_a_start_at_the_weekend_sends_nothing(make_rig):
    rig = make_rig({"risk": {"max_signal_age_seconds": 9_999}}, start=datetime(2024, 1, 13, 12))
    rig.signal = BUY

    assert rig.start().run(30).mt5.sent == []


def test_an_ageing_bundle_warns_and_an_expired_one_does_not_enter(make_rig):
    rig = make_rig().start(last_bar=START - timedelta(days=44, hours=23))
    assert "expires within" in rig.heard("bundle_ageing")[0]
    assert rig.next_bar(BUY).exposure == [0.1]

    assert rig.next_bar().next_bar(SELL).exposure == []
    assert "expired" in rig.why()


def test_open_positions_are_capped_over_all_markets(make_rig):
    instruments = [SimulatedSymbol(hourly_bars(symbol)) for symbol in ("A", "B", "C")]
    rig = make_rig({"account": {"max_open_positions": 2}}, instruments).start()

    assert rig.next_bar(BUY).exposure == [0.1, 0.1]


def test_the_cap_on_orders_in_an_hour_outlasts_a_restart(make_rig):
    rig = make_rig({"risk": {"max_orders_per_hour": 1}}).start().next_bar(BUY)

    assert rig.next_bar(SELL).start().exposure == []
    assert "max_orders_per_hour" in outcome(rig)


def test_a_flat_weekend_closes_on_friday_and_enters_on_monday(make_rig):
    rig = make_rig({"risk": {"flat_weekend_from": "Fri 21:00"}}).start()
    rig.signal = BUY

    assert rig.skip_to(datetime(2024, 1, 12, 20)).run(3_500, step=100).exposure == [0.1]
    assert rig.next_bar().next_bar().exposure == []
    assert rig.journal.trades()[0].exit_reason == "weekend"
    assert rig.skip_to(datetime(2024, 1, 15)).exposure == [0.1]


def test_a_stopped_side_waits_for_its_signal_to_lapse(make_rig):
    rig = make_rig(instruments=[SimulatedSymbol(still_bars())]).start().next_bar(BUY)
    rig.mt5.user.close(rig.positions[0].identifier)

    assert rig.next_bar().start().next_bar().exposure == []
    assert rig.next_bar(FLAT).next_bar(BUY).exposure == [0.1]


@pytest.mark.parametrize(
    ("current", "newest", "enters"),
    [
        ("proven", "proven", True),
        ("unproven", "proven", False),
        ("proven", "unproven", False),
        ("proven", "losing", False),
    ],
)
def test_real_money_needs_the_bundles_verdict_and_the_newest(make_rig, current, newest, enters):
    rig = make_rig(REAL, account=SimulatedAccount(demo=False))
    older = rig.write_bundle(outcome=current, last_bar=START - timedelta(days=7))
    rig.write_bundle(outcome=newest)
    rig.store().pin(older)

    assert bool(rig.start().next_bar(BUY).exposure) == enters


def test_training_on_older_bars_does_not_undo_a_bad_verdict(make_rig):
    rig = make_rig(REAL, account=SimulatedAccount(demo=False)).start(outcome="proven").next_bar(BUY)
    rig.write_bundle(outcome="losing")
    rig.write_bundle(outcome="proven", last_bar=START - timedelta(days=7))

    assert rig.run(2).next_bar(SELL).exposure == []
    assert "newest verdict is losing" in rig.why()


def test_a_late_entry_waits_while_its_signal_would_not_pay_the_spread(make_rig):
    symbol = SimulatedSymbol(still_bars())
    rig = make_rig(None, [symbol]).start(rule=RULE._replace(cost_weight=10))
    rig.command("pause").next_bar((0.9, 0.75))  # enough for a spread of 20 points
    symbol.extra_spread_points = 15

    assert rig.command("resume").exposure == []
    assert "not expected to pay" in outcome(rig)
    symbol.extra_spread_points = 0
    assert rig.run(2).exposure == [0.1]
