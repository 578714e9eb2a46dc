"""Reading 3 million one-minute bars, beside a bare `pandas.read_csv` and date parsing."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Row, median_seconds, versus
from metagate import read_bars

BARS = 3_000_000


def write_files(folder: Path, count: int) -> tuple[Path, Path]:
    """The same bars as the terminal exports them, and as pandas writes them."""
    random = np.random.default_rng(7)
    close = 1.1 * np.exp(random.normal(0, 1e-4, count).cumsum())
    opened, wick = np.r_[1.1, close[:-1]], random.exponential(5e-5, count)
    prices = {
        "open": opened,
        "high": np.maximum(opened, close) + wick,
        "low": np.minimum(opened, close) - wick,
        "close": close,
    }
    frame = pd.DataFrame(prices).round(5)
    frame = frame.assign(tickvol=random.poisson(60, count), vol=0, spread=random.poisson(8, count))
    time = pd.date_range("2015-01-01", periods=count, freq="min", name="time")
    export, dump = folder / "export.csv", folder / "dump.csv"
    frame.set_index(time).to_csv(dump)
    text = time.astype(str).str
    frame.insert(0, "time", text.slice(11))
    frame.insert(0, "date", text.slice(0, 10).str.replace("-", "."))
    frame.columns = [f"<{name.upper()}>" for name in frame.columns]
    frame.to_csv(export, sep="\t", index=False, float_format="%.5f")
    return export, dump


def bare_export(path: Path) -> pd.Series:
    frame = pd.read_csv(path, sep="\t")
    return pd.to_datetime(frame["<DATE>"] + " " + frame["<TIME>"], format="%Y.%m.%d %H:%M:%S")


def bare_dump(path: Path) -> pd.Series:
    return pd.to_datetime(pd.read_csv(path)["time"], format="%Y-%m-%d %H:%M:%S")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        export, dump = write_files(Path(folder), BARS)
        for form, path, bare in (("terminal", export, bare_export), ("ISO", dump, bare_dump)):
            assert (read_bars(path).to_frame().index == bare(path)).all()
            ours, peer = (median_seconds(partial(read, path), 5) for read in (read_bars, bare))
            what = f"reading 3 million bars, {form} dates"
            yield versus(what, ours, "pandas.read_csv and to_datetime", peer, 1 / 1.2)
