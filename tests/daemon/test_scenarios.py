"""Situations from public bug reports against trading bots, one test for each."""

from datetime import UTC, datetime
from itertools import pairwise

import pytest

from metagate.core import registry as store_module
from metagate.core.errors import InputError
from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import HOUR, to_seconds
from metagate.daemon.monitor.status import read_status
from metagate.daemon.runtime import logs
from metagate.daemon.state.records import Deal
from metagate.simulator.terminal import (
    Habits,
    Outcome,
    ServerClock,
    SimulatedAccount,
    SimulatedSymbol,
)
from tests.bundles import RULE, logistic_model
from tests.daemon.rig import hourly_bars


def symbol(**terms):
    return [SimulatedSymbol(hourly_bars(), **terms)]


def one_market(**settings):
    return {"markets": [{"symbol": "EURUSD", "timeframe": "H1", **settings}]}


def status(rig):
    """`status` holds the snapshot's time against the real clock, so ours is set to that."""
    rig.clock.jump(datetime.now(UTC).timestamp() - rig.clock.time())
    return read_status(rig.run(6).settings)


NO_SCHEDULE = {"schedule": {"cron": ""}}


def test_initialize_times_out_three_times(make_rig):
    rig, tries = make_rig(NO_SCHEDULE), []
    rig.signal = BUY
    rig.mt5.faults.initialize_errors.extend([-10005] * 3)
    rig.mt5.faults.before_call = lambda name: (
        name == "initialize" and tries.append(rig.clock.monotonic())
    )
    rig.clock.jump(datetime.now(UTC).timestamp() - rig.clock.time())
    rig.start()
    assert (read_status(rig.settings)["state"], rig.mt5.sent) == ("disconnected", [])
    rig.run(20)
    assert [later - earlier - 60 for earlier, later in pairwise(tries)] == [1, 2, 4]
    assert (read_status(rig.settings)["state"], rig.exposure) == ("running", [0.1])


def test_every_call_fails_while_a_position_is_open(rig):
    rig.next_bar(BUY)
    rig.mt5.faults.terminal_down = True
    rig.next_bar(BUY, seconds=5)
    assert (len(rig.journal.open_positions()), bool(rig.why())) == (1, True)
    rig.mt5.switch_account(SimulatedAccount(login=5))
    rig.mt5.faults.terminal_down = False
    assert "Switch back" in rig.run(70).why()
    rig.mt5.switch_account(SimulatedAccount())
    assert (rig.run(70).why(), rig.exposure, len(rig.mt5.sent)) == (None, [0.1], 1)
    assert rig.next_bar(SELL).exposure == [-0.1]


def test_initialize_does_not_find_the_terminal(make_rig):
    rig = make_rig()
    rig.mt5.faults.initialize_errors.extend([-10003] * 99)
    (message,) = [alert.message for alert in rig.start().run(200).alerts]
    assert "Install" in message
    assert "terminal.path" in message


def test_algo_trading_is_off(rig):
    rig.next_bar(BUY)
    rig.mt5.faults.algo_trading_off = True
    rig.next_bar(SELL, seconds=300)
    assert "Algo Trading" in rig.why()
    assert len(rig.heard("trading_disabled")) == 1
    assert len(rig.mt5.sent) < 15
    rig.mt5.faults.algo_trading_off = False
    assert rig.run(62).exposure == [-0.1]


@pytest.mark.parametrize(("mask", "filling"), [(1, 0), (2, 1)])
def test_market_execution_allows_one_filling_type(make_rig, mask, filling):
    rig = make_rig(instruments=symbol(filling_mode=mask)).start().next_bar(BUY).next_bar(SELL)
    assert [(s.request.type_filling, s.retcode) for s in rig.mt5.sent] == [(filling, 10009)] * 3


def test_a_close_is_refused(rig):
    rig.next_bar(BUY).mt5.faults.outcomes.extend([Outcome(10006)] * 3)
    assert rig.next_bar(FLAT).exposure == [0.1]
    assert rig.heard("exit_refused")
    assert rig.run(10).exposure == []


def test_the_price_has_passed_a_stop_worked_out_from_the_last_close(make_rig):
    instruments = symbol(trade_stops_level=20, trade_tick_size=5e-5)
    rig = make_rig(instruments=instruments).start(rule=RULE._replace(stop_multiple=0.01))
    instruments[0].spike_points = -503
    (position,) = rig.next_bar(BUY).positions
    assert [sent.retcode for sent in rig.mt5.sent] == [10009]
    assert position.sl_points % 5 == 0
    assert 20 <= rig.mt5.broker.closing_points(instruments[0], BUY) - position.sl_points <= 25


@pytest.mark.parametrize(("lots", "step", "exposure"), [(0.004, 0.01, []), (0.29, 0.1, [0.2])])
def test_sizing_falls_between_the_steps(make_rig, lots, step, exposure):
    bars = hourly_bars()
    bars.open[:], bars.close[:], bars.high[:], bars.low[:] = 1.1, 1.1, 1.1005, 1.0995
    instruments = [SimulatedSymbol(bars, volume_min=step, volume_step=step)]
    lost_on_one_lot = 12 * 100 + 10  # the stop's distance and the spread
    rig = make_rig(one_market(risk_percent=lots * lost_on_one_lot / 100), instruments)
    assert rig.start().next_bar(BUY).exposure == exposure
    assert ("below the broker's minimum" in rig.strategy.decision.outcome) == (not exposure)


@pytest.mark.parametrize(("fills", "exposure"), [(1.0, [0.1]), (0.0, [])])
def test_order_send_returns_none(rig, fills, exposure):
    rig.mt5.faults.outcomes.append(Outcome(None, fills))
    assert (rig.next_bar(BUY, seconds=90).exposure, len(rig.mt5.sent)) == (exposure, 1)
    assert rig.next_bar(BUY).exposure == [0.1]
    assert rig.next_bar(FLAT).exposure == []


@pytest.mark.parametrize("restart", [False, True])
def test_a_timeout_fills_five_seconds_later(rig, restart):
    rig.mt5.faults.outcomes.append(Outcome(10012, 1.0, after_seconds=5, listed=False))
    rig.next_bar(BUY)
    if restart:
        rig.start()
    assert (rig.run(90).exposure, len(rig.mt5.sent)) == ([0.1], 1)
    assert [p.id for p in rig.journal.open_positions()] == [rig.positions[0].identifier]


def test_a_lot_is_asked_and_part_is_filled(make_rig):
    rig = make_rig(one_market(volume=1.0), account=SimulatedAccount(balance=1e6)).start()
    rig.mt5.faults.outcomes.append(Outcome(10010, 0.4))
    assert rig.next_bar(BUY, seconds=90).next_bar(BUY).exposure == [0.4]
    assert [position.volume for position in rig.journal.open_positions()] == [0.4]
    assert rig.next_bar(FLAT).exposure == []
    assert [sent.request.volume for sent in rig.mt5.sent] == [1.0, 0.4]
    assert rig.journal.trades()[0].volume == 0.4


def test_the_reply_has_no_price(make_rig):
    rig = make_rig(habits=Habits(reply_has_price=False, reply_has_deal=False)).start()
    (trade,) = rig.next_bar(BUY).next_bar(FLAT).journal.trades()
    assert [trade.entry_price, trade.exit_price] == [d.price for d in rig.mt5.books.deals.records]


def test_a_hedging_account(rig):
    for side in (BUY, SELL, BUY, FLAT):
        rig.next_bar(side)
    entries, closes = rig.mt5.sent[::2], rig.mt5.sent[1::2]
    assert [close.request.position for close in closes] == [entry.order for entry in entries]
    assert (len(closes), rig.exposure) == (3, [])


def test_our_magic_becomes_zero_after_a_stop_is_changed(make_rig):
    rig = make_rig(habits=Habits(stop_change_keeps_magic=False)).start()
    (position,) = rig.next_bar(BUY).positions
    rig.mt5.user.set_stops(position.identifier)
    rig.run(2).start()
    assert (position.magic, bool(position.sl_points)) == (0, True)
    assert rig.next_bar(BUY).exposure == [0.1]
    assert rig.next_bar(FLAT).exposure == []


@pytest.mark.parametrize("hedging", [True, False])
def test_the_user_closes_just_before_we_do(make_rig, hedging):
    rig = make_rig(account=SimulatedAccount(hedging=hedging)).start()
    (position,) = rig.next_bar(BUY).positions
    rig.mt5.faults.positions_lag_seconds = rig.mt5.faults.history_lag_seconds = 5
    rig.mt5.faults.before_call = lambda name: (
        name == "order_send" and rig.mt5.user.close(position.identifier)
    )
    rig.next_bar(FLAT, seconds=120)
    assert [sent.retcode for sent in rig.mt5.sent] == [10009, 10036]
    assert [trade.exit_reason for trade in rig.journal.trades()] == ["hand"]
    assert (len(rig.journal.records(Deal)), rig.exposure, rig.why()) == (2, [], None)


def test_server_and_host_are_eight_hours_apart(make_rig):
    rig = make_rig(server_clock=ServerClock.fixed(3))
    rig.clock.jump(-5 * HOUR)
    assert (rig.start().alerts, rig.why()) == ([], None)
    rig.mt5.faults.outcomes.append(Outcome(None, 1.0))
    rig.mt5.faults.positions_lag_seconds = 30  # so that only the deal shows it
    assert len(rig.next_bar(BUY, seconds=1).journal.records(Deal)) == 1


@pytest.mark.parametrize("weekends", [True, False])
def test_the_servers_offset_changes_on_the_us_date(make_rig, weekends):
    rig = make_rig(
        NO_SCHEDULE, [SimulatedSymbol(hourly_bars(weekends=weekends))], datetime(2023, 11, 3, 20)
    ).start()
    assert rig.strategy.feed.utc_offset == 3 * HOUR
    sides = (BUY, SELL)
    for half_hour in range(2 * 24 * 3):
        rig.signal = sides[half_hour // 2 % 2]
        rig.run(2).clock.sleep(HOUR / 2 - 2)
    decided = sorted(
        decision.bar_time for decision in rig.journal.decisions(rig.strategy.name, 999)
    )
    times = rig.mt5.instruments["EURUSD"].bars.time
    assert decided == times[(times >= decided[0]) & (times <= decided[-1])].tolist()
    assert rig.strategy.feed.utc_offset == 2 * HOUR
    entries = [order.bar_time for order in rig.journal.latest_orders(999) if not order.position]
    assert len(entries) == len(set(entries)) > 15
    assert decided[-1] > to_seconds(datetime(2023, 11, 6, 12))


def test_the_broker_spells_the_symbol_otherwise(make_rig):
    instruments = [SimulatedSymbol(hourly_bars(name)) for name in ("BTCUSD!", "EURUSDm")]
    with pytest.raises(InputError, match=r"BTCUSD!.*EURUSDm"):
        make_rig(
            {"markets": [{"symbol": name, "timeframe": "H1"} for name in ("BTCUSD", "eurusd")]},
            instruments,
        ).start()


@pytest.mark.parametrize(("min_bars", "trains"), [(1_000, True), (2_000, False)])
def test_fewer_bars_come_than_were_asked_for(make_rig, min_bars, trains, tmp_path):
    rig = make_rig({"training": {"history_bars": 10_000, "min_bars": min_bars}})
    rig.mt5.faults.history_bars = 1_501
    logs.configure(log := tmp_path / "daemon.log", on_alert=rig.alerts.append)
    old = rig.start().strategy.bundle.manifest.id
    rig.command("retrain").run(10)
    assert '"asked": 10000, "got": 1500' in log.read_text(encoding="utf-8")
    assert (bool(rig.trainings), rig.strategy.bundle.manifest.id) == (trains, old)
    assert any("1,500 of 10,000" in text for text in rig.heard("training_failed")) != trains


def test_the_forming_bar_spikes_and_comes_back(make_rig):
    rig = make_rig()
    rig.signal = None
    rig.start(main=logistic_model((300, 100)), rule=RULE._replace(stop_multiple=0))
    instrument = rig.mt5.instruments["EURUSD"]
    for spike in (900, -900) * 5:
        instrument.spike_points = spike
        rig.next_bar(seconds=15)
        instrument.spike_points = 0
        rig.run(15)
    p_buy, _ = rig.strategy.bundle.signals(instrument.bars)
    decisions = rig.journal.decisions(rig.strategy.name, 99)
    closed = instrument.bars.time.searchsorted([decision.bar_time for decision in decisions])
    assert [decision.p_buy for decision in decisions] == pytest.approx(p_buy[closed], abs=1e-6)
    assert len(decisions) == 11


@pytest.mark.parametrize("writes", range(5))
def test_the_process_dies_while_writing_a_bundle(rig, monkeypatch, writes):
    old, write, done = rig.strategy.bundle.manifest.id, store_module.write_atomically, []

    def dying(path, content):
        if len(done) == writes:
            raise KeyboardInterrupt
        done.append(write(path, content))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(store_module, "write_atomically", dying)
        rig.write_bundle()
    assert (rig.start().strategy.bundle.manifest.id, rig.why()) == (old, None)
    new = rig.write_bundle()
    assert rig.run(2).strategy.bundle.manifest.id == new


def test_one_symbols_model_file_vanishes(make_rig):
    rig = make_rig(
        instruments=[SimulatedSymbol(hourly_bars(name)) for name in ("EURUSD", "GBPUSD")]
    )
    rig.start().next_bar(BUY)
    (rig.store().folder / rig.strategy.bundle.manifest.id / store_module.MAIN).unlink()
    rig.next_bar(SELL)
    assert [(p.instrument.name, p.side) for p in rig.positions] == [("GBPUSD", SELL)]
    assert [a.market for a in rig.alerts if a.event == "bundle_damaged"] == ["EURUSD_H1"]


def test_retraining_fails_three_times(make_rig):
    rig = make_rig(NO_SCHEDULE).start(last_bar=datetime(2024, 1, 1, 10))
    for _ in range(3):
        rig.command("retrain").run(5).trainings[-1].fail()
        rig.run(2)
    (market,) = status(rig)["markets"]
    assert (market["bundle_age_days"], market["training_failures"]) == (8, 3)
    assert market["last_training"] == rig.heard("training_failed")[-1]
    assert "3 times running" in market["last_training"]


def test_a_call_blocks_across_the_retraining_time(rig):
    rig.clock.advance_to(datetime(2024, 1, 13, 5, 59, 57, tzinfo=UTC).timestamp())
    rig.run(1).mt5.faults.blocking_calls["symbol_info_tick"] = 5
    rig.run(10).trainings[0].succeed()
    assert (len(rig.run(300).trainings), rig.mt5.faults.blocking_calls) == (1, {})
