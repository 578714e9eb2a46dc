"""docs/first-day.md in real processes, through a crash, a restart and an alert."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from core.timeframes import Timeframe, to_datetime
from daemon.child import kill_tree
from deploy import windows
from simulator.clock import RunningClock, ServerClock
from simulator.markets import generate
from simulator.remote import serve
from simulator.terminal import Instrument, Terminal
from tests.commands import METAGATE


@contextmanager
def inbox():
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}", messages
        server.shutdown()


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
    mt5 = Terminal(clock, [Instrument(bars)])

    with serve(mt5) as served, inbox() as (url, messages):
        options = {"cwd": tmp_path, "env": os.environ | served.environment}

        def metagate(*arguments):
            ran = subprocess.run([*METAGATE, *arguments, "--json"], capture_output=True, **options)
            assert ran.returncode == 0, ran
            return json.loads(ran.stdout)

        def heard(words):
            return any(words in message["message"] for message in messages)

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
            is_windows = sys.platform == "win32"
            command = windows.command(config, []) if is_windows else [*METAGATE, "run"]
            with subprocess.Popen(command, **options) as process:
                try:
                    yield process
                finally:
                    kill_tree(process.pid)

        assert metagate("init", "--not-funded", "--set=monitor.enabled=false")["from_terminal"]
        (tmp_path / "secrets.env").write_text(f"METAGATE_ALERT_URLS='{url}'", encoding="utf-8")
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
