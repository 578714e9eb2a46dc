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


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        hourly, every = Path(name, "hourly"), Path(name, "every")
        hourly.mkdir()
        every.mkdir()
        for seed in range(SYMBOLS):
            bars = generate(HOURS, seed=seed, edge=0.3 * (seed % 5 == 0), symbol=f"PAIR{seed:02}")
            write_export(bars, hourly / f"{bars.symbol}_H1.csv")
            for timeframe in map(Timeframe, TIMEFRAMES):
                write_export(built_from(bars, timeframe), every / f"{bars.symbol}_{timeframe}.csv")

        def train(file):
            return run(*METAGATE, "train", "--bars", file, "--models", "models", cwd=name)

        def scan(files):
            options = [f"--bars={file}" for file in files] + ["--timeframes", ",".join(TIMEFRAMES)]
            scanned = run(*METAGATE, "scan", *options, "--json", cwd=name)
            assert len(json.loads(scanned.out)["results"]) == len(files) * len(TIMEFRAMES)
            return scanned

        files = sorted(hourly.iterdir())
        train(files[0])  # compiles what numba has not cached yet
        fifth, whole = scan(files[: SYMBOLS // 5]), scan(files)
        loop = sum(train(file).seconds for file in every.iterdir())
        count = SYMBOLS * len(TIMEFRAMES)
        what = f"`scan`, {count} markets and timeframes"
        yield versus(what, whole.seconds, "a loop over `train`", loop, 2)
        growth = whole.megabytes / fifth.megabytes
        yield Row(
            f"{what}, memory",
            f"{whole.megabytes:,.0f} MB ({growth:.2f}x)",
            f"{count // 5} of them: {fifth.megabytes:,.0f} MB",
            "flat, within 1.2x",
            growth <= 1.2,
        )
