"""Ways in which brokers and terminals differ, as their users report them."""

from datetime import datetime

import pytest

from metagate.core.costs import Costs
from metagate.core.timeframes import DAY, HOUR, MINUTE, to_datetime
from metagate.simulator.constants import PROCESS_NOT_CREATED
from metagate.simulator.terminal import Habits, RolloverSpread, SimulatedAccount, SimulatedSymbol
from tests.simulator.staging import CALM, WEDNESDAY_22H, deals, hourly, opened, send

CFD = 2
MIDNIGHT = WEDNESDAY_22H + 2 * HOUR


@pytest.mark.parametrize("mode", [2, 3, 4, 9])
def test_golds_swap_is_shown_as_money_a_lot_and_two_nights_cost_13_58(mode):
    costs = Costs(swap_long=-0.679, triple_swap_day=1)
    terms = {"trade_contract_size": 100, "trade_calc_mode": CFD, "swap_mode": mode}
    mt5 = opened([(4000,) * 4] * 30, costs=costs, **terms)
    send(mt5, volume=0.1)
    mt5.clock.sleep(27 * HOUR)
    assert (mt5.symbol_info("X").swap_long, mt5.positions_get()[0].swap) == (-67.9, -13.58)


@pytest.mark.parametrize(("mode", "shown"), [(1, -5), (2, -0.05), (3, -0.05), (5, -18), (9, -5)])
def test_a_pairs_swap_is_shown_in_the_unit_of_its_mode(mode, shown):
    mt5 = opened([CALM], costs=Costs(swap_long=-0.05), swap_mode=mode)
    assert mt5.symbol_info("X").swap_long == shown


def test_triple_day_7_charges_each_night_of_the_week_once():
    mt5, charged = opened([CALM] * 200, costs=Costs(swap_long=-0.01, triple_swap_day=7)), []
    send(mt5)
    for _ in range(7):
        mt5.clock.sleep(DAY)
        charged.append(mt5.positions_get()[0].swap)
    assert charged == [-1, -2, -3, -4, -5, -6, -7]


def test_a_wrong_tick_value_changes_no_calculated_profit():
    mt5 = opened([CALM])
    mt5.instruments["X"].bad_data.symbol_info["trade_tick_value"] = 0.1
    assert mt5.symbol_info("X").trade_tick_value == 0.1
    assert mt5.order_calc_profit(0, "X", 1.0, 100.0, 100.01) == 1


@pytest.mark.parametrize(("booked", "kind", "day"), [("daily", 8, 3), ("monthly", 9, 31)])
def test_commission_can_come_later_as_a_deal_of_its_own(booked, kind, day):
    mt5 = opened([CALM], habits=Habits(commission_booked=booked), commission_per_lot=7)
    for _ in range(2):
        send(mt5, type=1, position=send(mt5).order)
    mt5.clock.sleep(40 * DAY)
    *trades, charge = deals(mt5)
    assert [deal.commission for deal in trades] == [0] * 4
    assert (charge.type, charge.profit, charge.symbol) == (kind, -14, "")
    assert to_datetime(charge.time) == datetime(2024, 1, day, 23, 59, 59)
    assert mt5.account_info().balance == 10_000 - 20 - 14


def test_a_login_to_the_account_that_is_open_switches_algo_trading_off():
    mt5 = opened([CALM], SimulatedAccount(login=1), Habits(switch_turns_algo_off=True))
    assert (mt5.initialize(), send(mt5).retcode) == (True, 10009)
    assert (mt5.initialize(login=1), send(mt5).retcode) == (True, 10027)


@pytest.mark.parametrize(("needs", "waits", "attaches"), [(130, 130, True), (300, 160, False)])
def test_initialize_starts_a_closed_terminal_and_waits_100_s_and_its_timeout(
    needs, waits, attaches
):
    mt5, started = opened([CALM]), []
    mt5.start_child, faults = started.append, mt5.faults
    faults.terminal_closed, faults.start_seconds, faults.start_command = True, needs, ["terminal"]
    assert mt5.positions_get() is None
    assert (mt5.initialize(), mt5.clock.monotonic(), started) == (attaches, waits, [["terminal"]])


def test_only_its_text_tells_the_causes_of_10003_apart():
    mt5, errors = opened([CALM]), []
    mt5.faults.initialize_errors.extend([-10003, PROCESS_NOT_CREATED])
    mt5.faults.python_integration_off = True
    for cause in ("x64 not found", "Process create failed", "Pipe server didn't answer"):
        assert not mt5.initialize()
        code, text = mt5.last_error()
        errors.append((code, cause in text))
    assert errors == [(-10003, True)] * 3


def test_a_filled_order_can_be_answered_with_retcode_0():
    mt5 = opened([CALM], habits=Habits(done_retcode=0))
    reply = send(mt5)
    assert (reply.retcode, reply.comment, reply.order) == (0, "Done", mt5.positions_get()[0].ticket)


def test_an_empty_range_can_be_answered_with_a_bar_from_outside_it():
    mt5 = opened([CALM] * 3, habits=Habits(stray_bars=1))
    mt5.clock.sleep(HOUR)
    rates = mt5.copy_rates_range("X", mt5.TIMEFRAME_H1, WEDNESDAY_22H + 10, WEDNESDAY_22H + 20)
    assert rates["time"].tolist() == [WEDNESDAY_22H]


@pytest.mark.parametrize(("kept", "count"), [(None, HOUR + 1), (60, 60), (0, 0)])
def test_tick_history_is_as_deep_as_the_broker_keeps_it(kept, count):
    mt5 = opened([CALM] * 3, habits=Habits(tick_history_seconds=kept))
    mt5.clock.sleep(HOUR)
    assert len(mt5.copy_ticks_range("X", 0, 2**31, mt5.COPY_TICKS_ALL)) == count


def test_a_slow_call_blocks_every_time():
    mt5 = opened([CALM])
    mt5.faults.slow_calls["copy_ticks_from"] = 30
    assert [len(mt5.copy_ticks_from("X", 0, 5, -1)) for _ in range(2)] == [5, 5]
    assert mt5.clock.monotonic() == 60


def test_the_spread_widens_at_the_rollover_in_ticks_and_fills_but_not_in_bars():
    habits = Habits(seconds_between_ticks=5 * MINUTE)
    mt5 = opened([CALM] * 4, habits=habits, rollover_spread=RolloverSpread(90))
    mt5.clock.advance_to(MIDNIGHT)
    assert send(mt5).price == 101
    mt5.clock.sleep(15 * MINUTE)
    assert send(mt5).price == 100.1
    ticks = mt5.copy_ticks_from("X", MIDNIGHT - 10 * MINUTE, 99, mt5.COPY_TICKS_INFO)
    assert ticks["ask"].tolist() == [100.1, 101, 101, 101, 101, 100.1]
    assert set(mt5.copy_rates_from_pos("X", mt5.TIMEFRAME_H1, 0, 9)["spread"]) == {10}


def test_profit_and_margin_are_converted_at_the_rates_of_their_time():
    """A lot of EURJPY on an account in pounds, which no symbol joins with either currency."""

    def pair(name, *prices):
        bars = hourly([(price,) * 4 for price in prices], digits=3)
        return SimulatedSymbol(bars, name=name, currency_profit=name[3:])

    others = [
        pair("USDJPY", 150, 160, 200),
        pair("GBPUSD", 1.25, 1.25, 2),
        pair("EURUSD", 1.1, 1.2),
    ]
    mt5 = opened(
        [(165,) * 4, (164,) * 4, (164,) * 4],
        SimulatedAccount(currency="GBP"),
        others=others,
        trade_contract_size=100_000,
        currency_base="EUR",
        currency_margin="EUR",
        currency_profit="JPY",
    )
    send(mt5)
    send(mt5, sl=164.5)
    assert mt5.account_info().margin == 2 * 1_000 * 1.1 / 1.25
    mt5.clock.sleep(2 * HOUR)
    assert deals(mt5)[-1].profit == -110_000 / 160 / 1.25
    assert mt5.positions_get()[0].profit == -110_000 / 200 / 2
    assert mt5.account_info().margin == 880
    assert mt5.order_calc_profit(0, "X", 1.0, 164.0, 165.0) == 250
