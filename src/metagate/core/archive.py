"""A market's bar archive: all that the terminal has shown, which outlasts the terminal's own."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metagate.core.bars import COLUMNS, Bars
from metagate.core.errors import InputError
from metagate.core.files import write_atomically
from metagate.core.settings import CostSettings
from metagate.core.timeframes import Timeframe

ARCHIVE_FORMAT = 1


class Archive(NamedTuple):
    bars: Bars
    costs: CostSettings  # those that the terminal knows


def archive_path(state_dir: Path, market: str) -> Path:
    return state_dir / "bars" / f"{market}.npz"


def recent_path(state_dir: Path, market: str) -> Path:
    """The newest bars, in the same form. The archive itself grows only at a retraining."""
    return state_dir / "bars" / "recent" / f"{market}.npz"


def read_archive(path: Path) -> Archive:
    try:
        with np.load(path) as stored:
            header = json.loads(stored["header"].item())
            if header["format"] > ARCHIVE_FORMAT:
                raise InputError(f"{path} is from a newer metagate. Upgrade this one.")
            columns = {name: stored[name] for name in COLUMNS}
    except FileNotFoundError:
        raise InputError(
            f"There is no archive at {path} yet. `metagate run` fills it; or give --bars FILE."
        ) from None
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
        raise InputError(f"{path} is damaged. Move it away, and the daemon starts anew.") from None
    timeframe = Timeframe(header["timeframe"])
    bars = Bars(**columns, symbol=header["symbol"], timeframe=timeframe, digits=header["digits"])
    return Archive(bars, CostSettings(**header["costs"]))


def extend_archive(path: Path, bars: Bars, costs: CostSettings) -> Bars:
    """Add `bars`, which win where the broker has revised history. Returns all the bars."""
    if path.exists():
        old = read_archive(path).bars
        if (old.symbol, old.timeframe) != (bars.symbol, bars.timeframe):
            raise InputError(
                f"{path} holds {old.symbol} {old.timeframe}, not {bars.symbol} {bars.timeframe}. "
                "Give the market another name."
            )
        bars = merged(old, bars)
    write_archive(path, Archive(bars, costs))
    return bars


def merged(old: Bars, new: Bars) -> Bars:
    old = replace(old, spread=np.rint(old.spread * (old.point / new.point)).astype(np.int64))
    both = replace(new, **{c: np.r_[getattr(new, c), getattr(old, c)] for c in COLUMNS})
    return both[np.unique(both.time, return_index=True)[1]]


def write_archive(path: Path, archive: Archive, *, durable: bool = True) -> None:
    bars, costs = archive
    header = {
        "format": ARCHIVE_FORMAT,
        "symbol": bars.symbol,
        "timeframe": bars.timeframe,
        "digits": bars.digits,
        "costs": costs.model_dump(exclude_none=True),
    }
    content = io.BytesIO()
    np.savez(content, header=json.dumps(header), **{c: getattr(bars, c) for c in COLUMNS})
    write_atomically(path, content.getvalue(), durable=durable)
