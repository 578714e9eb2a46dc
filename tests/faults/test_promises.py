"""Each promise to the user holds in a scripted case, and its audit catches a planted bug."""

import math

import pytest

from metagate.api import control
from metagate.core.rule import BUY, SELL
from metagate.daemon.data.watchdog import Watchdog
from metagate.daemon.risk.pre_trade import PreTradeChecks
from metagate.daemon.runtime import worker
from metagate.daemon.state.journal import Journal
from tests.faults.world import World


def run(world, minutes, side=None):
    for signals in world.signals.values():
        signals.forced |= {world.clock.monotonic(): side} if side else {}
    for _ in range(minutes * 12):
        world.step()
        world.clock.sleep(5)


def lose_journal(world):
    world.host.kill()
    world.host.disk.restore(b"")
    world.audit.journal_replaced()
    world.promises.journal_replaced()


def flatten_after_losing_the_journal(world):
    run(world, 1, BUY)
    lose_journal(world)
    assert world.command("flatten")


def believe_the_journal(monkeypatch):
    monkeypatch.setattr(control, "_flatten_alone", lambda _, journal: journal.open_positions())


def pause_and_lose_the_journal(world):
    assert world.command("pause")
    lose_journal(world)
    run(world, 2, BUY)


def keep_pauses_only_in_the_journal(monkeypatch):
    monkeypatch.setattr(worker, "keep_marks", lambda *_: None)


def reach_the_drawdown_limit(world):
    world.loss_limits["account.max_drawdown_percent"] = 0.000001
    world.host.save_config(world.config_text())
    run(world, 2, BUY)
    run(world, 2, SELL)
    assert world.host.worker.journal.account.halt


def ignore_halts(monkeypatch):
    monkeypatch.setattr(PreTradeChecks, "_paused_or_halted", lambda *_: None)


def let_the_bars_fall_behind(world):
    run(world, 1)
    world.mt5.faults.bars_behind = 1
    run(world, 8)


def switch_off_the_watchdog(monkeypatch):
    monkeypatch.setattr(Watchdog, "check", lambda *_: None)


@pytest.mark.parametrize("planted", [False, True])
@pytest.mark.parametrize(
    ("promise", "case", "plant"),
    [
        ("flatten", flatten_after_losing_the_journal, believe_the_journal),
        ("pause", pause_and_lose_the_journal, keep_pauses_only_in_the_journal),
        ("halt", reach_the_drawdown_limit, ignore_halts),
        ("silence", let_the_bars_fall_behind, switch_off_the_watchdog),
    ],
)
def test_a_broken_promise_is_caught(monkeypatch, promise, case, plant, planted):
    if planted:
        plant(monkeypatch)
    with World(2, "hedging", plain=True) as world:
        case(world)
    broken = {violation.partition(":")[0] for violation in world.audit.violations}
    assert broken == ({promise} if planted else set())


def test_flatten_waits_for_a_position_that_only_the_deals_show_yet():
    with World(2, "hedging", plain=True) as world:
        world.mt5.faults.positions_lag_seconds = 20
        run(world, 0, BUY)
        while not world.mt5.books.positions:
            world.step()
            world.clock.sleep(1)
        world.host.kill()
        world.mt5.faults.positions_lag_seconds = 0
        assert world.command("flatten")
        assert not world.mt5.books.positions


def test_a_position_whose_magic_was_zeroed_is_still_known_after_the_journal_is_lost():
    with World(2, "hedging", plain=True) as world:
        run(world, 1, BUY)
        held = next(iter(world.mt5.books.positions.values()))
        world.mt5.broker.set_stops(held, held.sl_points, 0, magic=0)
        lose_journal(world)
        run(world, 2)
        assert world.command("flatten")
        assert (world.audit.violations, world.mt5.books.positions) == ([], {})


@pytest.mark.parametrize("daemon_is_up", [True, False])
def test_a_zeroed_magic_is_not_taken_for_anothers_while_the_history_fails(daemon_is_up):
    with World(2, "hedging", plain=True) as world:
        run(world, 1, BUY)
        for held in (before := dict(world.mt5.books.positions)).values():
            world.mt5.broker.set_stops(held, held.sl_points, 0, magic=0)
        lose_journal(world)
        world.mt5.books.deals.unheard = {d.ticket: math.inf for d in world.mt5.books.deals.records}
        if daemon_is_up:
            run(world, 4, BUY)
        assert world.mt5.books.positions == before
        assert not world.command("flatten")

        world.mt5.books.deals.unheard.clear()
        assert world.command("flatten")
        assert (world.audit.violations, world.mt5.books.positions) == ([], {})


def test_a_halt_outlasts_a_power_cut():
    with World(2, "netting", plain=True) as world:
        run(world, 1, BUY)
        world.mt5.user.close(world.mt5.user.trade("EURUSD", BUY, 0.1))
        run(world, 1)
        world.host.disk.cut_power()
        with Journal.reading(world.host.folder.journal) as journal:
            assert "Someone else traded" in journal.market("EURUSD_M1").halt


def test_flatten_needs_neither_the_journal_nor_a_market_in_the_config():
    with World(2, "hedging", plain=True) as world:
        run(world, 1, BUY)
        assert world.mt5.books.positions
        lose_journal(world)
        world.host.save_config("")
        assert world.command("flatten")
        assert not world.mt5.books.positions


def test_a_pause_needs_neither_the_journal_nor_a_market_in_the_config():
    with World(2, "hedging", plain=True) as world:
        world.host.save_config("")
        world.host.folder.journal.touch()
        assert world.command("pause")
        run(world, 2, BUY)
        assert not world.mt5.sent
