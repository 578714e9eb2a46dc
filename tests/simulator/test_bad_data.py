"""Data that the terminal shows wrongly, and changes that the broker makes to its history."""

import pytest

from metagate.core.timeframes import DAY, HOUR
from tests.simulator.staging import CALM, WEDNESDAY_22H, deals, opened, send


def bars(mt5):
    return mt5.copy_rates_from_pos("X", mt5.TIMEFRAME_H1, 0, 99)


def hours(mt5):
    return ((bars(mt5)["time"] - WEDNESDAY_22H) // HOUR).tolist()


@pytest.mark.parametrize(
    ("fault", "shown"), [("zero", (0, 0)), ("crossed", (100.1, 100)), ("tenfold", (1000, 1001))]
)
def test_the_server_does_not_follow_a_false_quote(fault, shown):
    mt5 = opened([CALM] * 2)
    ticket = send(mt5, sl=90.0, tp=110.0).order
    mt5.instruments["X"].bad_data.quote = fault
    mt5.clock.sleep(HOUR)
    assert mt5.symbol_info_tick("X")[1:3] == shown
    assert mt5.account_info().equity == 9_990
    assert send(mt5, type=1, position=ticket).price == 100


def test_a_tick_and_a_forming_bar_can_be_stamped_ahead_and_a_bar_can_be_absurd():
    mt5 = opened([CALM] * 3)
    bad = mt5.instruments["X"].bad_data
    bad.tick_ahead_seconds = bad.forming_bar_ahead_seconds = 30 * DAY
    bad.bars[WEDNESDAY_22H] = {"low": 0.0}
    mt5.clock.sleep(HOUR)
    assert mt5.symbol_info_tick("X").time == WEDNESDAY_22H + HOUR + 30 * DAY
    assert (hours(mt5), bars(mt5)["low"].tolist()) == ([0, 721], [0, 100])


@pytest.mark.parametrize("shift", [1, -1])
def test_a_new_time_zone_restamps_history_and_stops_go_on_working(shift):
    mt5 = opened([CALM, CALM, (80,) * 4])
    send(mt5, sl=90.0)
    mt5.clock.sleep(HOUR)
    mt5.back_office.change_time_zone(shift)
    assert (hours(mt5), mt5.positions_total()) == ([shift, shift + 1], 1)
    mt5.clock.sleep(HOUR)
    assert (deals(mt5)[-1].price, deals(mt5)[-1].time) == (80, WEDNESDAY_22H + (2 + shift) * HOUR)


def test_past_bars_can_be_restamped_or_deleted():
    mt5 = opened([CALM] * 5)
    mt5.clock.sleep(4 * HOUR)
    mt5.back_office.remove_bars("X", WEDNESDAY_22H + 3 * HOUR, WEDNESDAY_22H + 4 * HOUR)
    mt5.back_office.restamp_past("X", 1, until=WEDNESDAY_22H + 2 * HOUR)
    assert hours(mt5) == [-1, 0, 2, 4]


def test_a_market_can_close_early():
    mt5, replies = opened([CALM] * 3), []
    mt5.back_office.remove_bars("X", WEDNESDAY_22H + HOUR, WEDNESDAY_22H + 2 * HOUR)
    for _ in range(3):
        replies.append(send(mt5).retcode)
        mt5.clock.sleep(HOUR)
    assert replies == [10009, 10018, 10009]


def test_an_added_digit_changes_points_and_no_price():
    mt5 = opened([CALM])
    send(mt5, sl=90.0)
    before = mt5.positions_get(), mt5.account_info()
    mt5.back_office.add_digit("X")
    assert (mt5.positions_get(), mt5.account_info()) == before
    assert (mt5.symbol_info("X").digits, mt5.symbol_info("X").spread) == (3, 100)


@pytest.mark.parametrize(("adjusted", "first_close"), [(True, 25), (False, 100)])
def test_a_split_reopens_the_position_and_leaves_equity_alone(adjusted, first_close):
    mt5 = opened([CALM] * 3)
    ticket = send(mt5, sl=80.0).order
    mt5.clock.sleep(HOUR)
    mt5.back_office.split_stock("X", 4, adjusts_history=adjusted)
    (held,) = mt5.positions_get()
    assert (held.identifier, held.volume, held.price_open, held.sl) == (ticket, 4, 25, 20)
    assert [(deal.entry, deal.reason, deal.volume) for deal in deals(mt5)[1:]] == [
        (1, 9, 1),
        (0, 9, 4),
    ]
    assert (mt5.account_info().equity, bars(mt5)["close"].tolist()) == (9_990, [first_close, 25])


def test_a_renamed_server_keeps_its_positions():
    mt5 = opened([CALM])
    send(mt5)
    mt5.back_office.rename_server("Other-Demo")
    assert (mt5.account_info().server, mt5.positions_total()) == ("Other-Demo", 1)
