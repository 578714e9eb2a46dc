"""`replay` of one market and of ten, beside NautilusTrader's backtest engine."""

import json
import math
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import METAGATE, Row, SkippedError, run, versus
from metagate.simulator.markets import generate, write_export

BASES = ("EUR", "GBP", "AUD", "NZD", "CAD", "CHF", "SGD", "NOK", "SEK", "PLN")
SIZES = ((1, 57_000), (10, 12_000))  # markets, and the bars of each
NO_HALTS = [f"--set=account.max_{limit}_percent=100" for limit in ("daily_loss", "drawdown")]


def rows() -> Iterator[Row]:
    if not find_spec("nautilus_trader"):
        raise SkippedError("add `--with nautilus_trader` to `uv run`")
    for markets, count in SIZES:
        with tempfile.TemporaryDirectory() as name:
            models, files = Path(name, "models"), []
            for seed, base in enumerate(BASES[:markets], 2):
                bars = generate(count, seed=seed, edge=0.3, spread_points=4, symbol=f"{base}USD")
                files.append(write_export(bars, Path(name, f"{bars.symbol}_H1.csv")))
                inputs.copy_bundle("default", bars.symbol, models)
            options = *(f"--bars={file}" for file in files), "--models", models, *NO_HALTS
            run(*METAGATE, "backtest", *options, cwd=name)  # compiles what numba has not cached yet
            ours = run(*METAGATE, "replay", *options, "--json", cwd=name)
            peer = run(sys.executable, "-m", "benchmarks.nautilus", models, *files)
        # Its fills have no spread, so a few of its stops differ.
        trades = json.loads(ours.out)["trades"], int(peer.out)
        assert math.isclose(*trades, rel_tol=0.05), trades
        what = f"`replay`, whole process, {markets} x {count:,} bars"
        yield versus(what, ours.seconds, "NautilusTrader", peer.seconds, 1)
