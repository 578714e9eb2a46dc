"""Orders fit the symbol and the account, and no reply makes one go out twice."""

from datetime import datetime

import pytest

from metagate.core.costs import Costs
from metagate.core.errors import InputError
from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import DAY
from metagate.daemon.broker.mt5.retcodes import RETCODES, reply_for
from metagate.daemon.broker.records import ReplyStatus
from metagate.daemon.state.records import Deal
from metagate.simulator.constants import CONSTANTS, mt5
from metagate.simulator.markets import generate
from metagate.simulator.terminal import Habits, Outcome, SimulatedAccount, SimulatedSymbol
from tests.bundles import RULE
from tests.daemon.rig import hourly_bars
from tests.daemon.test_scenarios import NO_SCHEDULE, one_market, symbol
from tests.faults.storm import MAY_FILL

NETTING, FIFO = {"hedging": False}, {"fifo": True}


def retcodes(rig):
    return [sent.retcode for sent in rig.mt5.sent]


def test_the_table_has_every_code_and_doubts_exactly_those_that_may_fill():
    named = {code for name, code in CONSTANTS.items() if name.startswith("TRADE_RETCODE_")}
    assert set(RETCODES) == named | {0, 10046, None}
    doubted = {code for code in (*RETCODES, 10099) if reply_for(code).status is ReplyStatus.UNKNOWN}
    assert doubted == set(MAY_FILL)


def test_retries_are_bounded_and_each_has_a_fresh_price(make_rig):
    instruments = symbol(trade_exemode=mt5.SYMBOL_TRADE_EXECUTION_INSTANT)
    rig = make_rig(instruments=instruments).start()

    def run_away(name):
        instruments[0].spike_points += 30 * (name == "order_send")

    rig.mt5.faults.before_call = run_away
    rig.next_bar(BUY, seconds=120)
    assert (retcodes(rig), len(rig.heard("entry_refused"))) == ([10004] * 5, 1)
    assert len({sent.request.price for sent in rig.mt5.sent}) == 5


def test_a_wrong_filling_mask_is_got_round_and_remembered(rig):
    rig.mt5.faults.outcomes.append(Outcome(10030))
    rig.mt5.instruments["EURUSD"].filling_mode = 3
    rig.next_bar(BUY).next_bar(FLAT)
    assert [sent.request.type_filling for sent in rig.mt5.sent] == [0, 1, 1]


def test_an_unknown_outcome_blocks_only_its_own_market(make_rig):
    minutes = {"timeframe": "M1", "start": datetime(2024, 1, 9)}
    bars = [generate(999, symbol=name, **minutes) for name in ("EURUSD", "GBPUSD")]
    config = {"terminal": {"settle_seconds": 150}, "risk": {"max_spread_points": 99}}
    rig = make_rig(config, list(map(SimulatedSymbol, bars))).start()
    rig.mt5.faults.outcomes.append(Outcome(10012))
    rig.next_bar(BUY).next_bar(SELL)
    assert [sent.request.symbol for sent in rig.mt5.sent] == ["EURUSD", *["GBPUSD"] * 3]
    assert "confirm" in rig.why()
    assert rig.run(125).exposure == [-0.1, -0.1]


def test_an_order_that_works_on_is_cancelled_and_its_part_kept(rig):
    rest_hangs = Outcome(10010, 1.0, after_seconds=DAY, first_at_once=True, deals=2)
    rig.mt5.faults.outcomes.append(rest_hangs)
    assert (rig.next_bar(BUY, seconds=70).exposure, rig.mt5.books.working) == ([0.05], {})
    assert rig.next_bar(FLAT).exposure == []


def test_an_order_that_has_worked_for_long_is_still_given_time_to_show(rig):
    faults = rig.mt5.faults
    faults.outcomes.extend([Outcome(None, 1.0, after_seconds=700), *[Outcome(10006)] * 99])
    faults.history_lag_seconds = faults.positions_lag_seconds = 20
    rig.next_bar(BUY, seconds=730)
    assert (rig.heard("order_lapsed"), len(rig.journal.open_positions())) == ([], 1)


def test_closes_that_are_accepted_and_then_die_back_off_and_alert(rig):
    rig.next_bar(BUY).mt5.faults.outcomes.extend([Outcome(10008, after_seconds=0.5)] * 99)
    rig.next_bar(FLAT, seconds=120)
    assert len(rig.mt5.sent) < 12
    assert rig.heard("exit_refused")


@pytest.mark.parametrize("account", [{}, NETTING, FIFO])
def test_a_fill_after_the_order_was_given_up_is_adopted_and_the_surplus_closed(make_rig, account):
    rig = make_rig(account=SimulatedAccount(**account)).start()
    rig.mt5.faults.outcomes.append(Outcome(None, 1.0, after_seconds=3_700, listed=False))
    rig.next_bar(BUY, seconds=70).next_bar(BUY, seconds=120)
    assert sum(rig.exposure) <= 0.1
    assert len(rig.journal.records(Deal)) == len(rig.mt5.books.deals.records) == 3
    assert rig.next_bar(BUY).exposure == [0.1]


def test_a_position_that_vanishes_with_no_deal_does_not_spoil_later_ones(make_rig):
    rig = make_rig(NO_SCHEDULE).start().next_bar(BUY)
    rig.mt5.books.positions.clear()
    rig.run(2).next_bar(SELL).next_bar(SELL)
    assert (rig.exposure, len(rig.mt5.sent)) == ([-0.1], 2)
    rig.clock.sleep(3 * DAY)
    assert len(rig.run(2).heard("position_lost")) == 1


def test_the_account_is_switched_between_two_calls(rig):
    """Its higher tickets must not hide the next order whose reply is lost."""

    def switch(name):
        if name == "positions_get":
            rig.mt5.switch_account(SimulatedAccount(login=900))
            rig.mt5.user.trade("EURUSD", BUY, 0.1)

    rig.mt5.faults.before_call = switch
    rig.run(2).mt5.switch_account(SimulatedAccount())
    rig.mt5.faults.before_call = None
    rig.run(5).mt5.faults.outcomes.append(Outcome(None, 1.0))
    assert rig.next_bar(BUY).next_bar(FLAT).exposure == []


@pytest.mark.parametrize("other", [{"login": 2}, {"server": "Other"}, {"demo": False}])
def test_the_account_is_checked_again_between_a_close_and_the_entry(make_rig, other):
    account = SimulatedAccount()
    rig = make_rig({"allow_real_money": True}, account=account).start().next_bar(BUY)

    def change(name):
        if len(rig.mt5.sent) == 2:
            setattr(account, *next(iter(other.items())))

    rig.mt5.faults.before_call = change
    assert (rig.next_bar(SELL, seconds=20).exposure, len(rig.mt5.sent)) == ([], 2)
    assert "Switch back" in rig.why()


@pytest.mark.parametrize(("mode", "entered"), [(0, []), (1, [0]), (2, [1]), (3, [])])
def test_a_symbols_trade_mode_is_obeyed_without_asking_the_server(make_rig, mode, entered):
    rig = make_rig(instruments=symbol(trade_mode=mode)).start().next_bar(BUY).next_bar(SELL)
    assert [s.request.type for s in rig.mt5.sent if not s.request.position] == entered
    assert set(retcodes(rig)) <= {10009}


def test_a_symbol_that_turns_close_only_is_closed(rig):
    rig.next_bar(BUY).mt5.instruments["EURUSD"].trade_mode = mt5.SYMBOL_TRADE_MODE_CLOSEONLY
    assert (rig.next_bar(SELL).exposure, retcodes(rig)) == ([], [10009, 10009])


def test_a_stop_is_placed_outside_the_freeze_level(make_rig):
    rig = make_rig(instruments=symbol(trade_freeze_level=80))
    rig.start(rule=RULE._replace(stop_multiple=0.01)).next_bar(BUY).command("flatten")
    assert (rig.exposure, retcodes(rig)) == ([], [10009, 10009])


def test_a_position_above_the_largest_deal_is_closed_in_parts(rig):
    rig.next_bar(BUY).mt5.instruments["EURUSD"].volume_max = 0.04
    assert rig.next_bar(FLAT).exposure == []
    assert [sent.request.volume for sent in rig.mt5.sent] == [0.1, 0.04, 0.04, 0.02]


@pytest.mark.parametrize(
    ("balance", "terms", "cause"), [(100, {}, "margin"), (1e4, {"volume_limit": 0.05}, "limit")]
)
def test_an_entry_that_cannot_be_afforded_is_skipped(make_rig, balance, terms, cause):
    rig = (
        make_rig(instruments=symbol(**terms), account=SimulatedAccount(balance))
        .start()
        .next_bar(BUY)
    )
    assert rig.mt5.sent == []
    assert cause in rig.heard("entry_skipped")[0]


@pytest.mark.parametrize("volume", [0.005, 0.015])
def test_a_fixed_volume_that_the_broker_lacks_is_refused_at_the_start(make_rig, volume):
    with pytest.raises(InputError, match="does not allow a volume"):
        make_rig(one_market(volume=volume)).start()


@pytest.mark.parametrize(("profit_rate", "side"), [(1.0, BUY), (0.65, SELL)])
def test_a_share_of_equity_is_risked_in_the_accounts_currency(make_rig, profit_rate, side):
    instruments = symbol(profit_rate=profit_rate)
    rig = make_rig(one_market(risk_percent=0.5), instruments, account=SimulatedAccount(100_000))
    (held,) = rig.start().next_bar(side).positions
    loss = -rig.mt5.broker.profit(held, held.sl_points, held.volume)
    assert loss <= 500 < loss / held.volume * (held.volume + 0.01)


def test_a_computed_size_is_capped(make_rig):
    config = one_market(risk_percent=5) | {"risk": {"max_volume": 0.5}}
    assert make_rig(config, account=SimulatedAccount(1e6)).start().next_bar(BUY).exposure == [0.5]


@pytest.mark.parametrize("account", [NETTING, FIFO])
def test_no_entry_beside_a_foreign_position_where_the_two_would_mix(make_rig, account):
    rig = make_rig(account=SimulatedAccount(**account)).start()
    foreign = rig.mt5.user.trade("EURUSD", SELL, 0.3)
    assert (rig.next_bar(BUY).mt5.sent, "Someone else" in rig.why()) == ([], True)
    rig.mt5.user.close(foreign)
    assert rig.run(2).next_bar(SELL).next_bar(FLAT).exposure == []
    assert retcodes(rig) == [10009] * 4


@pytest.mark.parametrize("history_lag", [0, 30])
def test_someone_who_opens_in_the_instant_of_a_lost_reply_is_not_taken_for_us(
    make_rig, history_lag
):
    """The netted position has our magic, and no sign of a second deal."""
    rig = make_rig(account=SimulatedAccount(**NETTING)).start()

    def beat_us_to_it(name):
        if name == "order_send":
            rig.mt5.user.trade("EURUSD", BUY, 0.03, magic=77)

    rig.mt5.faults.before_call, rig.mt5.faults.history_lag_seconds = beat_us_to_it, history_lag
    rig.mt5.faults.outcomes.append(Outcome(None, 0.5))
    rig.next_bar(BUY, seconds=40).next_bar(SELL)
    booked = {deal.volume: deal.cause for deal in rig.journal.records(Deal)}
    assert booked == {0.03: "program", 0.05: "order"}
    assert (len(rig.mt5.sent), len(rig.heard("halted"))) == (1, 1)


def test_a_netted_position_is_adopted_from_the_list_if_history_stays_silent(make_rig):
    rig = make_rig(account=SimulatedAccount(**NETTING)).start()
    rig.mt5.faults.history_lag_seconds = DAY
    rig.mt5.faults.outcomes.append(Outcome(None, 1.0))
    assert rig.next_bar(BUY, seconds=70).exposure == [0.1]
    assert (rig.heard("order_lapsed"), rig.next_bar(FLAT).exposure) == ([], [])


@pytest.mark.parametrize("history_lag", [0, 30])
@pytest.mark.parametrize("deals", [[0.2], [-0.03], [-0.3], [-0.03, 0.03]])
def test_a_foreign_deal_on_our_netted_position_halts_the_market(make_rig, deals, history_lag):
    rig = make_rig(account=SimulatedAccount(**NETTING)).start().next_bar(BUY)
    rig.mt5.faults.history_lag_seconds = history_lag
    for lots in deals:
        rig.mt5.user.trade("EURUSD", BUY if lots > 0 else SELL, abs(lots), magic=77)
    rig.run(40).start().next_bar(SELL)
    assert (len(rig.mt5.sent), len(rig.heard("halted"))) == (1, 1)
    assert "Someone else traded" in rig.why()


@pytest.mark.parametrize("reason", ["stop", "stop_out", "hand"])
@pytest.mark.parametrize("account", [{}, NETTING, FIFO])
def test_an_exit_made_while_we_were_down_is_journalled_as_it_was(make_rig, account, reason):
    costs, habits = Costs(commission=7e-5, swap_long=-4e-5), Habits(commission_on_both_deals=True)
    instruments = [SimulatedSymbol(hourly_bars(), costs)]
    rig = make_rig(None, instruments, account=SimulatedAccount(**account), habits=habits).start()
    (held,) = rig.next_bar(BUY).positions
    rig.clock.sleep(DAY)
    if reason == "hand":
        rig.mt5.user.close(held.identifier)
    else:
        rig.mt5.broker.close(held, mt5.DEAL_REASON_SL if reason == "stop" else mt5.DEAL_REASON_SO)
    (trade,), closing = rig.start().journal.trades(), rig.mt5.books.deals.records[1]
    assert (trade.exit_reason, trade.exit_price, rig.exposure) == (reason, closing.price, [])
    assert (trade.commission, trade.swap) == (-0.7, -0.4)
    assert trade.profit == pytest.approx(rig.mt5.books.balance - 10_000)


def test_deals_that_arrive_after_the_exit_are_added_to_the_trade(make_rig):
    instruments = [SimulatedSymbol(hourly_bars(), Costs(swap_long=-4e-5))]
    rig = make_rig(NO_SCHEDULE, instruments).start()
    (held,) = rig.next_bar(BUY).positions
    rig.clock.sleep(DAY)
    rig.mt5.faults.history_lag_seconds = 50
    rig.mt5.broker.reopen(held)
    rig.mt5.faults.history_lag_seconds = 0
    assert rig.command("flatten").journal.trades()[0].swap == 0
    (trade,) = rig.start().next_bar().journal.trades()
    assert trade.swap == -0.4
    assert trade.profit == rig.journal.account.profit == pytest.approx(rig.mt5.books.balance - 1e4)


def test_a_swap_by_reopening_is_no_exit_and_the_new_ticket_is_closed(rig):
    (held,) = rig.next_bar(BUY).positions
    rig.mt5.broker.reopen(held)
    (trade,) = rig.next_bar(BUY).next_bar(FLAT).journal.trades()
    assert (rig.exposure, retcodes(rig), trade.volume) == ([], [10009, 10009], 0.1)
    assert trade.profit == pytest.approx(rig.mt5.books.balance - 10_000)


@pytest.mark.parametrize("account", [{}, NETTING])
def test_a_stop_that_the_broker_dropped_is_set(make_rig, account):
    rig = make_rig(account=SimulatedAccount(**account)).start()
    rig.mt5.faults.outcomes.append(Outcome(10009, 1.0, drops_stops=True))
    (held,) = rig.next_bar(BUY).positions
    assert held.sl_points == round(rig.mt5.sent[0].request.sl * 1e5)
    assert len(rig.heard("stop_missing")) == 1


def test_a_removed_stop_whose_level_was_passed_is_set_as_near_as_the_broker_allows(make_rig):
    instruments = symbol(floating_stops_level=70)
    rig = make_rig(instruments=instruments, account=SimulatedAccount(1e6)).start()
    (held,) = rig.next_bar(BUY).positions
    rig.mt5.user.set_stops(held.identifier)
    instruments[0].spike_points = -3_000
    rig.run(10)
    assert 70 <= rig.mt5.broker.closing_points(instruments[0], BUY) - held.sl_points < 100


def test_short_or_stale_history_is_waited_for(rig):
    faults = rig.mt5.faults
    faults.history_bars = 30
    assert "Waiting for history" in rig.next_bar(BUY).why()
    faults.history_bars, faults.bars_behind = None, 1
    assert ("catch up" in rig.run(3).why(), rig.mt5.sent) == (True, [])
    faults.bars_behind = 0
    assert rig.run(3).exposure == [0.1]


def test_two_late_entries_of_different_sizes_each_find_their_own_ticket(make_rig):
    rig = make_rig(one_market(volume=0.01)).start()
    rig.mt5.faults.history_lag_seconds = rig.mt5.faults.positions_lag_seconds = 4 * 3600
    rig.mt5.faults.outcomes.extend([Outcome(None, 1.0)] * 2)
    rig.next_bar(BUY).config |= one_market(volume=0.1)
    rig.start().run(70).next_bar(BUY).mt5.set_online(False)
    rig.clock.sleep(5 * 3600)
    rig.mt5.set_online(True)
    rig.run(5)

    entries = [order for order in rig.journal.latest_orders(9) if order.is_entry][-2:]
    sent = rig.mt5.sent[:2]
    assert {(o.ticket, o.volume) for o in entries} == {(s.order, s.request.volume) for s in sent}


def test_a_late_entry_is_traced_though_its_order_took_the_ticket_of_a_smaller_one(make_rig):
    rig = make_rig(one_market(volume=0.01)).start()
    late = (Outcome(None, 1.0, after_seconds=seconds, listed=False) for seconds in (3_630, 200))
    rig.mt5.faults.outcomes.extend(late)
    rig.next_bar(BUY).config |= one_market(volume=0.1)

    rig.start().run(70).next_bar(BUY).run(300, step=5)

    assert {position.id for position in rig.journal.latest_positions(9)} == {
        sent.order for sent in rig.mt5.sent[:2]
    }
    # One is no longer the newest, and the other is larger than the order that it is booked to.
    assert [trade.exit_reason for trade in rig.journal.trades()] == ["surplus", "surplus"]
    assert (rig.exposure, rig.heard("halted")) == ([], [])
