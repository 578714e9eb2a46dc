"""The supervisor, with real processes and a served terminal."""

import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

from metagate.core.errors import InputError
from metagate.core.settings import TerminalSettings
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.runtime import logs, supervisor
from metagate.simulator.clock import SimulatedClock
from metagate.simulator.remote import ADDRESS_VARIABLE, RemotePackage, serve
from metagate.simulator.terminal import SimulatedTerminal

SILENCE_SECONDS = 1
TERMINAL = [sys.executable, "-c", "import time; time.sleep(600)"]


def connect_and_hang(address, report, lifeline):
    """The first worker writes down its children once it has connected. The second ends the test."""
    if not lifeline.first_start:
        raise InputError("the second worker has started")
    MT5Broker(RemotePackage(address), TerminalSettings(), pulse=lifeline.beat).connect()
    report.write_text(str(psutil.Process().children()[0].pid))
    lifeline.beat()
    time.sleep(600)


@pytest.fixture
def alerts(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    heard = []
    logs.configure(on_alert=lambda alert: heard.append(alert.message))
    return heard


def test_a_slow_start_is_waited_for_and_the_terminal_outlives_a_hung_worker(tmp_path, alerts):
    mt5, report = SimulatedTerminal(SimulatedClock(1e9), []), tmp_path / "pid"
    mt5.faults.terminal_closed, mt5.faults.start_command = True, TERMINAL
    mt5.faults.start_seconds = 2 * SILENCE_SECONDS
    with serve(mt5) as served:
        work = partial(connect_and_hang, served.environment[ADDRESS_VARIABLE], report)
        with pytest.raises(InputError, match="second worker"):
            supervisor.supervise(work, SILENCE_SECONDS, print)
    terminal = psutil.Process(int(report.read_text()))
    try:
        assert terminal.status() != psutil.STATUS_ZOMBIE
        assert "fell silent" in alerts[0]
    finally:
        with suppress(psutil.Error):
            terminal.kill()


def hang_while_connecting(lifeline):
    if not lifeline.first_start:
        raise InputError("the second worker has started")
    lifeline.beat(connecting_seconds=0.1)
    time.sleep(600)


def test_a_connection_attempt_that_never_returns_is_named_as_the_cause(alerts):
    with pytest.raises(InputError, match="second worker"):
        supervisor.supervise(hang_while_connecting, SILENCE_SECONDS, print)
    assert "never answered its attempt to connect" in alerts[0]
