"""The whole product on a generated market: the real daemon and trainer, a simulated terminal."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from pathlib import Path

from metagate.api.live import Launch
from metagate.core.bars import Bars
from metagate.core.config import load_settings
from metagate.core.errors import InputError, MetagateError
from metagate.core.timeframes import HOUR, to_datetime
from metagate.daemon.broker.mt5 import Terminal
from metagate.daemon.runtime import logs
from metagate.daemon.runtime.worker import Worker
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.records import Position
from metagate.simulator.clock import SimulatedClock
from metagate.simulator.markets import generate, write_export
from metagate.simulator.terminal import ServerClock, SimulatedSymbol, SimulatedTerminal

CONFIG = """\
# Written by `metagate demo`, which replaces this folder's state when it runs again.
[[markets]]
symbol = "DEMO"
timeframe = "H1"
volume = 0.1
"""
BARS_FILE = "DEMO_H1.csv"
_START, _END = datetime(2024, 1, 8, 9), datetime(2024, 1, 19, 20)  # over one Saturday


def prepare(out: Path, overrides: list[str]) -> tuple[Launch, Bars]:
    config = out.absolute() / "config.toml"
    if config.is_file() and config.read_bytes() == CONFIG.encode():
        shutil.rmtree(out / "state", ignore_errors=True)
    elif config.exists() or (out / "state").exists():
        raise InputError(f"{out} holds a config or state of its own. Give --out another folder.")
    out.mkdir(parents=True, exist_ok=True)
    config.write_bytes(CONFIG.encode())
    bars = generate(15_600, seed=7, edge=0.6, symbol="DEMO", end=datetime(2024, 7, 1))
    write_export(bars, out / BARS_FILE)
    return Launch(load_settings(config, overrides), config, overrides), bars


def trade(launch: Launch, bars: Bars, say: Callable[[str], None]) -> list[Position]:
    """Two simulated weeks. Returns the closed trades."""
    server_clock = ServerClock()
    start, end = (server_clock.to_utc(bars.time[bars.index_of(at)]) for at in (_START, _END))
    clock, settings = SimulatedClock(start), launch.settings
    mt5 = SimulatedTerminal(clock, [SimulatedSymbol(bars)], server_clock=server_clock)

    def tell(text: str) -> None:
        say(f"{to_datetime(server_clock.from_utc(clock.time())):%a %d %b %H:%M}  {text}")

    def hear(alert: logs.Alert) -> None:
        if alert.event == "training_failed":
            raise MetagateError(alert.message)
        tell(alert.message)

    logs.configure(StateFolder(settings.state_dir).logs / "daemon.log", on_alert=hear)
    terminal = Terminal(mt5, settings.terminal)
    with closing(Worker(settings, terminal, clock, launch.start_training)) as worker:
        desk = next(iter(worker.engine.desks.values()))
        while clock.time() < end:
            worker.step()
            if child := worker.retraining.child:
                tell(
                    "Scheduled retraining, then a swap."
                    if desk.bundle
                    else "No model yet: training."
                )
                while child.poll() is None:
                    time.sleep(0.05)
            busy = worker.retraining.market or worker.engine.ledger.orders or not desk.decision
            clock.sleep(1 if busy else HOUR - clock.time() % HOUR)
        trades = worker.journal.trades()
    logs.configure()
    return trades
