"""A dry run is the real engine, with all its guards, on a paper broker."""

import pytest

import metagate
from metagate.core.archive import archive_path, read_archive
from metagate.core.rule import BUY, FLAT, SELL
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol
from tests.bundles import RULE
from tests.daemon.rig import Rig
from tests.daemon.test_risk import NO_STOP, move, still_bars


def held(rig):
    return [position.side for position in rig.journal.open_positions()]


def test_it_makes_the_trades_of_a_real_run_and_sends_nothing(tmp_path):
    def trade(dry_run):
        rig = Rig(tmp_path / str(dry_run)).start(dry_run=dry_run)
        for side in (BUY, BUY, SELL, FLAT, BUY):
            rig.next_bar(side)
        trades = rig.command("flatten").journal.trades()
        return rig, [
            (t.side, t.entry_price, t.exit_price, t.exit_reason, round(t.profit, 2)) for t in trades
        ]

    (_, real_trades), (paper, paper_trades) = trade(False), trade(True)

    assert paper_trades == real_trades
    assert len(paper_trades) == 3
    assert paper.mt5.sent == []
    assert not (paper.settings.state_dir / "journal.sqlite").exists()


def test_a_pause_blocks_it(make_rig):
    rig = make_rig().start(dry_run=True).command("pause").next_bar(BUY)

    assert held(rig) == []
    assert "Paused" in rig.strategy.decision.outcome


def test_it_begins_paused_if_a_real_run_would_and_ends_only_its_own_pause(make_rig):
    rig = make_rig()
    metagate.pause(settings=rig.config)
    assert held(rig.start(dry_run=True).next_bar(BUY)) == []

    assert held(rig.command("resume").next_bar(BUY)) == [BUY]
    assert rig.start().next_bar(BUY).exposure == []


def test_a_resume_between_two_dry_runs_ends_the_inherited_pause(make_rig):
    rig = make_rig()
    metagate.pause(settings=rig.config)
    rig.start(dry_run=True).worker.close()

    metagate.resume(settings=rig.config)

    assert held(rig.start(dry_run=True).next_bar(BUY)) == [BUY]


@pytest.mark.parametrize(("verdict", "sides"), [("proven", [BUY]), ("unproven", [])])
def test_a_real_account_needs_a_proven_verdict_but_not_allow_real_money(make_rig, verdict, sides):
    rig = make_rig(account=SimulatedAccount(demo=False)).start(dry_run=True, outcome=verdict)

    assert (held(rig.next_bar(BUY)), rig.mt5.sent) == (sides, [])


@pytest.mark.parametrize(
    ("rule", "dollars", "reason"),
    [
        (RULE, -200, "stop"),
        (RULE._replace(take_profit_multiple=2), 200, "take_profit"),
        (NO_STOP, -600, "daily_loss"),
    ],
)
def test_stops_and_loss_limits_close_a_paper_position(make_rig, rule, dollars, reason):
    rig = make_rig(None, [SimulatedSymbol(still_bars())]).start(dry_run=True, rule=rule)

    (trade,) = move(rig.next_bar(BUY), dollars).journal.trades()

    assert trade.exit_reason == reason
    assert trade.profit == pytest.approx(dollars, abs=10)


def test_a_paper_position_outlasts_a_restart_on_any_account(make_rig):
    rig = make_rig().start(dry_run=True).next_bar(BUY).next_bar(SELL)
    rig.mt5.switch_account(SimulatedAccount(login=2))

    assert held(rig.start(dry_run=True).next_bar(SELL)) == [SELL]
    assert held(rig.next_bar(BUY)) == [BUY]
    assert [trade.side for trade in rig.journal.trades()] == [BUY, SELL]


def test_paper_deals_do_not_teach_a_training_that_trading_is_free(make_rig):
    rig = make_rig().start(dry_run=True).next_bar(BUY).next_bar(FLAT).command("retrain").run(5)

    costs = read_archive(archive_path(rig.settings.state_dir, "EURUSD_H1")).costs
    assert (len(rig.journal.trades()), costs.commission_points) == (1, None)


@pytest.mark.parametrize("side", [BUY, SELL])
@pytest.mark.parametrize("fault", ["tenfold", "zero"])
def test_a_false_quote_reaches_no_paper_stop_or_take_profit(make_rig, side, fault):
    rig = make_rig().start(dry_run=True, rule=RULE._replace(take_profit_multiple=12)).next_bar(side)
    bad_data = rig.mt5.instruments["EURUSD"].bad_data
    bad_data.quote = fault
    rig.run(3)
    bad_data.quote = None

    assert held(rig.run(3)) == [side]
    assert not rig.journal.account.halt
