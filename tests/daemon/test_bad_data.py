"""The terminal's quotes, bars and valuations are checked as they enter."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import DAY, HOUR, MINUTE, to_seconds
from metagate.simulator.terminal import SimulatedSymbol
from tests.bundles import RULE
from tests.daemon.rig import START, hourly_bars
from tests.daemon.test_risk import still_bars

NOW = to_seconds(START)
PRICES = ("open", "high", "low", "close")
NO_STOP = RULE._replace(stop_multiple=0.0)


def symbol(rig):
    return rig.mt5.instruments["EURUSD"]


def scaled_from(time, factor):
    bars = hourly_bars()
    factors = np.where(bars.time >= time, factor, 1)
    return replace(bars, **{c: (getattr(bars, c) * factors).round(5) for c in PRICES})


def spike(rig, factor):
    symbol(rig).spike_points = round(rig.strategy.feed.quote.bid * (factor - 1) * 1e5)


def stop_distance(rig):
    (position,) = rig.positions
    return abs(position.open_points - position.sl_points)


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("with_its_bar", [False, True])
@pytest.mark.parametrize("days", [30, 2, -30])
def test_a_tick_from_another_day_is_ignored_with_an_alert(rig, days, with_its_bar, restarted):
    bad = symbol(rig).bad_data
    bad.tick_ahead_seconds = days * DAY
    bad.forming_bar_ahead_seconds = days * DAY * with_its_bar
    (rig.start() if restarted else rig).run(20)
    assert "stamped far from the time" in rig.why()
    bad.tick_ahead_seconds = bad.forming_bar_ahead_seconds = 0

    assert rig.run(2).journal.account.day == NOW // DAY
    assert len(rig.heard("bad_quote")) == 1
    assert rig.next_bar(BUY).exposure == [0.1]


def test_a_tick_some_hours_ahead_does_not_close_for_the_weekend(make_rig):
    rig = make_rig({"risk": {"flat_weekend_from": "fri 20:00"}}, start=datetime(2024, 1, 12, 10))
    rig.start().next_bar(BUY).run(3)
    symbol(rig).bad_data.tick_ahead_seconds = 10 * HOUR

    assert rig.run(30).exposure == [0.1]


@pytest.mark.parametrize("seconds", [30 * DAY, 5 * HOUR, -30 * DAY])
def test_a_forming_bar_from_another_time_does_not_end_decisions(rig, seconds):
    symbol(rig).bad_data.forming_bar_ahead_seconds = seconds
    rig.run(15)
    symbol(rig).bad_data.forming_bar_ahead_seconds = 0

    assert len(rig.heard("bad_bar")) == 1
    assert rig.next_bar(BUY).exposure == [0.1]


@pytest.mark.parametrize(
    "values",
    [{"low": 0.0}, {"high": 11.0}, {"low": 0.11}, {"close": np.nan}, dict.fromkeys(PRICES, 11.0)],
)
@pytest.mark.parametrize("hours_before", [0, 7])
def test_an_absurd_bar_does_not_move_the_stop(make_rig, tmp_path, values, hours_before):
    usual = stop_distance(make_rig({"state_dir": tmp_path}).start().next_bar().next_bar(BUY))
    rig = make_rig().start()
    symbol(rig).bad_data.bars[NOW - hours_before * HOUR] = values

    rig.next_bar(BUY if hours_before == 0 else FLAT).next_bar(BUY)

    assert stop_distance(rig) == pytest.approx(usual, rel=0.05)
    assert len(rig.heard("bad_bar")) == 1


@pytest.mark.parametrize(("factor", "seconds"), [(10, 1), (10, 200), (0.1, 1), (1.25, 1)])
def test_a_false_quote_makes_no_peak_and_no_halt(make_rig, factor, seconds):
    rig = make_rig().start(rule=NO_STOP).next_bar(BUY).run(3)
    spike(rig, factor)
    rig.run(seconds)
    symbol(rig).spike_points = 0

    assert rig.run(10).exposure == [0.1]
    assert not rig.heard("halted")
    assert rig.journal.account.peak_profit < 50


def test_a_false_first_quote_after_a_start_makes_no_peak(make_rig):
    rig = make_rig().start(rule=NO_STOP).next_bar(BUY)
    spike(rig, 10)
    rig.start()
    symbol(rig).spike_points = 0

    assert rig.run(10).exposure == [0.1]
    assert rig.heard("bad_valuation")


@pytest.mark.parametrize("fault", ["zero", "crossed", "tenfold"])
def test_no_entry_is_priced_by_a_false_quote(rig, fault):
    symbol(rig).bad_data.quote = fault
    assert rig.next_bar(BUY, seconds=20).exposure == []
    assert len(rig.heard("bad_quote")) == 1

    symbol(rig).bad_data.quote = None
    assert rig.run(3).exposure == [0.1]


@pytest.mark.parametrize("fault", ["zero", "crossed"])
def test_with_no_quote_the_limits_go_by_the_brokers_figures(make_rig, fault):
    bars = scaled_from(NOW + 2 * HOUR, 0.72)
    rig = make_rig(instruments=[SimulatedSymbol(bars)]).start(rule=NO_STOP).next_bar(BUY)
    symbol(rig).bad_data.quote = fault

    rig.start().next_bar(seconds=70)

    assert rig.heard("halted")
    assert rig.heard("bad_quote")


def test_a_real_gap_is_accepted_at_once(make_rig):
    rig = make_rig(instruments=[SimulatedSymbol(scaled_from(NOW + 2 * HOUR, 0.6))])
    rig.start(rule=NO_STOP).next_bar(BUY).next_bar()

    assert rig.exposure == []
    assert rig.heard("halted")
    assert not rig.heard("bad_quote") + rig.heard("bad_bar") + rig.heard("bad_valuation")


def test_a_crash_within_a_bar_is_accepted_once_it_has_lasted(make_rig):
    rig = make_rig().start(rule=NO_STOP).next_bar(BUY)
    spike(rig, 0.6)

    assert rig.run(65).exposure == []
    assert rig.heard("halted")


@pytest.mark.parametrize("adjusts_history", [True, False])
def test_a_split_does_not_move_the_stop(make_rig, tmp_path, adjusts_history):
    usual = stop_distance(make_rig({"state_dir": tmp_path}).start().next_bar().next_bar(BUY))
    rig = make_rig().start().skip_to(NOW + HOUR, seconds=1)
    rig.mt5.back_office.split_stock("EURUSD", 4, adjusts_history=adjusts_history)

    assert stop_distance(rig.run(2).next_bar(BUY)) == pytest.approx(usual / 4, rel=0.05)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_long_closure_is_no_false_time(make_rig, restarted):
    bars = hourly_bars()
    bars = bars[(bars.time <= NOW) | (bars.time >= NOW + 28 * DAY)]
    rig = make_rig(instruments=[SimulatedSymbol(bars)]).start().run(3)
    rig.signal = BUY
    rig.clock.sleep(28 * DAY)

    assert (rig.start() if restarted else rig).run(2).exposure == [0.1]
    assert not rig.heard("bad_quote") + rig.heard("bad_bar")


@pytest.mark.parametrize("days", [-9, 9])
def test_a_wrong_host_clock_does_not_stop_trading(rig, days):
    rig.clock.jump(days * DAY)

    assert rig.next_bar(BUY).start().next_bar(SELL).exposure == [-0.1]
    assert not rig.heard("bad_quote")


@pytest.mark.parametrize("hours", [1, 3, -1, -3])
def test_a_new_time_zone_is_accepted_within_seconds(rig, hours):
    rig.run(3).mt5.back_office.change_time_zone(hours)

    assert rig.run(10).strategy.feed.server_time == pytest.approx(rig.server_time, abs=2)
    for _ in range(4):
        rig.next_bar(BUY)
    assert rig.exposure == [0.1]


def test_no_old_bar_is_decided_while_a_new_time_zone_is_doubted(rig):
    decided = rig.run(3).strategy.decision
    rig.mt5.faults.terminal_down = True
    rig.run(3).skip_to(rig.server_time + 2 * HOUR).mt5.back_office.change_time_zone(5)
    rig.mt5.faults.terminal_down = False

    for _ in range(100):
        rig.run(1)
        assert rig.strategy.decision is decided or not rig.strategy.feed.quote_fault

    assert rig.strategy.decision.fill_time == rig.server_time // HOUR * HOUR


def test_an_absurd_bar_does_not_revive_the_signal_before_it(rig):
    absurd = int(rig.server_time // HOUR + 1) * HOUR
    symbol(rig).bad_data.bars[absurd] = {"low": 0.0}
    rig.signal = BUY

    assert rig.skip_to(absurd + HOUR, seconds=5).exposure == []
    assert rig.next_bar().exposure == [0.1]


def test_a_false_first_quote_is_found_out_once_there_are_bars(make_rig):
    rig = make_rig()
    symbol(rig).bad_data.quote = "tenfold"
    rig.mt5.faults.failing_calls["copy_rates_from_pos"] = 2

    assert rig.start().run(5).next_bar(BUY).exposure == []
    assert rig.heard("bad_quote")


@pytest.mark.parametrize("failures", [1, 2, 3])
def test_a_false_quote_is_not_believed_because_a_call_for_bars_fails(make_rig, failures):
    rig = make_rig()
    symbol(rig).bad_data.quote = "tenfold"
    rig.start().mt5.faults.failing_calls["copy_rates_from_pos"] = failures

    assert rig.run(5).next_bar(BUY).exposure == []
    assert not rig.strategy.feed.has_quote


@pytest.mark.parametrize(("quote", "failures"), [("tenfold", 5), (None, 10_000)])
def test_without_bars_a_missing_stop_is_set_only_from_a_quote_that_lasts(rig, quote, failures):
    (position,) = rig.next_bar(BUY).positions
    stop = position.sl_points
    rig.mt5.user.set_stops(position.identifier)
    symbol(rig).bad_data.quote = quote
    rig.mt5.faults.failing_calls["copy_rates_from_pos"] = failures
    sent = len(rig.mt5.sent)
    assert len(rig.start().run(10).mt5.sent) == sent

    symbol(rig).bad_data.quote = None
    rig.run(20 * MINUTE, step=10)
    assert position.sl_points == stop


def test_a_new_time_zone_is_accepted_straight_after_false_ticks(rig):
    symbol(rig).bad_data.tick_ahead_seconds = 30 * DAY
    rig.run(3).mt5.back_office.change_time_zone(1)
    symbol(rig).bad_data.tick_ahead_seconds = 0

    assert rig.run(10).strategy.feed.quote_fault == ""


@pytest.mark.parametrize("fault", ["bars behind", "short history", "bar ahead", "clock back"])
def test_a_market_that_stops_deciding_alerts_once(rig, fault):
    if fault == "bars behind":
        rig.mt5.faults.bars_behind = 3
    elif fault == "short history":
        rig.mt5.faults.history_bars = 5
    elif fault == "bar ahead":
        symbol(rig).bad_data.forming_bar_ahead_seconds = 30 * DAY
    else:
        rig.mt5.back_office.change_time_zone(-5)

    rig.next_bar().run(5 * MINUTE, step=5)

    assert len(rig.heard("not_deciding")) == 1


def test_a_stall_that_follows_one_late_decision_alerts_again(rig):
    symbol(rig).bad_data.tick_ahead_seconds = -30 * DAY
    rig.mt5.back_office.remove_bars("EURUSD", NOW + 2 * HOUR, NOW + 5 * HOUR)
    rig.mt5.faults.history_bars = 5
    before = rig.run(2 * HOUR + 5 * MINUTE, step=20).strategy.decision
    rig.mt5.faults.history_bars = None

    assert rig.run(5 * MINUTE, step=20).strategy.decision is not before
    assert len(rig.heard("not_deciding")) == 2


def test_missing_quotes_alert_in_usual_hours_and_not_at_the_weekend(make_rig):
    rig = make_rig(start=datetime(2024, 1, 12, 23)).start().run(3 * DAY, step=20 * MINUTE)
    assert not rig.heard("not_deciding")

    rig.mt5.back_office.remove_bars("EURUSD", rig.server_time, rig.server_time + DAY)
    rig.run(5 * HOUR, step=20 * MINUTE)
    assert len(rig.heard("not_deciding")) == 1


@pytest.mark.parametrize("close", [0.0, 11.0])
def test_an_absurd_bar_at_an_unseen_midnight_makes_no_daily_loss(make_rig, close):
    rig = make_rig(start=datetime(2024, 1, 9, 20)).start().next_bar(BUY)
    last_bar = to_seconds(datetime(2024, 1, 9, 23))
    symbol(rig).bad_data.bars[last_bar] = dict.fromkeys(PRICES, close)
    rig.clock.sleep(5 * HOUR)

    account = rig.start().journal.account

    assert abs(account.profit - account.day_profit) < 100
    assert rig.exposure == [0.1]


def test_the_rule_decides_exits_without_any_quote(rig):
    rig.next_bar(BUY)
    symbol(rig).bad_data.quote = "zero"

    assert rig.start().next_bar(FLAT).exposure == []


def test_a_market_that_cannot_make_its_first_decision_alerts(make_rig):
    rig = make_rig()
    symbol(rig).bad_data.bars[NOW - HOUR] = {"low": 0.0}

    assert len(rig.start().run(3 * MINUTE, step=10).heard("not_deciding")) == 1


@pytest.mark.parametrize("restarted", [False, True])
def test_a_bar_that_is_restamped_as_a_later_one_is_not_entered_again(rig, restarted):
    rig.next_bar(BUY).command("flatten").command("resume")
    rig.mt5.back_office.change_time_zone(1)

    assert (rig.start() if restarted else rig).run(20).exposure == []
    assert "another time" in rig.strategy.decision.outcome
    assert rig.next_bar().exposure == [0.1]


def test_a_later_bar_with_the_same_prices_is_entered(make_rig):
    rig = make_rig(instruments=[SimulatedSymbol(still_bars())]).start()

    assert rig.next_bar(BUY).next_bar(FLAT).next_bar(BUY).exposure == [0.1]


def test_a_waiting_entry_does_not_come_back_with_a_server_clock_that_was_set_back(rig):
    rig.command("pause").next_bar(BUY).mt5.server_clock.hours -= 1
    rig.run(30).command("resume")

    assert rig.run(HOUR + MINUTE, step=20).exposure == []


@pytest.mark.parametrize("bars_come", [False, True])
def test_while_quotes_are_ignored_a_missing_bar_alerts(rig, bars_come):
    symbol(rig).bad_data.tick_ahead_seconds = -30 * DAY
    if not bars_come:
        rig.mt5.back_office.remove_bars("EURUSD", NOW + HOUR, NOW + 5 * HOUR)

    assert bool(rig.run(HOUR + 5 * MINUTE, step=20).heard("not_deciding")) != bars_come
