"""A scan of 100 markets and timeframes, beside a loop over `train`."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import METAGATE, Row, run, versus
from metagate.core.resampling import built_from
from metagate.core.timeframes import Timeframe
from metagate.simulator.markets import generate, write_export

SYMBOLS, HOURS = 25, 50_000
TIMEFRAMES = ("H1", "H2", "H4", "D1")
#: The loop and the smaller scan take the first of the symbols. One in five of any has an edge.
SAMPLED_SYMBOLS = 5


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        hourly, trained = _write_files(Path(folder))

        def train(file, models="models"):
            return run(*METAGATE, "train", "--bars", file, "--models", models, cwd=folder)

        def scan(files):
            options = [f"--bars={file}" for file in files] + ["--timeframes", ",".join(TIMEFRAMES)]
            scanned = run(*METAGATE, "scan", *options, "--json", cwd=folder)
            assert len(json.loads(scanned.out)["results"]) == len(files) * len(TIMEFRAMES)
            return scanned

        train(hourly[0], "warm-up")  # compiles what numba has not cached yet
        sample, whole = scan(hourly[:SAMPLED_SYMBOLS]), scan(hourly)
        loop = sum(train(file).seconds for file in trained) * SYMBOLS / SAMPLED_SYMBOLS
    what = f"`scan`, {SYMBOLS * len(TIMEFRAMES)} markets and timeframes"
    peer = f"a loop over `train`, scaled up from {len(trained)} of them"
    yield versus(what, whole.seconds, peer, loop, 2)
    growth = whole.megabytes / sample.megabytes
    yield Row(
        f"{what}, memory",
        f"{whole.megabytes:,.0f} MB ({growth:.2f}x)",
        f"{len(trained)} of them: {sample.megabytes:,.0f} MB",
        "flat, within 1.2x",
        growth <= 1.2,
    )


def _write_files(folder):
    """Each symbol's hours, from which a scan builds the rest, and a file for each `train`."""
    hourly, trained = [], []
    for seed in range(SYMBOLS):
        bars = generate(HOURS, seed=seed, edge=0.3 * (seed % 5 == 0), symbol=f"PAIR{seed:02}")
        files = [
            write_export(built_from(bars, timeframe), folder / f"{bars.symbol}_{timeframe}.csv")
            for timeframe in map(Timeframe, TIMEFRAMES if seed < SAMPLED_SYMBOLS else ["H1"])
        ]
        hourly.append(files[0])
        trained += files if seed < SAMPLED_SYMBOLS else []
    return hourly, trained
