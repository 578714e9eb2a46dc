"""What we hold, when the journal has lost it or the broker has changed it."""

import shutil

import pytest

from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import DAY
from metagate.simulator.constants import mt5 as codes
from metagate.simulator.terminal import Outcome, SimulatedAccount
from tests.bundles import RULE
from tests.daemon.mishaps import lose_journal

HEDGING_OR_NETTING = pytest.mark.parametrize("hedging", [True, False], ids=["hedging", "netting"])


@pytest.fixture(params=["restored", "emptied", "deleted", "second folder"])
def forgetful(request, make_rig, tmp_path):
    """A daemon whose journal does not know its long position."""
    rig = make_rig().start(rule=RULE._replace(max_age_bars=4))
    state = rig.settings.state_dir
    rig.next_bar(BUY).next_bar(FLAT).worker.close()
    old = (state / "journal.sqlite").read_bytes()
    rig.start().next_bar(BUY).worker.close()
    if request.param == "second folder":
        shutil.copytree(state / "models", tmp_path / "second" / "models")
        rig.config["state_dir"] = tmp_path / "second"
    else:
        lose_journal(state)
    if request.param in ("restored", "emptied"):
        (state / "journal.sqlite").write_bytes(old if request.param == "restored" else b"")
    return rig.start()


def test_it_halts_and_does_not_enter_beside_its_own_position(forgetful):
    assert forgetful.next_bar(BUY).command("resume").next_bar().exposure == [0.1]
    assert "metagate adopt" in forgetful.heard("halted")[0]
    assert "metagate adopt" in forgetful.why()


def test_flatten_closes_and_books_it(forgetful):
    (held,) = forgetful.positions

    assert forgetful.command("flatten").exposure == []

    trade = forgetful.journal.trades()[-1]
    assert (trade.id, trade.exit_reason) == (held.identifier, "flatten")
    assert forgetful.command("resume").next_bar(SELL).exposure == [-0.1]


def test_an_adopted_position_keeps_its_age_and_is_traded_on(forgetful):
    (held,) = forgetful.positions
    forgetful.next_bar(FLAT).command("adopt")

    assert forgetful.next_bar(BUY).start().next_bar().positions == [held]
    assert forgetful.why() is None
    assert forgetful.next_bar().exposure == []
    assert forgetful.journal.trades()[-1].exit_reason == "time_limit"


def test_a_position_that_is_adopted_without_a_stop_gets_the_rules(rig):
    rig.mt5.user.trade("EURUSD", BUY, 0.1, rig.strategy.market.magic)

    (held,) = rig.run(2).command("adopt").run(2).positions
    assert 0.95 * held.open_points < held.sl_points < held.open_points


@pytest.mark.parametrize(("first", "held"), [(BUY, 0.14), (SELL, 0.06)], ids=["added", "reversed"])
def test_a_netted_position_that_two_lost_entries_made_is_adopted(make_rig, first, held):
    rig = make_rig(account=SimulatedAccount(hedging=False)).start()
    for side, volume in ((first, 0.04), (BUY, 0.1)):
        rig.mt5.user.trade("EURUSD", side, volume, rig.strategy.market.magic)

    assert rig.run(2).command("adopt").run(200, step=5).exposure == [held]
    assert rig.why() is None
    assert rig.positions[0].sl_points
    assert rig.next_bar(SELL).exposure == [-0.1]


@pytest.mark.parametrize("history_lag", [0, 100])
@pytest.mark.parametrize("our_side", [BUY, SELL], ids=["added", "reduced"])
@pytest.mark.parametrize("command", ["adopt", "flatten"])
def test_anothers_netted_position_that_took_our_magic_is_left_alone(
    make_rig, command, our_side, history_lag
):
    rig = make_rig(account=SimulatedAccount(hedging=False)).start()
    rig.mt5.faults.history_lag_seconds = history_lag
    rig.mt5.user.trade("EURUSD", BUY, 0.3)
    rig.run(1).mt5.user.trade("EURUSD", our_side, 0.1, rig.strategy.market.magic)

    rig.run(2).command(command).run(200, step=5).next_bar(SELL)
    assert not rig.mt5.sent
    assert "Someone else traded" in rig.heard("halted")[-1]


def test_one_flatten_does_not_go_on_closing_another_daemons_positions(rig):
    rig.command("flatten").mt5.user.trade("EURUSD", BUY, 0.1, rig.strategy.market.magic)

    assert rig.run(5).exposure == [0.1]


def test_adopt_ties_the_folder_to_a_renamed_server(rig):
    rig.next_bar(BUY).mt5.back_office.rename_server("New-Name")
    assert "metagate adopt" in rig.start().why()

    rig.run(100).command("adopt")

    assert rig.start().next_bar(SELL).exposure == [-0.1]


def test_adopt_never_ties_the_folder_to_another_login(rig):
    rig.next_bar(BUY).mt5.switch_account(SimulatedAccount(login=2))

    rig.command("adopt").next_bar(SELL)

    assert (rig.exposure, "account 2" in rig.why()) == ([], True)


@HEDGING_OR_NETTING
@pytest.mark.parametrize("ratio", [4, 0.5])
@pytest.mark.parametrize("lag", [0, 20])
def test_a_split_position_is_kept_with_its_stop_and_booked(make_rig, hedging, ratio, lag):
    rig = make_rig(account=SimulatedAccount(hedging=hedging)).start().next_bar(BUY)
    stop, (before,) = rig.positions[0].sl_points, rig.journal.open_positions()
    rig.mt5.faults.history_lag_seconds = lag

    rig.mt5.back_office.split_stock("EURUSD", ratio, keeps_stops=False)

    assert rig.run(40).start().next_bar().exposure == [0.1 * ratio]
    assert rig.positions[0].sl_points == pytest.approx(stop / ratio, abs=1)
    (trade,) = rig.next_bar(FLAT, seconds=40).journal.trades()
    assert (trade.volume, trade.exit_reason) == (0.1 * ratio, "gate_shut")
    assert trade.entry_price == pytest.approx(before.entry_price / ratio)
    assert trade.profit == pytest.approx(rig.mt5.books.balance - SimulatedAccount().balance)


def test_a_position_that_the_broker_closes_for_good_is_booked(rig):
    (held,) = rig.next_bar(BUY).positions

    rig.mt5.broker.close(held, codes.DEAL_REASON_SPLIT)

    (trade,) = rig.run(700, step=10).journal.trades()
    assert (trade.id, trade.exit_reason) == (held.identifier, "broker")


def test_an_entry_is_not_taken_for_a_forgotten_one_after_a_start_at_an_unknown_time(rig):
    rig.next_bar(BUY).next_bar(FLAT).worker.close()
    lose_journal(rig.settings.state_dir)
    rig.clock.jump(-9 * DAY)
    bad_data = rig.mt5.instruments["EURUSD"].bad_data
    bad_data.quote = "zero"
    rig.start()
    bad_data.quote = None
    rig.mt5.faults.outcomes.append(Outcome(None, fills=1))

    rig.run(20).next_bar(BUY, seconds=10)

    assert [position.id for position in rig.journal.open_positions()] == [
        rig.positions[0].identifier
    ]
    assert (rig.journal.trades(), rig.heard("halted")) == ([], [])


def test_an_exit_sent_by_a_fast_host_clock_is_found_among_the_deals(rig):
    rig.next_bar(BUY).worker.close()
    rig.clock.jump(9 * DAY)
    bad_data = rig.mt5.instruments["EURUSD"].bad_data
    bad_data.quote = "zero"
    rig.mt5.faults.failing_calls["copy_rates_from_pos"] = 10_000
    assert rig.start().command("flatten").exposure == []
    bad_data.quote = None
    rig.mt5.faults.failing_calls.clear()

    assert rig.run(20).journal.unsettled_orders() == []
