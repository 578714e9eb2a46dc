from datetime import UTC, datetime

import pytest

from metagate.core.costs import Costs
from metagate.core.timeframes import DAY, HOUR
from metagate.simulator.markets import generate
from metagate.simulator.terminal import (
    Habits,
    Outcome,
    ServerClock,
    SimulatedAccount,
)
from tests.simulator.staging import CALM, WEDNESDAY_22H, deals, opened, send


def test_the_server_keeps_new_york_time_plus_seven_hours():
    server = ServerClock()
    for day, hours in ((datetime(2024, 3, 9), 2), (datetime(2024, 3, 11), 3)):
        utc = day.replace(tzinfo=UTC).timestamp()
        assert server.from_utc(utc) == utc + hours * HOUR
        assert server.to_utc(utc + hours * HOUR) == utc


def test_a_jump_of_the_hosts_clock_moves_nothing_else():
    mt5 = opened([CALM] * 3)
    mt5.clock.jump(DAY)
    assert (mt5.clock.time(), mt5.clock.monotonic()) == (WEDNESDAY_22H + DAY, 0)
    assert mt5.symbol_info_tick("X").time == WEDNESDAY_22H


def test_the_forming_bar_shows_only_what_has_happened():
    mt5, seen = opened([(100, 105, 98, 102), CALM]), []
    for tenths in (4.9, 5, 7, 9):
        mt5.clock.advance_to(WEDNESDAY_22H + tenths * 360)
        (forming,) = mt5.copy_rates_from_pos("X", mt5.TIMEFRAME_H1, 0, 5).tolist()
        assert mt5.symbol_info_tick("X").bid == forming[4]
        seen.append(forming[2:5])
    assert seen == [(100, 100, 100), (100, 98, 98), (105, 98, 105), (105, 98, 102)]


def test_at_the_weekend_the_last_tick_and_bar_stay_and_orders_are_refused():
    bars = generate(200)
    mt5, friday_23h = opened(bars), bars.time[119]
    mt5.clock.advance_to(friday_23h + DAY)
    assert mt5.symbol_info_tick("X")[:2] == (friday_23h + HOUR - 1, bars.close[119])
    assert mt5.copy_rates_from_pos("X", mt5.TIMEFRAME_H1, 0, 1)["time"] == [friday_23h]
    assert send(mt5, volume=0.01).retcode == 10018


def test_longer_timeframes_are_added_up_and_shorter_ones_are_empty():
    bars = generate(200)
    mt5 = opened(bars)
    mt5.clock.advance_to(bars.time[30])
    done, forming = mt5.copy_rates_range("X", mt5.TIMEFRAME_D1, 0, 2**31).tolist()
    assert done[1:5] == (bars.open[0], bars.high[:24].max(), bars.low[:24].min(), bars.close[23])
    assert (forming[2], forming[4]) == (bars.high[24:30].max(), bars.open[30])
    assert len(mt5.copy_rates_from_pos("X", mt5.TIMEFRAME_M5, 0, 10)) == 0
    until = mt5.copy_rates_from("X", mt5.TIMEFRAME_H1, int(bars.time[9]), 3)
    assert until["time"].tolist() == bars.time[7:10].tolist()
    assert mt5.copy_rates_from_pos("X", mt5.TIMEFRAME_H1, 0, 100_000) is None


def test_ticks_come_every_second_up_to_now():
    mt5 = opened([CALM])
    mt5.clock.sleep(4)
    assert len(mt5.copy_ticks_from("X", 0, 99, mt5.COPY_TICKS_ALL)) == 5
    assert len(mt5.copy_ticks_range("X", 0, WEDNESDAY_22H + 1, mt5.COPY_TICKS_ALL)) == 2


@pytest.mark.parametrize(
    ("kind", "levels", "bar", "price", "reason"),
    [
        (0, (99, 0), (100, 101, 98, 100), 99, 4),
        (0, (99, 0), (97, 101, 96, 100), 97, 4),  # a gap fills at the open
        (0, (99, 102), (103, 104, 90, 100), 103, 5),
        (0, (99, 102), (100, 103, 98, 99), 99, 4),  # the stop wins, though the high came first
        (0, (90, 102), (100, 103, 98, 99), 102, 5),
        (1, (101, 0), (100, 100.9, 99, 100), 101, 4),  # a short's stop is hit by the ask
        (1, (101, 98), (100, 102, 97, 101), 101, 4),
    ],
)
def test_the_server_holds_stops_while_nobody_looks(kind, levels, bar, price, reason):
    mt5 = opened([CALM, bar, CALM], costs=Costs(slippage=0.05))
    send(mt5, type=kind, sl=float(levels[0]), tp=float(levels[1]))
    mt5.clock.sleep(DAY)
    _, closing = deals(mt5)
    assert (closing.price, closing.reason) == (price, reason)
    assert closing.time // HOUR == WEDNESDAY_22H // HOUR + 1


def test_a_round_trip_pays_the_spread_floor_slippage_commission_and_triple_swap():
    mt5 = opened([CALM] * 3, costs=Costs(0.2, commission=0.07, slippage=0.01, swap_long=-0.5))
    entry = send(mt5)
    mt5.clock.sleep(2 * HOUR)
    assert (entry.price, send(mt5, type=1, position=entry.order).price) == (100.21, 99.99)
    assert mt5.account_info().balance == 10_000 - 22 - 7 - 150


def test_an_opposite_deal_hedges_or_nets_as_the_account_does():
    hedging, netting = opened([CALM]), opened([CALM], SimulatedAccount(hedging=False))
    for mt5 in (hedging, netting):
        first, second = send(mt5, magic=1), send(mt5, type=1, volume=3.0, magic=2)
    assert [p.volume for p in hedging.positions_get()] == [1, 3]
    (turned,) = netting.positions_get()
    assert (turned.type, turned.volume, turned.magic) == (1, 2, 2)
    assert (turned.identifier, turned.ticket) == (first.order, second.order)
    assert [deal.entry for deal in netting.history_deals_get(position=first.order)] == [0, 2]


def test_a_fifo_account_closes_the_oldest_first():
    mt5 = opened([CALM], SimulatedAccount(fifo=True))
    older, newer = send(mt5).order, send(mt5).order
    closes = [send(mt5, type=1, position=ticket).retcode for ticket in (newer, older, newer, newer)]
    assert closes == [10045, 10009, 10009, 10036]


@pytest.mark.parametrize(
    ("terms", "changes", "retcode"),
    [
        ({}, {"symbol": "x"}, 10013),
        ({}, {"volume": 0.015}, 10014),
        ({}, {"volume": float("nan")}, 10014),
        ({"volume_limit": 0.5}, {}, 10034),
        ({}, {"volume": 100.0}, 10019),
        ({}, {"type_filling": 0}, 10030),
        ({"filling_mode": 3}, {"type_filling": 2}, 10030),
        ({"trade_exemode": 1}, {}, 10015),
        ({"trade_exemode": 1}, {"price": 100.0, "deviation": 9}, 10004),
        ({"trade_exemode": 1}, {"price": 100.0, "deviation": 10, "type_filling": 0}, 10009),
        ({"trade_stops_level": 20}, {"sl": 99.81}, 10016),
        ({"trade_stops_level": 20}, {"sl": 99.8}, 10009),
        ({"trade_tick_size": 0.25}, {"sl": 99.1}, 10016),
        ({}, {"sl": 100.05}, 10016),
        ({"trade_mode": 0}, {}, 10017),
        ({"trade_mode": 1}, {"type": 1}, 10042),
        ({"trade_mode": 2}, {}, 10043),
        ({"trade_mode": 3}, {}, 10044),
    ],
)
def test_requests_must_fit_the_symbol(terms, changes, retcode):
    mt5 = opened([CALM], **terms)
    reply = send(mt5, **changes)
    assert (reply.retcode, len(mt5.positions_get())) == (retcode, retcode == 10009)
    assert mt5.order_check(reply.request).retcode == (0 if retcode == 10009 else retcode)


def test_a_position_near_its_stop_is_frozen():
    mt5 = opened([CALM], trade_freeze_level=50)
    assert send(mt5, type=1, position=send(mt5, sl=99.6).order).retcode == 10029


def test_a_stop_change_removes_what_it_omits():
    mt5 = opened([CALM])
    ticket = send(mt5, sl=90.0, tp=110.0, magic=7).order
    replies = [send(mt5, action=6, position=ticket, sl=95.0).retcode for _ in range(2)]
    (held,) = mt5.positions_get()
    assert (replies, held.sl, held.tp, held.magic) == ([10009, 10025], 95, 0, 0)


def test_a_margin_call_closes_the_position():
    mt5 = opened([CALM, (99.4,) * 4], SimulatedAccount(balance=110))
    send(mt5, magic=7)
    mt5.clock.sleep(HOUR)
    assert (deals(mt5)[-1].reason, deals(mt5)[-1].magic, mt5.positions_get()) == (6, 0, ())


def test_a_late_fill_works_first_and_then_comes_in_pieces():
    mt5 = opened([CALM])
    mt5.faults.outcomes.append(Outcome(10012, fills=0.5, after_seconds=5, deals=2))
    assert send(mt5)[:3] == (10012, 0, 0)
    assert (len(mt5.orders_get()), mt5.positions_get()) == (1, ())
    mt5.clock.sleep(60)
    assert [(d.volume, d.time - WEDNESDAY_22H) for d in deals(mt5)] == [(0.25, 5)] * 2
    assert (mt5.orders_get(), mt5.positions_get()[0].volume) == ((), 0.5)


def test_the_rest_of_a_partly_filled_order_can_be_removed():
    mt5 = opened([CALM])
    mt5.faults.outcomes.append(Outcome(10010, 1.0, after_seconds=9, first_at_once=True, deals=2))
    reply = send(mt5)
    assert (reply.retcode, reply.volume, mt5.orders_get()[0].volume_current) == (10010, 0.5, 0.5)
    assert mt5.order_send({"action": 8, "order": reply.order}).retcode == 10009
    mt5.clock.sleep(60)
    assert mt5.positions_get()[0].volume == 0.5
    assert mt5.history_orders_get(ticket=reply.order)[0].state == mt5.ORDER_STATE_CANCELED


def test_lists_lag_behind_the_books_each_by_its_own_time():
    mt5, seen = opened([CALM]), []
    ticket = send(mt5).order
    mt5.faults.positions_lag_seconds, mt5.faults.history_lag_seconds = 1, 2
    mt5.user.close(ticket)
    assert not mt5.books.positions
    for _ in range(3):
        seen.append((mt5.positions_total(), len(deals(mt5))))
        mt5.clock.sleep(1)
    assert seen == [(1, 1), (0, 1), (0, 2)]


def test_offline_the_terminal_serves_what_it_last_heard():
    mt5 = opened([CALM, (90,) * 4])
    send(mt5, sl=95.0)
    before = (mt5.positions_get(), mt5.symbol_info_tick("X"), mt5.account_info(), deals(mt5))
    mt5.set_online(False)
    mt5.clock.sleep(HOUR)
    assert (
        mt5.positions_get(),
        mt5.symbol_info_tick("X"),
        mt5.account_info(),
        deals(mt5),
    ) == before
    assert (mt5.terminal_info().connected, send(mt5).retcode) == (False, 10031)
    mt5.set_online(True)
    assert (mt5.positions_get(), len(deals(mt5))) == ((), 2)


def test_a_broken_pipe_needs_a_new_initialize():
    mt5 = opened([CALM])
    mt5.faults.pipe_breaks += 1
    mt5.faults.initialize_errors.append(-10005)
    assert (mt5.positions_get(), mt5.last_error()[0]) == (None, -10004)
    assert (mt5.initialize(), mt5.clock.monotonic()) == (False, 60)
    assert (mt5.initialize(), mt5.positions_get()) == (True, ())


def test_each_account_has_its_own_books_and_password():
    mt5 = opened(
        [CALM], SimulatedAccount(login=1, password="right"), Habits(switch_turns_algo_off=True)
    )
    send(mt5)
    mt5.switch_account(SimulatedAccount(login=2, demo=False))
    assert (mt5.account_info()[:2], mt5.positions_get(), send(mt5).retcode) == ((2, 2), (), 10027)
    assert (mt5.login(1, password="wrong"), mt5.last_error()[0]) == (False, -6)
    assert (mt5.login(1, password="right"), mt5.positions_total()) == (True, 1)


def test_the_packages_close_takes_everyones_positions():
    mt5 = opened([CALM], filling_mode=1)
    mt5.user.trade("X", -1, 0.5)
    assert mt5.Buy("X", 0.1).retcode == mt5.Sell("X", 0.1).retcode == 10009
    assert mt5.Close("X")
    assert mt5.positions_get() == ()
