"""Swap and commission, however the broker shows and books them."""

import pytest

from metagate.core.archive import archive_path, read_archive
from metagate.core.costs import Costs, swap_nights
from metagate.core.rule import BUY, FLAT
from metagate.core.settings import CostSettings
from metagate.core.timeframes import DAY, WEEK
from metagate.daemon.broker.charges import read_charges
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.simulator.terminal import Habits, SimulatedSymbol
from tests.daemon.rig import hourly_bars

FOREX, CFD = 0, 2


def symbol(name, price, digits, contract, costs=None, **terms):
    bars = hourly_bars(name, price=price, digits=digits)
    return SimulatedSymbol(bars, costs or Costs(), trade_contract_size=contract, **terms)


def charges(rig, name="EURUSD"):
    broker = MT5Broker(rig.mt5.for_another_process(), rig.settings.terminal)
    broker.connect()
    return read_charges(broker, broker.subscribe(name))


def round_trip(rig, name="EURUSD", lots=1.0):
    rig.mt5.user.close(rig.mt5.user.trade(name, BUY, lots))


@pytest.mark.parametrize("mode", range(1, 10))
@pytest.mark.parametrize(
    ("name", "price", "digits", "contract", "calc_mode", "points"),
    [
        ("XAUUSD", 4_000, 2, 100, CFD, -67.9),
        ("XAGUSD", 30, 3, 5_000, CFD, -4),
        ("US500", 6_000, 1, 1, CFD, -13.5),
        ("BTCUSD", 90_000, 2, 1, CFD, -4_000),
        ("BTCUSD", 90_000, 2, 1, FOREX, -4_000),
        ("XAUUSD", 4_000, 2, 100, FOREX, -67.9),
        ("EURUSD", 1.1, 5, 100_000, FOREX, -7),
        ("USDJPY", 150, 3, 100_000, FOREX, -25),
    ],
)
def test_a_swap_is_read_in_every_mode(
    make_rig, mode, name, price, digits, contract, calc_mode, points
):
    costs = Costs(swap_long=points / 10**digits)
    terms = {"trade_calc_mode": calc_mode, "swap_mode": mode}
    terms["currency_profit"] = "JPY" if name == "USDJPY" else "USD"
    rig = make_rig(instruments=[symbol(name, price, digits, contract, costs, **terms)])
    found = charges(rig, name)
    assert found.costs.swap_long_points == pytest.approx(points, rel=1e-3)
    assert (found.costs.swap_short_points, found.unreadable) == (0, {})


def test_golds_swap_is_plain_money_even_where_gold_is_calculated_as_forex(make_rig):
    gold = symbol("XAUUSD", 4_000, 2, 100, swap_mode=2)
    gold.bad_data.symbol_info["swap_long"] = -67.9
    assert charges(make_rig(instruments=[gold]), "XAUUSD").costs.swap_long_points == -67.9


@pytest.mark.parametrize("shown", [{"swap_long": 5_000.0}, {"swap_long": -7.0, "swap_mode": 12}])
def test_a_swap_that_makes_no_sense_is_left_out_with_an_alert(make_rig, shown):
    rig = make_rig()
    rig.mt5.instruments["EURUSD"].bad_data.symbol_info |= shown
    rig.start(bundles=False).run(5)
    stored = read_archive(archive_path(rig.settings.state_dir, "EURUSD_H1")).costs
    assert (stored.swap_long_points, stored.swap_short_points) == (None, 0)
    assert "costs.swap_long_points" in rig.heard("costs_unknown")[0]
    assert charges(rig).warnings(CostSettings(swap_long_points=-7)) == []


def test_triple_day_7_is_one_charge_on_each_night(make_rig):
    rig = make_rig(instruments=[SimulatedSymbol(hourly_bars(), Costs(triple_swap_day=7))])
    day = charges(rig).costs.triple_swap_day
    assert [swap_nights(start, start + DAY, day) for start in range(0, WEEK, DAY)] == [1] * 7


def test_a_wrong_tick_value_changes_no_cost_and_no_trade(make_rig):
    eurusd = SimulatedSymbol(hourly_bars(), Costs(commission=7e-5, swap_long=-5e-5), swap_mode=4)
    eurusd.bad_data.symbol_info["trade_tick_value"] = 0.1
    rig = make_rig(instruments=[eurusd]).start().next_bar(BUY).next_bar(FLAT)
    costs, (trade,) = charges(rig).costs, rig.journal.trades()
    assert (costs.commission_points, costs.swap_long_points) == (7, -5)
    assert trade.net == pytest.approx(trade.exit_price - trade.entry_price - 7e-5)


@pytest.mark.parametrize(("booked", "days"), [("daily", 1), ("monthly", 28)])
def test_commission_that_is_booked_later_is_unknown_and_then_learnt(make_rig, booked, days):
    eurusd = SimulatedSymbol(hourly_bars(), commission_per_lot=7)
    rig = make_rig(instruments=[eurusd], habits=Habits(commission_booked=booked))
    round_trip(rig, lots=0.5)
    assert charges(rig).costs.commission_points is None
    rig.clock.sleep(days * DAY)
    round_trip(rig, lots=3.0)
    assert charges(rig).costs.commission_points == 7


def test_one_charge_for_two_symbols_teaches_nothing_and_is_reported(make_rig):
    names = ("EURUSD", "GBPUSD")
    symbols = [SimulatedSymbol(hourly_bars(name), commission_per_lot=7) for name in names]
    rig = make_rig(instruments=symbols, habits=Habits(commission_booked="daily"))
    for name in names:
        round_trip(rig, name)
    rig.clock.sleep(DAY)
    found = charges(rig)
    assert (found.costs.commission_points, list(found.unreadable)) == (None, ["commission_points"])
    round_trip(rig)
    rig.clock.sleep(DAY)
    assert charges(rig).costs.commission_points == 7


def test_no_commission_is_believed_once_a_month_has_ended_without_one(make_rig):
    rig = make_rig()
    round_trip(rig)
    rig.clock.sleep(28 * DAY)
    assert charges(rig).costs.commission_points == 0
