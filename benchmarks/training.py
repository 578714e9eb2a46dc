"""Training as a whole process, beside the published recipe written plainly."""

import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks import edges
from benchmarks.measure import METAGATE, Row, duration, run, shared, versus
from metagate.core.timeframes import Timeframe, to_iso
from metagate.simulator.markets import generate, write_export

TRAINING_BARS = 43_000


def real_file():
    return shared() / "data" / "bars" / "GBPUSD_H1.csv"


def _until():
    return to_iso(edges.real(real_file().stem).time[TRAINING_BARS])


@cache
def plain_recipe_seconds():
    plain = shared() / "bench" / "plain_recipe.py"
    with tempfile.TemporaryDirectory() as folder:
        return run(sys.executable, plain, real_file(), _until(), Path(folder, "trades.csv")).seconds


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def train(file, *options):
            return run(
                *METAGATE, "train", "--bars", file, "--models", "models", *options, cwd=folder
            )

        def minute_bars(count):
            bars = generate(count, timeframe=Timeframe.M1, edge=0.3, symbol=f"M{count}")
            return write_export(bars, folder / f"{bars.symbol}_M1.csv")

        small = minute_bars(3_000)
        train(small)  # compiles what numba has not cached yet
        yield Row("train, 3,000 bars", duration(train(small).seconds))

        peer = plain_recipe_seconds()
        for recipe, times in (("article", 3), ("default", 10)):
            ours = train(real_file(), "--until", _until(), "--recipe", recipe)
            what = f"train --recipe {recipe}, {TRAINING_BARS:,} bars"
            yield versus(what, ours.seconds, "plain recipe", peer, times)
            memory = f"{ours.megabytes:,.0f} MB"
            yield Row(f"{what}, memory", memory, "", "under 2 GB", ours.megabytes < 2_000)

        tenth, whole = train(minute_bars(300_000)), train(minute_bars(3_000_000))
        slower, larger = whole.seconds / tenth.seconds, whole.megabytes / tenth.megabytes
        yield Row(
            "train, 3 million bars",
            f"{duration(whole.seconds)} ({slower:.1f}x), {whole.megabytes:,.0f} MB ({larger:.1f}x)",
            f"300,000 bars: {duration(tenth.seconds)}, {tenth.megabytes:,.0f} MB",
            "12x the time, 10x the memory, under 4 GB",
            slower <= 12 and larger <= 10 and whole.megabytes < 4_000,
        )
        for report in folder.glob("models/M3000000_M1/*/report.html"):
            size = report.stat().st_size / 1e6
            yield Row("their report", f"{size:.2f} MB", "", "under 10 MB", size < 10)
