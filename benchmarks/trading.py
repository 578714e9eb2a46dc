"""The daemon: from a bar to an order, many markets at once, idling, memory and start-up."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks import inputs, plain
from benchmarks.measure import METAGATE, Row, duration, run, versus
from metagate.core.config import load_config
from metagate.core.timeframes import HOUR, MINUTE, to_datetime
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.monitor.status import read_status
from metagate.daemon.runtime import logs
from metagate.daemon.runtime.child import Child
from metagate.daemon.runtime.worker import Worker
from metagate.simulator.clock import RunningClock, ServerClock, SimulatedClock
from metagate.simulator.remote import serve
from metagate.simulator.terminal import SimulatedSymbol, SimulatedTerminal

FIRST_BAR = 1_002  # 18:00 on a Tuesday


def rows():
    yield from _latency("default", pairs=1)
    yield from _latency("article", pairs=25)
    yield from (_many_markets(training=False), _many_markets(training=True))
    yield from _noticing()
    for recipe in ("default", "article"):
        yield from _running(recipe)


@contextmanager
def _host(recipe, markets, clock):
    """A config, a state folder with a bundle for each market, and a terminal."""
    bars, symbols = inputs.bars(57_000)[:5_000], [f"S{n}" for n in range(markets)]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.toml")
        config.write_text(
            'schedule.cron = ""\nrisk.max_bundle_age_days = 9999\n'
            f"account.max_open_positions = {markets}\n"
            + "".join(f'[[markets]]\nsymbol = "{each}"\ntimeframe = "H1"\n' for each in symbols)
        )
        for symbol in symbols:
            inputs.copy_bundle(recipe, symbol, Path(folder, "state", "models"))
        instruments = [SimulatedSymbol(replace(bars, symbol=each)) for each in symbols]
        clock.advance_to(bars.time[FIRST_BAR] - MINUTE)
        yield config, SimulatedTerminal(clock, instruments, server_clock=ServerClock.fixed()), bars


@contextmanager
def _worker(recipe, markets, clock):
    with _host(recipe, markets, clock) as (config, mt5, bars):
        settings = load_config(config).settings
        logs.configure(settings.state_dir / "logs" / "daemon.log")
        broker = MT5Broker(mt5, settings.terminal)
        with closing(Worker(settings, broker, clock, None)) as worker:
            worker.step()
            yield worker, broker, bars
        logs.configure()


def _latency(recipe, pairs):
    """To the first order of each bar that sends one. The journal is on disk and synced."""
    clock, entries, exits, spent = SimulatedClock(0), [], [], Counter()
    with _worker(recipe, 1, clock) as (worker, broker, bars):
        (strategy,) = worker.engine.strategies.values()
        fetch, send = broker.bars, broker.send

        def timed_fetch(*arguments):
            answer = fetch(*arguments)
            spent.clear()
            spent["in all"] = -time.perf_counter()
            return answer

        def timed_send(request):
            if spent["in all"] < 0:
                spent["in all"] += time.perf_counter()
                (exits if request.closes_ticket else entries).append(spent.copy())
            return send(request)

        def timed(part, function):
            def call(*arguments, **named):
                started, answer = time.perf_counter(), function(*arguments, **named)
                spent[part] += time.perf_counter() - started
                return answer

            return call

        broker.bars, broker.send = timed_fetch, timed_send
        strategy.bundle.signal = timed("features and models", strategy.bundle.signal)
        worker.journal.flush = timed("journal", worker.journal.flush)
        for opened in bars.time[FIRST_BAR:].tolist():
            clock.advance_to(opened)
            worker.step()

    models, peer = inputs.plain_pair() * pairs, []
    for bar in range(FIRST_BAR, FIRST_BAR + 300):
        started = time.perf_counter()
        row = plain.features(pd.Series(bars.close[bar - 200 : bar])).iloc[-1:]
        for model in models:
            model.predict_proba(row)
        peer.append(time.perf_counter() - started)
    both = [order["in all"] for order in entries + exits]
    what = f"closed bar to `order_send`, `{recipe}`, median"
    row = versus(what, np.median(both), "plain loop", np.median(peer), 10)
    yield row._replace(
        ours=f"{row.ours}; p99 {duration(np.percentile(both, 99))}",
        peer=f"{row.peer}; p99 {duration(np.percentile(peer, 99))}",
    )
    for name, orders in (("entries", entries), ("exits", exits)) * (not row.met):
        medians = pd.DataFrame(orders).median()
        yield Row(f"… {name}", ", ".join(f"{k} {duration(v)}" for k, v in medians.items()))


def _many_markets(training):
    """From the start of a step to its last decision. Orders follow."""
    clock, timings, decided = SimulatedClock(0), [], []
    with _worker("default", 50, clock) as (worker, _, bars):
        last = list(worker.engine.strategies.values())[-1]
        decide = last.decide
        last.decide = lambda *held: (decide(*held), decided.append(time.perf_counter()))[0]
        models = worker.folder.root / "other"
        command = ["train", "--bars", inputs.bars_file(57_000), "--models", models]
        child = training and Child([*METAGATE, *map(str, command), "--recipe", "article"])
        time.sleep(4 * training)  # until it has both cores busy
        for opened in bars.time[FIRST_BAR : FIRST_BAR + 200].tolist():
            clock.advance_to(opened)
            started = time.perf_counter()
            worker.step()
            timings.append(decided[-1] - started)
        if child:
            assert child.poll() is None, "the training ended too soon to be in the way"
            child.kill()
        shutil.rmtree(models, ignore_errors=True)
    ours = f"median {duration(np.median(timings))}, worst {duration(max(timings))}"
    what = "50 markets decided at once" + ", during a training" * training
    return Row(what, ours, "", "50 ms", max(timings) < 0.05)


def _noticing():
    """On the real clock, with the simulator's own work counted as the daemon's."""
    clock, delays = RunningClock(0), []
    with _worker("default", 10, clock) as (worker, _, bars):
        started, used = time.monotonic(), time.process_time()
        worker.run(lambda: time.monotonic() - started < 30)
        share = (time.process_time() - used) / (time.monotonic() - started)
        strategy = list(worker.engine.strategies.values())[-1]
        for opened in bars.time[FIRST_BAR : FIRST_BAR + 30].tolist():
            clock.advance_to(opened - np.random.default_rng(opened).uniform(0.1, 0.3))

            def waiting(opened=opened):
                return strategy.decision.fill_time < opened

            while waiting():
                worker.step()
                if waiting():
                    clock.sleep(load_config().settings.terminal.poll_seconds)
            delays.append(clock.true_time() - opened)
    ours = f"median {duration(np.median(delays))}, worst {duration(max(delays))}"
    yield Row("first tick to decision, 10 markets", ours, "", "100 ms", max(delays) < 0.1)
    yield Row("idle, 10 markets", f"{share:.2%} of a core", "", "1%", share < 0.01)


def _running(recipe):
    """`metagate run` itself, with the terminal in this process."""
    clock = RunningClock(0)
    with _host(recipe, 10, clock) as (config, mt5, bars), serve(mt5) as served:
        daemon = subprocess.Popen(
            [*METAGATE, "run"],
            cwd=config.parent,
            env=os.environ | served.environment,
            stderr=subprocess.DEVNULL,
        )
        try:
            settings = load_config(config).settings
            for opened in bars.time[FIRST_BAR : FIRST_BAR + 30].tolist():
                clock.advance_to(opened)
                wanted, deadline = to_datetime(opened - HOUR).isoformat(), time.monotonic() + 30
                while (read_status(settings)["markets"][-1]["last_decision"] or {}).get(
                    "bar_time"
                ) != wanted:
                    assert time.monotonic() < deadline, "the daemon did not decide"
                    time.sleep(0.1)
            family = [psutil.Process(daemon.pid), *psutil.Process(daemon.pid).children(True)]
            megabytes = sum(each.memory_info().rss for each in family) / 2**20
            what = f"daemon memory, all its processes, 10 markets, `{recipe}`"
            yield Row(what, f"{megabytes:.0f} MB", "", "200 MB", megabytes < 200)
            for command, limit in (("--help", 0.3), ("status", 0.5)) * (recipe == "default"):
                runs = [run(*METAGATE, command, cwd=config.parent).seconds for _ in range(7)]
                seconds = statistics.median(runs)
                yield Row(f"`{command}`", duration(seconds), "", f"{limit} s", seconds < limit)
        finally:
            daemon.terminate()
            daemon.wait()
