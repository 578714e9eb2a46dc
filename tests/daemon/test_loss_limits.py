"""Halts, the start of the day, and a prop firm's rules. The account holds 10,000."""

from datetime import datetime

import pytest

from metagate.core.rule import BUY, SELL
from metagate.core.timeframes import DAY, to_seconds
from metagate.simulator.terminal import SimulatedSymbol
from tests.bundles import RULE
from tests.daemon.test_risk import NO_STOP, move, still_bars

MIDNIGHT = datetime(2024, 1, 10)
FIRM = {"max_daily_loss_percent": 5, "max_loss_percent": 10}


def shifted_from(moment, dollars, bars=None):
    """Bars on which a long of 0.1 lots gains this much at that moment."""
    bars = bars or still_bars()
    for column in (bars.open, bars.high, bars.low, bars.close):
        column[bars.time >= to_seconds(moment)] += dollars / 10_000
    return bars


def today(rig):
    return rig.journal.account.profit - rig.journal.account.day_profit


@pytest.fixture
def holding(make_rig):
    def start(config=None, bars=None, rule=NO_STOP, side=BUY):
        rig = make_rig(config, [SimulatedSymbol(bars or still_bars())])
        return rig.start(rule=rule).next_bar(side)

    return start


@pytest.mark.parametrize(
    "command", [("resume", "EURUSD_H1"), ("resume",), ("clear-drawdown",), ("clear-firm_max_loss",)]
)
def test_only_its_own_name_clears_the_daily_halt(holding, command):
    rig = move(holding(), -500).command(*command).next_bar()

    assert rig.exposure == []
    assert today(rig) == pytest.approx(-500, abs=3)


def test_a_plain_resume_leaves_the_drawdown_halt(holding):
    limits = {"max_daily_loss_percent": 100, "max_drawdown_percent": 5}
    rig = move(holding({"account": limits}), -500).command("resume")

    assert rig.skip_to(datetime(2024, 1, 11, 9)).exposure == []


def test_a_cleared_daily_halt_counts_afresh_and_keeps_todays_profit(holding):
    rig = move(holding(), -500).command("clear-daily_loss").next_bar()
    assert today(rig) == pytest.approx(-500, abs=5)

    assert move(rig, -900).exposure == [0.1]
    assert move(rig, -1_000).exposure == []


@pytest.mark.parametrize("side", [BUY, SELL])
def test_a_gain_before_a_midnight_that_the_daemon_missed_does_not_widen_the_limit(holding, side):
    rig = holding(bars=shifted_from(datetime(2024, 1, 9, 20), side * 600), side=side)
    rig.clock.sleep(DAY)
    assert today(rig.start()) == pytest.approx(0, abs=1)

    assert move(rig, side * -520).exposure == [side * 0.1]
    assert move(rig, side * -540).exposure == []


@pytest.mark.parametrize(("hour", "halts"), [(-2, False), (2, True)])
def test_a_loss_while_the_daemon_is_down_counts_on_its_own_day(holding, hour, halts):
    moment = datetime(2024, 1, 10 if hour > 0 else 9, hour % 24)
    rig = holding(bars=shifted_from(moment, -600))
    rig.clock.sleep(DAY)

    assert bool(rig.start().journal.account.daily_halt) == halts


def test_a_stop_after_a_missed_midnight_loses_from_the_midnight_price(holding):
    bars = shifted_from(datetime(2024, 1, 10, 3), -900, shifted_from(datetime(2024, 1, 9, 20), 600))
    rig = holding(bars=bars, rule=RULE)
    rig.clock.sleep(DAY)

    assert today(rig.start()) == pytest.approx(-900, abs=1)
    assert rig.journal.account.daily_halt


def test_a_stored_day_in_the_future_does_not_keep_the_days_from_turning(holding):
    rig = holding()
    rig.journal.account.day += 30

    assert move(rig.run(2), -500).exposure == []
    assert rig.skip_to(MIDNIGHT).exposure == [0.1]


@pytest.mark.parametrize("quote", [None, "zero"])
def test_a_tick_from_last_month_at_start_up_does_not_end_the_daily_halt(holding, quote):
    rig = move(holding(), -500)
    bad_data = rig.mt5.instruments["EURUSD"].bad_data
    bad_data.quote, bad_data.tick_ahead_seconds = quote, -30 * DAY
    rig.mt5.faults.failing_calls["copy_rates_from_pos"] = 3
    rig.start()
    bad_data.quote, bad_data.tick_ahead_seconds = None, 0

    assert rig.run(10).next_bar().exposure == []
    assert today(rig) == pytest.approx(-500, abs=3)


def test_the_old_quote_of_a_closed_market_does_not_end_the_daily_halt(make_rig):
    share = still_bars("SHARE")
    closed = share[(share.time < to_seconds(datetime(2024, 1, 6))) | (share.time == share.time[-1])]
    rig = make_rig(None, [SimulatedSymbol(still_bars()), SimulatedSymbol(closed)])
    move(rig.start(rule=NO_STOP).next_bar(BUY), -500)
    bad_data = rig.mt5.instruments["EURUSD"].bad_data
    bad_data.tick_ahead_seconds = 30 * DAY
    rig.start()
    bad_data.tick_ahead_seconds = 0

    assert rig.run(10).next_bar().exposure == []
    assert today(rig) == pytest.approx(-500, abs=3)


def test_the_firms_daily_limit_counts_other_peoples_trades_and_stops_early(holding):
    rig = holding({"funded": FIRM}, rule=RULE)
    rig.mt5.user.trade("EURUSD", BUY, 0.9)
    assert move(rig, -37).exposure == [0.1, 0.9]

    assert move(rig, -40).exposure == [0.9]
    assert rig.journal.trades()[0].exit_reason == "firm_daily_loss"


def test_the_firms_day_turns_at_its_own_midnight(holding):
    funded = FIRM | {"reset_zone": "Europe/Prague"}  # an hour after the server's
    rig = holding({"funded": funded}, rule=RULE)
    rig.mt5.user.trade("EURUSD", BUY, 0.9)
    move(rig, -41).mt5.user.close(rig.positions[0].identifier)

    assert rig.skip_to(datetime(2024, 1, 10, 0, 59)).journal.account.firm_daily_halt
    assert rig.skip_to(datetime(2024, 1, 10, 1)).exposure == [0.1]


def test_a_first_start_counts_what_the_account_has_lost_earlier_in_the_firms_day(make_rig):
    rig = make_rig({"funded": FIRM | {"initial_balance": 10_000}}, [SimulatedSymbol(still_bars())])
    rig.mt5.user.trade("EURUSD", BUY, 1.0)
    rig.mt5.instruments["EURUSD"].spike_points = -450

    assert rig.start().journal.account.firm_daily_halt


@pytest.mark.parametrize(("floor", "sides"), [("fixed", [0.1]), ("trailing", [])])
def test_a_trailing_floor_follows_the_highest_equity(holding, floor, sides):
    rig = holding({"funded": {"max_loss_percent": 5, "floor": floor}}, rule=RULE)

    assert move(move(move(rig, 450), 450), 40).exposure == sides


@pytest.mark.parametrize("mishap", [None, "history lags", "daemon is down"])
@pytest.mark.parametrize("amount", [-2_000, 2_000])
def test_a_payout_or_a_deposit_is_no_part_of_the_firms_day(holding, amount, mishap):
    """We stop at 4% of 8,000, which is the first balance and the least that the day begins with."""
    rig = holding({"funded": FIRM | {"initial_balance": 8_000}}, rule=RULE)
    rig.mt5.user.trade("EURUSD", BUY, 0.9)
    rig.run(2).mt5.faults.history_lag_seconds = 2 * (mishap == "history lags")
    rig.mt5.user.deposit(amount)
    rig.start() if mishap == "daemon is down" else rig.run(5)

    assert move(rig.start(), -29).exposure == [0.1, 0.9]
    assert move(rig, -32).exposure == [0.9]
    assert rig.journal.trades()[0].exit_reason == "firm_daily_loss"


def test_a_payout_before_the_days_first_start_is_not_counted_twice(make_rig):
    rig = make_rig({"funded": FIRM | {"initial_balance": 8_000}}, [SimulatedSymbol(still_bars())])
    rig.mt5.user.deposit(-1_000)

    assert rig.start().run(5).journal.account.firm_day_value == 9_000


def test_a_payout_does_not_lower_a_trailing_floor(holding):
    rig = holding({"funded": FIRM | {"floor": "trailing"}}, rule=RULE)
    rig.mt5.user.deposit(-800)

    assert rig.run(2).journal.trades()[0].exit_reason == "firm_max_loss"


def test_the_profit_target_flattens_and_halts_until_it_is_raised(holding):
    rig = move(holding({"funded": {"profit_target_percent": 1}}), 110)
    assert rig.next_bar().exposure == []
    assert rig.journal.trades()[0].exit_reason == "profit_target"

    rig.config["funded"]["profit_target_percent"] = 5
    assert rig.start().next_bar().exposure == [0.1]


def test_an_entry_is_refused_if_the_stops_together_could_pass_the_firms_limit(make_rig):
    symbols = [SimulatedSymbol(still_bars(name)) for name in "ABCD"]
    rig = make_rig({"funded": FIRM}, symbols).start(rule=RULE._replace(stop_multiple=12))

    # Each stop risks 120, and we stop at a loss of 400.
    assert rig.next_bar(BUY).exposure == [0.1, 0.1, 0.1]
    assert "stops together" in rig.heard("entry_skipped")[0]


@pytest.mark.parametrize("history_lag_seconds", [0, 2])
def test_a_stop_counts_before_the_terminal_lists_its_position(make_rig, history_lag_seconds):
    symbols = [SimulatedSymbol(still_bars(name)) for name in "ABCD"]
    rig = make_rig({"funded": FIRM}, symbols).start(rule=RULE._replace(stop_multiple=12))
    rig.mt5.faults.positions_lag_seconds = 2
    rig.mt5.faults.history_lag_seconds = history_lag_seconds

    assert rig.next_bar(BUY, seconds=20).exposure == [0.1, 0.1, 0.1]


@pytest.mark.parametrize(("floor", "earlier"), [("trailing", 300), ("fixed", -300)])
def test_a_lost_journal_does_not_lower_the_firms_floor(make_rig, floor, earlier):
    """The loss is another trader's, and we halt 400 below the peak or the first balance."""
    funded = {"max_loss_percent": 5, "floor": floor}
    rig = make_rig({"funded": funded}, [SimulatedSymbol(still_bars())]).start()
    rig.mt5.user.trade("EURUSD", BUY, 0.1)
    move(rig, earlier)
    if floor == "fixed":
        rig.mt5.user.close(rig.positions[0].identifier)
        move(rig, 0).mt5.user.trade("EURUSD", BUY, 0.1)
    move(rig, 0).worker.close()
    rig.worker.folder.journal.unlink()

    assert not rig.start().journal.account.halt
    assert move(rig, -150).journal.account.firm_max_loss_halt


def test_no_weekends_applies_to_every_market(make_rig):
    (market,) = make_rig({"funded": {"no_weekends": True}}).settings.markets

    assert market.risk.flat_weekend_from == "fri 21:00"
