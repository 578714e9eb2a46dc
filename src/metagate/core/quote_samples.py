"""Real quotes, one for each quarter of an hour, kept beside a market's bar archive.

Each source has a file of its own, so that it has one writer. A file only grows, by whole records.
"""

from pathlib import Path
from typing import Literal, get_args

import numpy as np

from metagate.core.bars import Bars, Floats, Ints, Samples
from metagate.core.timeframes import MINUTE

SAMPLE_SECONDS = 15 * MINUTE
SAMPLE = np.dtype([("time", "<i8"), ("bid", "<f8"), ("spread", "<f8")])  # in price units
#: What the daemon saw, the terminal's ticks, and its intraday bars. The best comes first.
Source = Literal["live", "ticks", "intraday"]


def samples_path(state_dir: Path, market: str, source: Source) -> Path:
    return state_dir / "bars" / "quotes" / f"{market}.{source}"


def sampled(time: Ints, bid: Floats, ask: Floats) -> Samples:
    """The first tick of each quarter of an hour, if it came in that quarter's first minute."""
    early = np.flatnonzero((time % SAMPLE_SECONDS < MINUTE) & (bid > 0) & (ask >= bid))
    quarters, firsts = np.unique(time[early] // SAMPLE_SECONDS, return_index=True)
    samples, ticks = np.empty(len(quarters), SAMPLE), early[firsts]
    samples["time"], samples["bid"] = quarters * SAMPLE_SECONDS, bid[ticks]
    samples["spread"] = ask[ticks] - bid[ticks]
    return samples


def append_samples(path: Path, samples: Samples) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(file.tell() - file.tell() % SAMPLE.itemsize)  # a crash may have cut a record
        file.write(samples.tobytes())


def read_sample_file(path: Path) -> Samples:
    content = path.read_bytes() if path.exists() else b""
    return np.frombuffer(content, SAMPLE, len(content) // SAMPLE.itemsize)


def read_samples(state_dir: Path, market: str, bars: Bars) -> Samples | None:
    """The best sample for each time, oldest first, or None if there is none for these bars.

    A sample outside its bar's range is dropped: since it was taken, the broker has split the
    shares or changed its clock.
    """
    paths = (samples_path(state_dir, market, source) for source in get_args(Source))
    samples = np.concatenate([read_sample_file(path)[::-1] for path in paths])
    if not len(samples) or not len(bars):
        return None
    bar = bars.time.searchsorted(samples["time"], side="right") - 1
    bid, slack = samples["bid"], bars.point / 2
    fits = (bar >= 0) & (bars.low[bar] - slack <= bid) & (bid <= bars.high[bar] + slack)
    samples = samples[fits & (samples["spread"] >= 0) & (samples["spread"] < bid)]
    best: Samples = samples[np.unique(samples["time"], return_index=True)[1]]
    return best if len(best) else None
