"""The whole product on a generated market: the real daemon and trainer, a simulated terminal."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from metagate.api.arguments import File
from metagate.api.backtest import BacktestResult, backtest
from metagate.api.notes import note
from metagate.api.run import start_training
from metagate.core.bars import Bars
from metagate.core.config import Config, load_config
from metagate.core.errors import InputError, MetagateError
from metagate.core.outputs import check_output_folder
from metagate.core.overrides import Overrides, dotted
from metagate.core.summary import Summarised
from metagate.core.timeframes import HOUR, to_datetime
from metagate.daemon.broker.mt5 import MT5Broker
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
PLANTED = "This market is generated and its edge is planted. Expect none in a real one."
BARS_FILE = "DEMO_H1.csv"
_REPORT = "report.html"
_START, _END = datetime(2024, 1, 8, 9), datetime(2024, 1, 19, 20)  # over one Saturday


@dataclass(frozen=True, eq=False, repr=False)
class DemoResult(Summarised):
    live_trades: int
    live_profit: float
    backtest: BacktestResult  # of the newest bundle, on the months after its training
    report: Path
    bars_file: Path

    def summary(self) -> dict[str, Any]:
        """What `metagate demo --json` prints."""
        live = {"live_trades": self.live_trades, "live_profit": self.live_profit}
        tested = self.backtest.summary()
        units = tested["units"] | {"live_profit": "USD"}
        return tested | live | {"report": self.report, "planted": True, "units": units}


def demo(
    out: File = "metagate-demo",
    *,
    settings: Overrides | None = None,
    say: Callable[[str], None] = note,
) -> DemoResult:
    """Train, trade and retrain on a generated market. `say` is told what happens meanwhile."""
    folder = Path(out)
    config, bars = _prepare(folder, settings)
    say(PLANTED)
    trades = _trade(config, bars, say)
    tested = backtest(bars, config=config.path, settings=settings)
    report = folder.absolute() / _REPORT
    replace(tested, title="Demo backtest, with a planted edge,").write_report(report)
    profit = round(sum(each.profit for each in trades), 2)
    return DemoResult(len(trades), profit, tested, report, folder / BARS_FILE)


def _prepare(out: Path, overrides: Overrides | None) -> tuple[Config, Bars]:
    if "state_dir" in dotted(overrides):
        raise InputError("The demo keeps its state under --out, away from any real one. Use that.")
    check_output_folder(out)
    config = out.absolute() / "config.toml"
    if config.is_file() and config.read_bytes() == CONFIG.encode():
        shutil.rmtree(out / "state", ignore_errors=True)
    elif config.exists() or (out / "state").exists():
        raise InputError(f"{out} holds a config or state of its own. Give --out another folder.")
    elif any((out / name).exists() for name in (BARS_FILE, _REPORT)):
        raise InputError(f"{out} holds a {_REPORT} or {BARS_FILE}. Give --out another folder.")
    out.mkdir(parents=True, exist_ok=True)
    config.write_bytes(CONFIG.encode())
    bars = generate(15_600, seed=7, edge=0.6, symbol="DEMO", end=datetime(2024, 7, 1))
    write_export(bars, out / BARS_FILE)
    return load_config(config, overrides), bars


def _trade(config: Config, bars: Bars, say: Callable[[str], None]) -> list[Position]:
    """Two simulated weeks. Returns the closed trades."""
    server_clock = ServerClock()
    start, end = (server_clock.to_utc(bars.time[bars.index_of(at)]) for at in (_START, _END))
    clock, settings = SimulatedClock(start), config.settings
    mt5 = SimulatedTerminal(clock, [SimulatedSymbol(bars)], server_clock=server_clock)

    def tell(text: str) -> None:
        say(f"{to_datetime(server_clock.from_utc(clock.time())):%a %d %b %H:%M}  {text}")

    def hear(alert: logs.Alert) -> None:
        if alert.event == "training_failed":
            raise MetagateError(alert.message)
        tell(alert.message)

    logs.configure(StateFolder(settings.state_dir).logs / "daemon.log", on_alert=hear)
    broker = MT5Broker(mt5, settings.terminal)
    with closing(Worker(settings, broker, clock, partial(start_training, config))) as worker:
        strategy = next(iter(worker.engine.strategies.values()))
        while clock.time() < end:
            worker.step()
            if child := worker.retraining.child:
                tell("Scheduled retraining." if strategy.bundle else "No model yet: training.")
                while child.poll() is None:
                    time.sleep(0.05)
            in_flight = worker.engine.portfolio.orders_in_flight()
            busy = worker.retraining.market or in_flight or not strategy.decision
            clock.sleep(1 if busy else HOUR - clock.time() % HOUR)
        trades = [trade for trade in worker.journal.trades() if not trade.practice]
    logs.configure()
    return trades
