from datetime import datetime

import pytest
from structlog.testing import capture_logs

from metagate.core.errors import InputError
from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import HOUR, Timeframe, to_seconds
from metagate.daemon.state.records import Deal
from metagate.simulator.markets import generate
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol
from tests.bundles import RULE
from tests.daemon.rig import hourly_bars


def two_symbols():
    return [SimulatedSymbol(hourly_bars()), SimulatedSymbol(hourly_bars("GBPUSD", seed=1))]


def test_a_buy_signal_opens_one_position_with_a_stop_at_the_broker(rig):
    rig.next_bar(BUY).next_bar().run(30)

    (position,) = rig.positions
    assert rig.exposure == [0.1]
    assert 0 < position.sl_points < position.open_points
    assert len(rig.mt5.sent) == 1


def test_a_reversal_is_a_close_and_then_an_open(rig):
    rig.next_bar(BUY).next_bar(SELL)

    assert rig.exposure == [-0.1]
    assert [bool(sent.request.position) for sent in rig.mt5.sent] == [False, True, False]
    assert [trade.exit_reason for trade in rig.journal.trades()] == ["opposite"]
    assert len(rig.journal.records(Deal)) == 3


def test_each_closed_bar_gets_one_event_that_explains_it(rig):
    with capture_logs() as events:
        rig.next_bar(BUY, seconds=60)

    (event,) = [event for event in events if event["event"] == "decision"]
    assert event["bar"] == "2024-01-09T10:00:00"
    assert (event["p_buy"], event["p_gate"], event["target"]) == (0.9, 0.9, "buy")
    assert (event["reason"], event["outcome"]) == ("signal", "Entry: done.")
    assert event["server_utc_offset_seconds"] == 2 * HOUR


def test_a_restart_does_not_decide_a_bar_again(rig):
    rig.next_bar(BUY)
    rig.signal = SELL

    rig.start().run(10)

    assert rig.exposure == [0.1]
    assert len(rig.journal.decisions(rig.strategy.name, 9)) == 2


def test_downtime_leads_to_one_decision_on_the_newest_bar(rig):
    rig.clock.sleep(5 * HOUR + 60)
    rig.signal = BUY

    rig.start()

    newest, before = rig.journal.decisions(rig.strategy.name, 9)
    assert newest.bar_time - before.bar_time == 5 * HOUR
    assert rig.exposure == [0.1]


def test_stopping_leaves_positions_as_they_are(rig):
    rig.next_bar(BUY).worker.close()

    assert rig.exposure == [0.1]


def test_other_peoples_positions_are_left_alone(rig):
    rig.mt5.user.trade("EURUSD", SELL, 0.3)
    rig.mt5.user.trade("EURUSD", BUY, 0.2, magic=77)

    rig.next_bar(BUY).next_bar(FLAT).command("flatten")

    assert rig.exposure == [-0.3, 0.2]


def test_a_real_account_is_refused_unless_allowed(make_rig):
    with pytest.raises(InputError, match="allow_real_money"):
        make_rig(account=SimulatedAccount(demo=False)).start()
    with pytest.raises(InputError, match="allow_real_money"):
        make_rig({"treat_as_real": True}).start()


def test_a_state_folder_refuses_another_account_once_it_has_traded(rig):
    rig.next_bar(BUY).next_bar(FLAT)
    rig.mt5.switch_account(SimulatedAccount(login=2))

    with pytest.raises(InputError, match="another state_dir"):
        rig.start()


def test_with_a_position_open_a_start_on_another_account_alerts_and_waits(rig):
    home = rig.next_bar(BUY).mt5.broker.account
    rig.mt5.switch_account(SimulatedAccount(login=2))

    assert rig.start().next_bar(SELL).exposure == []
    assert "Switch back" in rig.heard("disconnected")[0]

    rig.mt5.switch_account(home)
    rig.mt5.faults.algo_trading_off = False
    assert rig.run(70).next_bar(SELL).exposure == [-0.1]


def test_a_position_still_exits_once_real_money_is_no_longer_allowed(make_rig):
    rig = make_rig({"allow_real_money": True}, account=SimulatedAccount(demo=False))
    assert rig.start(outcome="proven").next_bar(BUY).exposure == [0.1]
    rig.config["allow_real_money"] = False

    assert rig.start().next_bar(SELL).next_bar(BUY).exposure == []
    assert "allow_real_money" in rig.why()
    assert len(rig.heard("trading_disabled")) == 1


def test_a_switch_of_account_is_waited_out(rig):
    rig.next_bar(BUY)
    rig.mt5.switch_account(SimulatedAccount(login=2))
    rig.next_bar(SELL, seconds=10)
    assert "account 2" in rig.why()
    assert rig.exposure == []

    rig.mt5.switch_account(SimulatedAccount())
    rig.run(60)

    assert rig.exposure == [-0.1]


def test_a_market_without_a_model_or_symbol_does_not_hold_up_the_others(make_rig):
    rig = make_rig(instruments=two_symbols())
    rig.config["markets"].insert(0, {"symbol": "NOPE", "timeframe": "H1"})
    rig.write_bundle(rig.settings.markets[2])
    rig.signal = BUY

    rig.start(bundles=False)

    assert [position.instrument.name for position in rig.positions] == ["GBPUSD"]
    assert "no symbol" in rig.why("NOPE_H1")
    assert "no model" in rig.why("EURUSD_H1")


def test_a_model_that_raises_fails_only_its_own_market(make_rig):
    rig = make_rig(instruments=two_symbols()).start()

    rig.next_bar({"GBPUSD_H1": BUY})

    assert [position.instrument.name for position in rig.positions] == ["GBPUSD"]
    assert "KeyError" in rig.why("EURUSD_H1")
    assert len(rig.heard("market_failing")) == 1


def test_two_timeframes_of_a_symbol_trade_apart_on_a_hedging_account_only(make_rig):
    markets = [{"symbol": "EURUSD", "timeframe": each, "volume": 0.1} for each in ("H1", "H4")]
    rig = make_rig({"markets": markets}).start()
    rig.signal = {"EURUSD_H1": BUY, "EURUSD_H4": SELL}

    assert rig.next_bar().exposure == [0.1]
    assert rig.next_bar().exposure == [0.1, -0.1]
    fresh = {"markets": markets, "state_dir": rig.settings.state_dir / "another"}
    with pytest.raises(InputError, match="netting"):
        make_rig(fresh, account=SimulatedAccount(hedging=False)).start()


def test_a_restarted_worker_never_nets_one_market_against_another(make_rig):
    markets = [{"symbol": "EURUSD", "timeframe": each, "volume": 0.1} for each in ("H1", "H4")]
    rig = make_rig({"markets": markets}, account=SimulatedAccount(hedging=False)).start(
        first_start=False
    )
    rig.signal = {"EURUSD_H1": BUY, "EURUSD_H4": SELL}

    assert rig.next_bar().next_bar().exposure == [0.1]


def test_a_daily_order_waits_for_the_rollover_pause_to_end(make_rig):
    bars = generate(300, timeframe=Timeframe.D1, end=datetime(2024, 3, 1))
    rule = RULE._replace(pause_from=86_100, pause_until=HOUR)
    rig = make_rig(instruments=[SimulatedSymbol(bars)]).start(rule=rule)

    assert rig.next_bar(BUY).exposure == []
    assert rig.skip_to(datetime(2024, 1, 10, 1)).exposure == [0.1]


def test_a_daily_break_makes_no_signal_late(make_rig):
    bars = hourly_bars()
    bars = bars[bars.time % 86_400 // HOUR != 12]
    config = {"markets": [{"symbol": "EURUSD", "timeframe": "H4"}]}
    config |= {"risk": {"max_signal_age_seconds": 60}}
    rig = make_rig(config, [SimulatedSymbol(bars)]).start()
    rig.signal = BUY

    rig.skip_to(to_seconds(datetime(2024, 1, 9, 13)) - 5, seconds=10)

    assert rig.exposure == [0.01]


def test_a_market_that_leaves_the_config_keeps_its_position_managed(make_rig):
    rig = make_rig(instruments=two_symbols()).start().next_bar(BUY)
    del rig.config["markets"][0]

    rig.start().command("flatten", "EURUSD_H1")

    assert rig.heard("market_retired")
    assert [position.instrument.name for position in rig.positions] == ["GBPUSD"]
