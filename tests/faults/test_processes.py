"""`metagate run` as real processes, killed and hung, against a broker that outlives them."""

import os
import random
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from functools import partial

import psutil
import pytest

from metagate.core.bundle import Bundle
from metagate.core.config import load_config
from metagate.core.registry import ModelRegistry
from metagate.core.rule import BUY, SELL
from metagate.daemon.monitor.running import read_snapshot
from metagate.daemon.runtime.child import kill_tree
from metagate.daemon.state import commands as control
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.simulator.clock import SimulatedClock
from metagate.simulator.markets import generate
from metagate.simulator.remote import serve
from metagate.simulator.terminal import (
    Outcome,
    ServerClock,
    SimulatedAccount,
    SimulatedSymbol,
    SimulatedTerminal,
)
from tests.bundles import RULE, logistic_model, write_bundle
from tests.commands import METAGATE
from tests.faults.audit import Audit

pytestmark = pytest.mark.slow

CONFIG = """
markets = [{ symbol = "EURUSD", timeframe = "M1", volume = 0.1 }]
terminal = { poll_seconds = 0.002, settle_seconds = 0.15, timeout_seconds = 1 }
risk = { max_signal_age_seconds = 29, max_orders_per_hour = 1000 }
training = { extension = "endless.py", history_bars = 2000 }
schedule = { cron = "" }
monitor = { enabled = false }
"""
OUTCOMES = (
    Outcome(None, fills=1.0),
    Outcome(None),
    Outcome(10012, fills=1.0, after_seconds=5),
    Outcome(10010, fills=0.4),
    Outcome(10004),
)


class Exchange(SimulatedTerminal):
    """Each quote moves its time on, so bars come as fast as the daemon asks."""

    def _order_send(self, unnamed, named, unpacked):
        self.audit.begin_step()
        self.audit.sending(*unnamed)
        self.faults.before_call("before send")
        reply = super()._order_send(unnamed, named, unpacked)
        self.faults.before_call("after send")
        return reply


class Site:
    """A config folder with a bundle that often turns, and the account that it trades."""

    def __init__(self, folder):
        (folder / "config.toml").write_text(CONFIG, encoding="utf-8")
        (folder / "endless.py").write_text("import time; time.sleep(3600)", encoding="utf-8")
        self.folder, self.settings = folder, load_config(folder / "config.toml").settings
        (self.market,) = self.settings.markets
        bars = generate(40_000, timeframe="M1", spread_points=2, weekends=False)
        store = ModelRegistry(self.settings.models_dir / self.market.name)
        main, rule = logistic_model((1e4, 0), 1e-3), RULE._replace(stop_multiple=2.0)
        bundle_id = write_bundle(store, datetime(2015, 1, 5), main=main, rule=rule, timeframe="M1")
        p_buy, _ = Bundle.load(store, bundle_id).signals(bars)
        sides = (BUY if p > 0.5 else SELL for p in p_buy)
        self.signals = {self.market.name: dict(zip(bars.time.tolist(), sides, strict=True))}

        clock, account = SimulatedClock(bars.time[3_000]), SimulatedAccount(balance=1e6)
        self.mt5 = Exchange(
            clock, [SimulatedSymbol(bars)], account, server_clock=ServerClock.fixed()
        )
        self.mt5.audit = self.audit = Audit(self)
        self.mt5.faults.before_call = self._before_call
        self.on_call, self.time_runs = lambda name: None, True
        self.note = print

    @contextmanager
    def running(self, served):
        with (self.folder / "stderr.txt").open("ab") as log:
            environment = os.environ | served.environment
            daemon = subprocess.Popen(
                [*METAGATE, "run"], cwd=self.folder, env=environment, stderr=log
            )
        try:
            yield daemon
        finally:
            if daemon.poll() is None:
                kill_tree(daemon.pid)
            daemon.wait()

    def finish(self, served, daemon):
        """Stops time just after the signal turns, lets the daemon follow it, and audits."""
        signals, calm_from = self.signals[self.market.name], len(self.mt5.sent)

        def stop_at_a_turn(name):
            bar = self.audit.closed_bar(self.market)
            if len(self.mt5.sent) > calm_from + 4 and signals[bar] != signals[bar - 60]:
                self.time_runs = self.time_runs and self.mt5.broker.now % 60 > 10

        def on_target():
            with served as mt5:
                held = mt5.books.positions.values()
                sides = [p.side for p in held if p.magic == self.market.magic]
                return sides == [signals[self.audit.closed_bar(self.market)]]

        with served as mt5:
            mt5.faults.outcomes.clear()
            self.on_call = stop_at_a_turn
        wait_until(lambda: not self.time_runs and on_target())
        daemon.terminate()
        assert daemon.wait(30) == 0
        with Journal.reading(StateFolder(self.settings.state_dir).journal) as journal:
            self.audit.check_journal(journal)
        assert self.audit.violations == []

    def _before_call(self, name):
        if name == "symbol_info_tick" and self.time_runs:
            self.mt5.clock.sleep(5)
        self.audit.look()
        self.on_call(name)


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.mark.skipif(os.name == "nt", reason="the clean stop at the end needs SIGTERM")
def test_100_sigkills_while_trading(tmp_path):
    site, draw = Site(tmp_path), random.Random(0)
    foreign = site.mt5.user.trade("EURUSD", SELL, 0.3)
    with serve(site.mt5) as served:
        for _ in range(100):
            with site.running(served) as daemon:
                site.on_call = Killer(site.mt5, daemon, draw)
                assert daemon.wait(120) == -9
                with served:
                    site.on_call = lambda name: None
        with site.running(served) as daemon:
            site.finish(served, daemon)
    assert site.mt5.books.positions[foreign].volume == 0.3
    assert len(site.mt5.books.deals.records) > 100


class Killer:
    """Kills the daemon some calls after it begins an order, or at whatever it does just then."""

    def __init__(self, mt5, daemon, draw):
        self._mt5, self._draw = mt5, draw
        self._kill = partial(kill_tree, psutil.Process(daemon.pid))
        self._calls_left, self._begun = draw.randrange(12), False

    def __call__(self, name):
        draw = self._draw
        if name == "before send" and draw.random() < 0.4:
            self._mt5.faults.outcomes.append(draw.choice(OUTCOMES))
        self._begun |= name in ("order_calc_margin", "before send")
        self._calls_left -= self._begun
        if self._begun and self._calls_left == -1:
            if draw.random() < 0.5:
                self._kill()
            else:
                threading.Timer(draw.uniform(0, 0.05), self._kill).start()


@pytest.mark.skipif(os.name == "nt", reason="the clean stop at the end needs SIGTERM")
def test_a_call_that_never_returns_ends_the_worker_and_its_training_and_trading_goes_on(tmp_path):
    site = Site(tmp_path)
    control.post(StateFolder(site.settings.state_dir), "retrain", None)
    with serve(site.mt5) as served, site.running(served) as daemon:
        worker = psutil.Process(wait_until(lambda: read_snapshot(site.settings).get("pid")))
        (training,) = wait_until(worker.children)
        time.sleep(1)  # for the worker to tell the supervisor of it
        with served as mt5:
            mt5.faults.blocking_calls["order_send"] = float("inf")
        wait_until(lambda: read_snapshot(site.settings).get("pid") not in (None, worker.pid))
        assert not worker.is_running()
        assert not training.is_running() or training.status() == psutil.STATUS_ZOMBIE
        site.finish(served, daemon)
    assert "fell silent" in (tmp_path / "stderr.txt").read_text(encoding="utf-8")
