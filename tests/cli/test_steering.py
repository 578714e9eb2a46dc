"""`status`, `trades`, `pause`, `resume`, `flatten` and `run`, as the user types them."""

import csv
import os
import signal
import subprocess
import sys
import time
from importlib.util import find_spec

import pytest

from metagate.core.rule import BUY, FLAT
from metagate.simulator.clock import RunningClock, ServerClock
from metagate.simulator.remote import serve
from metagate.simulator.terminal import SimulatedSymbol, SimulatedTerminal
from tests.commands import METAGATE
from tests.daemon.rig import START, Rig, hourly_bars

CONFIG = 'monitor.enabled = false\n[[markets]]\nsymbol = "{}"\ntimeframe = "H1"\nvolume = 0.1\n'


def stopped_daemon(folder, monkeypatch, symbol="EURUSD"):
    """It has closed one trade, and left one position open."""
    (folder / "config.toml").write_text(CONFIG.format(symbol))
    rig = Rig(folder / "state", instruments=[SimulatedSymbol(hourly_bars(symbol))])
    rig.start().next_bar(BUY).next_bar(FLAT).next_bar(BUY).worker.close()
    monkeypatch.setitem(sys.modules, "MetaTrader5", rig.mt5.for_another_process())
    return rig


@pytest.fixture
def rig(tmp_path, monkeypatch):
    return stopped_daemon(tmp_path, monkeypatch)


def test_status_answers_from_the_journal_when_the_daemon_is_down(cli, rig):
    status = cli("status", "--json").json

    (market,) = status["markets"]
    assert (status["state"], market["trading"]) == ("stopped", False)
    assert [(held["side"], held["volume"]) for held in market["positions"]] == [("buy", 0.1)]
    assert market["last_decision"]["bar_time"] == "2024-01-09T12:00:00"
    assert "Stopped. The daemon is not running." in cli("status").out


def test_status_says_when_the_config_has_moved_on(cli, rig):
    rig.write_bundle(settings=rig.settings.markets[0].trained_with())

    assert "config" not in cli("status").out
    assert "rule.stop_multiple" in cli("status", "--set", "rule.stop_multiple=3").out


def test_flatten_works_with_the_daemon_down_and_pauses(cli, rig):
    rig.mt5.user.trade("EURUSD", BUY, 0.5)

    assert cli("flatten", "--json").json["running"] is False

    assert rig.exposure == [0.5]
    assert cli("trades", "--json").json["trades"][-1]["exit_reason"] == "flatten"
    assert rig.start().next_bar(BUY).exposure == [0.5]


def test_flatten_that_cannot_reach_the_terminal_says_so_and_is_remembered(cli, rig):
    rig.mt5.faults.terminal_down = True

    ran = cli("flatten")

    assert (ran.status, "not flat" in ran.err) == (1, True)
    rig.mt5.faults.terminal_down = False
    assert rig.start().exposure == []


def test_resume_names_a_loss_halt_that_it_leaves_in_force(cli, rig):
    rig.mt5.instruments["EURUSD"].spike_points = -6_000
    rig.start().run(5).worker.close()

    assert "--halt daily_loss" in cli("resume", "--market", "EURUSD_H1").err
    assert cli("resume", "--halt", "weekly").status == 2
    assert cli("resume", "--halt", "daily_loss", "--json").json["halt"] is None
    assert cli("status", "--json").json["halt"] is None


def test_pause_and_resume_reach_a_stopped_daemon(cli, rig):
    cli("pause", "--market", "eurusd_h1")
    assert cli("status", "--json").json["markets"][0]["paused"]

    cli("resume")
    assert not cli("status", "--json").json["markets"][0]["paused"]


def test_an_unknown_market_or_folder_is_refused(cli, tmp_path):
    assert "config.toml" in cli("flatten").err
    (tmp_path / "config.toml").write_text(CONFIG.format("EURUSD"))

    ran = cli("pause", "--market", "EURUSD_H2")

    assert (ran.status, "Did you mean 'EURUSD_H1'" in ran.err) == (2, True)


def test_a_brokers_symbol_stays_text_in_a_spreadsheet(cli, tmp_path, monkeypatch):
    stopped_daemon(tmp_path, monkeypatch, symbol="=1+1")

    assert cli("trades", "--csv", "trades.csv").status == 0

    with (tmp_path / "trades.csv").open(newline="") as file:
        assert [row["symbol"] for row in csv.DictReader(file)] == ["'=1+1"]


@pytest.mark.skipif(bool(find_spec("MetaTrader5")), reason="the package is installed here")
def test_run_without_the_package_names_the_remedy(cli, tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG.format("EURUSD"))

    ran = cli("run")

    assert (ran.status, "Windows" in ran.err) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="one process cannot signal another there")
@pytest.mark.parametrize("stop", ["SIGTERM", "Ctrl-C"])
def test_a_running_daemon_obeys_stands_alone_and_stops_cleanly(cli, tmp_path, stop):
    (tmp_path / "config.toml").write_text(CONFIG.format("EURUSD"))
    Rig(tmp_path / "state").write_bundle()
    bars = hourly_bars()
    clock = RunningClock(ServerClock().to_utc(int(bars.time[bars.index_of(START)])))
    terminal = SimulatedTerminal(clock, [SimulatedSymbol(bars)])

    def wait_for_a_position():
        deadline = time.monotonic() + 60
        while not cli("status", "--json").json["markets"][0]["positions"]:
            assert daemon.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)

    with serve(terminal) as served:
        options = {"env": os.environ | served.environment, "stderr": subprocess.PIPE, "text": True}
        daemon = subprocess.Popen([*METAGATE, "run"], start_new_session=True, **options)
        try:
            wait_for_a_position()
            second = subprocess.run([*METAGATE, "run"], timeout=60, **options)
            assert (second.returncode, "already running" in second.stderr) == (2, True)
            assert cli("flatten", "--json").json["running"]
            assert cli("resume").status == 0
            clock.advance_to(clock.true_time() + 3_600)
            wait_for_a_position()
        finally:
            if stop == "SIGTERM":
                daemon.terminate()
            else:
                os.killpg(daemon.pid, signal.SIGINT)
            logged = daemon.communicate(timeout=30)[1]

    assert (daemon.returncode, "Traceback" in logged, "stopped" in logged) == (0, False, True)
    assert len(terminal.books.positions) == 1
    assert cli("status", "--json").json["state"] == "stopped"
