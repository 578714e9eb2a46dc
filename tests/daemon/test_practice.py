"""Practice trades on a demo account whose bundle abstains or rarely enters."""

from datetime import datetime

import numpy as np
import pytest

from metagate.core.costs import Costs
from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import DAY, to_datetime
from metagate.daemon.broker.charges import read_charges
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.monitor.status import read_status
from metagate.simulator.markets import generate
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol
from tests.bundles import RULE
from tests.daemon.rig import START, hourly_bars

STRONG_BUY, STRONG_SELL, WEAK = (0.9, 0.45), (0.1, 0.45), (0.9, 0.35)  # the rule enters from 0.5
BUNDLE = {"practice_gate": 0.4}


@pytest.fixture
def rig(make_rig):
    return make_rig(instruments=[SimulatedSymbol(hourly_bars(), Costs(commission=7e-5))]).start(
        **BUNDLE
    )


def test_a_strong_signal_is_traded_for_one_bar_at_the_smallest_volume(rig):
    assert rig.next_bar(WEAK).exposure == []
    assert rig.next_bar(STRONG_SELL).exposure == [-0.01]
    assert rig.positions[0].sl_points > rig.positions[0].open_points
    assert rig.start().next_bar().exposure == []

    (trade,) = rig.journal.trades()
    assert (trade.practice, trade.exit_reason) == (True, "practice")
    assert {sent.request.comment for sent in rig.mt5.sent} == {"metagate practice"}
    assert [message.startswith("Practice") for message in rig.heard("fill")] == [True, True]


def test_it_teaches_the_commission_and_is_no_part_of_our_profit(rig):
    rig.next_bar(STRONG_BUY).next_bar()
    broker = MT5Broker(rig.mt5.for_another_process(), rig.settings.terminal)
    broker.connect()

    assert read_charges(broker, broker.subscribe("EURUSD")).costs.commission_points == 7
    assert rig.journal.trades()[0].profit != 0
    assert rig.journal.account.profit == rig.start().journal.account.profit == 0


def test_they_are_days_apart_even_across_restarts(rig):
    rig.signal = STRONG_BUY
    for bar in range(24 * 7):
        (rig if bar % 20 else rig.start()).next_bar(seconds=1)

    days = [to_datetime(trade.entry_time).day for trade in rig.journal.trades()]
    assert days == [9, 12, 17]


@pytest.mark.parametrize("side", [BUY, SELL])
def test_a_real_entry_follows_at_once_whatever_the_caps(make_rig, side):
    rig = make_rig({"risk": {"max_orders_per_hour": 1}}).start(**BUNDLE).next_bar(STRONG_BUY)

    assert rig.next_bar(side).exposure == [side * 0.1]
    assert (rig.strategy.decision.held, rig.strategy.decision.reason) == (FLAT, "signal")


def test_it_takes_no_place_from_another_markets_entry(make_rig):
    symbols = [SimulatedSymbol(hourly_bars()), SimulatedSymbol(hourly_bars("GBPUSD"))]
    rig = make_rig({"account": {"max_open_positions": 1}}, symbols).start(**BUNDLE)

    assert rig.next_bar({"EURUSD_H1": STRONG_BUY, "GBPUSD_H1": BUY}).exposure == [0.01, 0.1]


def test_closing_it_by_hand_bars_no_side(rig):
    rig.mt5.user.close(rig.next_bar(STRONG_BUY).positions[0].identifier)

    assert rig.run(2).next_bar(BUY).exposure == [0.1]


@pytest.mark.parametrize(
    ("config", "demo"),
    [
        ({}, False),
        ({"treat_as_real": True}, True),
        ({"practice_trades": False}, True),
        ({"funded": {"max_loss_percent": 10}}, True),
    ],
)
def test_none_is_made_with_real_money_or_when_switched_off(make_rig, config, demo):
    rig = make_rig({"allow_real_money": True} | config, account=SimulatedAccount(demo=demo))

    assert rig.start(outcome="proven", **BUNDLE).next_bar(STRONG_BUY).exposure == []
    assert rig.next_bar(BUY).exposure == [0.1]


@pytest.mark.parametrize(
    "change", [{"allow_real_money": True, "treat_as_real": True}, {"practice_trades": False}]
)
def test_one_that_was_waiting_is_dropped_once_they_are_not_allowed(make_rig, change):
    rig = make_rig().start(outcome="proven", **BUNDLE).command("pause").next_bar(STRONG_BUY)
    rig.config |= change

    assert rig.start().command("resume").exposure == []


@pytest.mark.parametrize("timeframe", ["H1", "H4", "D1"])
@pytest.mark.parametrize("gate", [0.4, None])
def test_ever_weaker_signals_bring_an_order_within_ten_trading_days(make_rig, timeframe, gate):
    bars = generate(3_000, timeframe=timeframe, end=datetime(2024, 2, 1))
    rig = make_rig(instruments=[SimulatedSymbol(bars)])
    rig.start(rule=RULE._replace(enter_gate=1.0), practice_gate=gate)
    score = 0.3
    while not rig.positions:
        rig.next_bar((0.9, score := 0.99 * score), seconds=1)

    assert 4 <= np.busday_count(START.date(), np.datetime64(int(rig.server_time) // DAY, "D")) < 10


def test_the_verdict_alert_and_status_say_that_a_bundle_abstains(rig):
    rig.command("retrain").run(4).trainings[0].succeed(rule=RULE._replace(enter_gate=1.0))

    assert "abstains" in rig.run(2).heard("verdict")[0]
    assert read_status(rig.settings)["markets"][0]["abstains"]
