"""docs/first-day.md in real processes, through a crash, a restart and an alert."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from metagate.core.timeframes import Timeframe, to_datetime
from metagate.daemon.runtime.child import kill_tree
from metagate.deploy import windows
from metagate.simulator.clock import RunningClock, ServerClock
from metagate.simulator.markets import generate
from metagate.simulator.remote import serve
from metagate.simulator.terminal import SimulatedSymbol, SimulatedTerminal
from tests.commands import METAGATE
from tests.daemon.monitor.servers import receiving


def until(condition, meanwhile=lambda: None):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        meanwhile()
        time.sleep(0.5)
    return found


@pytest.mark.slow
def test_from_init_to_an_order_and_through_a_crash(tmp_path):
    clock, config = RunningClock(), tmp_path / "config.toml"
    start = to_datetime(ServerClock().from_utc(clock.time()) - 4_000 * Timeframe.H1.seconds)
    bars = generate(5_000, edge=0.8, symbol="EURUSDm", start=start, weekends=False)
    mt5 = SimulatedTerminal(clock, [SimulatedSymbol(bars)])

    with serve(mt5) as served, receiving() as inbox:
        options = {"cwd": tmp_path, "env": os.environ | served.environment}

        def metagate(*arguments):
            # Not stderr: Wine's desktop process inherits that pipe, and holds it open.
            command = [*METAGATE, *arguments, "--json"]
            ran = subprocess.run(command, stdout=subprocess.PIPE, timeout=120, **options)
            assert ran.returncode == 0, ran
            return json.loads(ran.stdout)

        def heard(words):
            return any(words in line for line in inbox.lines)

        def next_bar():
            with served:
                if not mt5.books.positions and heard("Bundle"):
                    clock.advance_to((clock.time() // 3600 + 1) * 3600)
            time.sleep(1)

        def worker():
            status = metagate("status")
            return status["connected"] and status

        @contextmanager
        def service():
            """On Windows, the task's own command line, which has no standard streams."""
            command, flags = [*METAGATE, "run"], 0
            if sys.platform == "win32":
                command, flags = windows.command(config, []), subprocess.DETACHED_PROCESS
            with subprocess.Popen(command, creationflags=flags, **options) as process:
                try:
                    yield process
                finally:
                    kill_tree(process.pid)

        assert metagate("init", "--not-funded", "--set=monitor.enabled=false")["from_terminal"]
        secrets = f"METAGATE_ALERT_URLS='json://{inbox.address}'"
        (tmp_path / "secrets.env").write_text(secrets, encoding="utf-8")
        assert metagate("doctor", "--test-order")["ok"]

        with service() as supervisor:
            until(lambda: heard("EURUSDm at"), next_bar)
            (held,) = mt5.books.positions
            first = until(worker)["pid"]
            psutil.Process(first).kill()
            until(lambda: heard("Starting another"))
            second = until(worker)["pid"]
            supervisor.kill()  # as Task Scheduler ends a task
            until(lambda: not metagate("status")["running"])
        with service():
            (market,) = until(worker)["markets"]

    assert first != second
    assert [position["id"] for position in market["positions"]] == [held]
    assert (list(mt5.books.positions), len(mt5.sent)) == ([held], 3)  # two were the test order's
