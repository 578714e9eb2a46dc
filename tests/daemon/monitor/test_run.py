import os
import subprocess
import time
from datetime import timedelta

import psutil
import pytest
import requests

from metagate.core.registry import ModelRegistry
from metagate.core.timeframes import Timeframe, to_datetime
from metagate.daemon.runtime.child import kill_tree
from metagate.deploy.windows import under_wine
from metagate.simulator.clock import RunningClock, ServerClock
from metagate.simulator.markets import generate
from metagate.simulator.remote import serve
from metagate.simulator.terminal import SimulatedSymbol, SimulatedTerminal
from tests.bundles import write_bundle
from tests.commands import METAGATE
from tests.daemon.monitor.servers import eventually, free_port


@pytest.mark.slow
def test_a_running_daemon_serves_beats_and_alerts_in_little_memory(tmp_path, receiver):
    now, port = to_datetime(time.time()), free_port()
    bars = generate(3_000, timeframe=Timeframe.M1, end=now + timedelta(hours=10), weekends=False)
    write_bundle(ModelRegistry(tmp_path / "state/models/EURUSD_M1"), now, timeframe="M1")
    config = f'[monitor]\nport = {port}\n[[markets]]\nsymbol = "EURUSD"\ntimeframe = "M1"\n'
    secrets = (
        f"METAGATE_ALERT_URLS=json://{receiver.address}/s3cret\nMETAGATE_TOKEN=s3cret\n"
        f"METAGATE_HEARTBEAT_URL=http://{receiver.address}/beat/s3cret\n"
    )
    (tmp_path / "config.toml").write_text(config, encoding="utf-8")
    (tmp_path / "secrets.env").write_text(secrets, encoding="utf-8")
    terminal = SimulatedTerminal(
        RunningClock(speed=5), [SimulatedSymbol(bars)], server_clock=ServerClock.fixed()
    )

    def get(path):
        return requests.get(f"http://127.0.0.1:{port}{path}", auth=("", "s3cret"))

    with serve(terminal) as served, (tmp_path / "console.log").open("wb") as console:
        environment = os.environ | served.environment
        daemon = subprocess.Popen([*METAGATE, "run"], cwd=tmp_path, env=environment, stderr=console)
        try:
            eventually(lambda: any("Bought" in line for line in receiver.lines), 120)
            eventually(lambda: any("beat" in path for _, path, _ in receiver.calls))
            eventually(lambda: "Buy 0.01" in get("/").text and get("/healthz").ok)
            eventually(lambda: 'class="candles"' in get("/market/EURUSD_M1").text)
            assert get("/plotly.js").ok
            supervisor = psutil.Process(daemon.pid)
            family = [supervisor, *supervisor.children(recursive=True)]
            megabytes = [process.memory_info().rss / 2**20 for process in family]
            assert sum(megabytes) < 200 or under_wine()  # which counts itself in each process

            next(p for p in family[::-1] if "spawn_main" in str(p.cmdline())).kill()
            eventually(lambda: any("Starting another" in line for line in receiver.lines))
            eventually(lambda: "<h2>Restarted after a crash" in get("/").text)
        finally:
            kill_tree(daemon.pid)
            daemon.wait()

    assert not [path for path in tmp_path.rglob("*.log") if b"s3cret" in path.read_bytes()]
