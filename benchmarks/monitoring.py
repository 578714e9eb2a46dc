"""The pages and `trades --compare` on 3 million decisions, and a report on 3 million bars."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from time import sleep

from playwright.sync_api import sync_playwright

from benchmarks.measure import METAGATE, Row, duration, median_seconds, run
from metagate import backtest, train
from metagate.core.archive import Archive, archive_path, recent_path, write_archive
from metagate.core.candles import Candles, candles_path
from metagate.core.config import load_config
from metagate.core.registry import MAIN, META, ModelRegistry
from metagate.core.settings import CostSettings
from metagate.core.timeframes import MINUTE, Timeframe
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.web import build_app
from metagate.daemon.runtime.child import Child
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.records import Decision, Position
from metagate.simulator.markets import generate

REPORTED_BARS = 3_000_000
DECISIONS = 3_000_000
MARKETS = 3  # on M1, so each has been running for nearly three years
WEEK_BARS = 7_200
KEPT_BUNDLES = 12
BARS_PER_TRADE = 30


def write_state(folder: Path) -> Path:
    """As weekly retraining leaves it, if no decision is pruned. Returns the config."""
    names = [f"M{number}" for number in range(MARKETS)]
    blocks = (f'[[markets]]\nsymbol = "{n}"\ntimeframe = "M1"\nname = "{n}"\n' for n in names)
    config, state = folder / "config.toml", folder / "state"
    config.write_text("".join(blocks), encoding="utf-8")
    for seed, name in enumerate(names):
        bars = generate(
            DECISIONS // MARKETS, seed=seed, edge=1, symbol=name, timeframe=Timeframe.M1
        )
        write_archive(archive_path(state, name), Archive(bars, CostSettings()))
        write_archive(recent_path(state, name), Archive(bars[-WEEK_BARS:], CostSettings()))
        Candles.of(bars[-1_000:]).write(candles_path(state, name))
        trained = train(bars[:20_000], folder / "trained")
        files = {file: (trained.path / file).read_bytes() for file in (MAIN, META)}
        bundles = [f"week-{week:04}" for week in range(len(bars) // WEEK_BARS + 1)]
        registry = ModelRegistry(state / "models" / name)
        for bundle in bundles[-KEPT_BUNDLES:]:
            registry.offer(
                registry.add(trained.manifest.model_copy(update={"id": bundle}), files).id
            )
        with closing(Journal(StateFolder(state).journal)) as journal:
            write_history(journal, name, seed * len(bars), bars, bundles)
    shutil.rmtree(folder / "trained")
    return config


def write_history(journal, name, first_id, bars, bundles):
    for bar, (time, price) in enumerate(zip(bars.time.tolist(), bars.close.tolist(), strict=True)):
        bundle, fill = bundles[bar // WEEK_BARS], time + MINUTE
        journal.put(Decision(name, time, fill, fill, bundle, 0.6, 0.3, 0, 0, "gate_shut", 0, False))
        if bar % BARS_PER_TRADE == 0:
            opened = (
                first_id + bar,
                0,
                name,
                name,
                "M1",
                1,
                1,
                0.1,
                price / 2,
                0,
                time,
                1e5,
                bundle,
            )
            times = {"entry_time": time, "exit_time": fill, "exit_reason": "opposite"}
            journal.put(
                Position(*opened, state="closed", entry_price=price, exit_price=price, **times)
            )
        if bar % 10_000 == 0:
            journal.flush()


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from timed(write_state(Path(folder)))
        yield opening_a_report(Path(folder))


def opening_a_report(folder: Path) -> Row:
    """From a new tab in Chromium until every chart is drawn."""
    bars = generate(REPORTED_BARS + 20_000, edge=1, timeframe=Timeframe.M1)
    train(bars[:20_000], folder / "reported")
    backtest(bars, folder / "reported", report=(report := folder / "report.html"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_report():
            with closing(browser.new_page()) as page:
                page.goto(report.as_uri())
                page.wait_for_selector("body[data-drawn]")

        seconds, megabytes = median_seconds(open_report, 3), report.stat().st_size / 1e6
    return Row(
        "opening a backtest's report on 3 million bars",
        f"{duration(seconds)}, {megabytes:.1f} MB",
        target="3 s, 10 MB",
        met=seconds < 3 and megabytes < 10,
    )


def timed(config: Path) -> Iterator[Row]:
    compare = [*METAGATE, "trades", "--compare", "--json", "--config", str(config)]
    run(*compare)  # fills the caches
    whole = run(*compare)
    assert all(found["tester_trades"] for found in json.loads(whole.out)["markets"].values())
    what = "on 3 million decisions"
    yield Row(f"`trades --compare` {what}", duration(whole.seconds), "", "3 s", whole.seconds < 3)

    comparison = Comparison(lambda market: Child([*compare, f"--market={market}"]))
    web = build_app(load_config(config, None).settings, "", comparison).test_client()
    while "data-pending" in web.get("/market/M0").text.partition("</main>")[0]:
        sleep(0.5)
    for page, path in (("the status page", "/"), ("a market's page", "/market/M0")):
        assert web.get(path).status_code == 200
        seconds = median_seconds(partial(web.get, path))
        yield Row(f"{page} {what}", duration(seconds), "", "0.3 s", seconds < 0.3)
