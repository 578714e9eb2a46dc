"""A market's bar archive: it keeps every bar, even after the terminal has dropped it."""

import io
import json
import math
import zipfile
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from metagate.core.bar_checks import sound_bars
from metagate.core.bars import COLUMNS, Bars
from metagate.core.contracts import TerminalTerms
from metagate.core.errors import InputError
from metagate.core.files import write_atomically
from metagate.core.instrument import Instrument
from metagate.core.settings import CostSettings
from metagate.core.timeframes import Timeframe

ARCHIVE_FORMAT = 1
# History counts as rewritten if this share of some run of bars has changed. A close has changed if
# it has moved by this share of the usual range, which a broker's small corrections do not.
_RUN_BARS, _CHANGED_SHARE, _CHANGED_RANGES = 100, 0.4, 0.2
_FEWEST_CHANGED = 10


class Archive(NamedTuple):
    bars: Bars
    costs: CostSettings  # those that the terminal knows
    terms: TerminalTerms | None = None  # an archive from release 0.1.0 has none


class ExtendedArchive(NamedTuple):
    bars: Bars
    set_aside: Path | None  # where the old archive went, if the broker has rewritten its history


def archive_path(state_dir: Path, market: str) -> Path:
    return state_dir / "bars" / f"{market}.npz"


def recent_path(state_dir: Path, market: str) -> Path:
    """The newest bars, in the same form. The archive itself grows only at a retraining."""
    return state_dir / "bars" / "recent" / f"{market}.npz"


def related_name(market: str, name: str) -> str:
    """The name under which a market's related symbol or timeframe is archived."""
    return f"related/{market}/_{quote(name, safe='')}"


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
    if terms := header.get("terms"):
        terms = TerminalTerms(**terms | {"instrument": Instrument(**terms["instrument"])})
    return Archive(bars, CostSettings(**header["costs"]), terms)


def extend_archive(
    path: Path,
    bars: Bars,
    costs: CostSettings,
    latest_time: float = math.inf,
    terms: TerminalTerms | None = None,
) -> ExtendedArchive:
    """Add the terminal's `bars`, and drop any stored bar that is unsound.

    Bars from before and after a change of clock or of prices would make patterns that no market
    had. So if the broker has rewritten its history, the archive starts anew.
    """
    set_aside = None
    if path.exists():
        old = read_archive(path).bars
        if (old.symbol, old.timeframe) != (bars.symbol, bars.timeframe):
            raise InputError(
                f"{path} holds {old.symbol} {old.timeframe}, not {bars.symbol} {bars.timeframe}. "
                "Give the market another name."
            )
        old = sound_bars(old, latest_time)[0]
        if is_rewritten(old, bars):
            set_aside = _copy_aside(path)
        else:
            bars = merged(old, bars)
    write_archive(path, Archive(bars, costs, terms))
    return ExtendedArchive(bars, set_aside)


def is_rewritten(old: Bars, new: Bars) -> bool:
    """Do many of the bars that both cover have another time or price? Deleted ones do not count."""
    if not len(old) or not len(new):
        return False
    place = np.maximum(new.time.searchsorted(old.time, side="right") - 1, 0)
    later_by = old.time - new.time[place]
    moved = np.abs(old.close - new.close[place])
    changed = (later_by > 0) | (moved > _CHANGED_RANGES * np.median(old.high - old.low) + old.point)
    changed = changed[(later_by >= 0) & (later_by < new.timeframe.seconds)]
    run = min(_RUN_BARS, len(changed))
    totals = np.r_[0, changed.cumsum()]
    most = (totals[run:] - totals[: len(totals) - run]).max()
    return bool(most >= max(_CHANGED_SHARE * run, _FEWEST_CHANGED))


def merged(old: Bars, new: Bars) -> Bars:
    """`new` replaces `old` for the time that it covers, so bars that the broker deleted go too."""
    if not len(new):
        return old
    old = replace(old, spread=np.rint(old.spread * (old.point / new.point)).astype(np.int64))
    parts = old[old.time < new.time[0]], new, old[old.time > new.time[-1]]
    columns: dict[str, Any] = {
        c: np.concatenate([getattr(part, c) for part in parts]) for c in COLUMNS
    }
    return replace(new, **columns)


def _copy_aside(path: Path) -> Path:
    copies = (path.parent / "replaced" / f"{path.stem}.{number}.npz" for number in count(1))
    copy = next(copy for copy in copies if not copy.exists())
    write_atomically(copy, path.read_bytes())
    return copy


def write_archive(path: Path, archive: Archive, *, durable: bool = True) -> None:
    bars, costs, terms = archive
    header = {
        "format": ARCHIVE_FORMAT,
        "symbol": bars.symbol,
        "timeframe": bars.timeframe,
        "digits": bars.digits,
        "costs": costs.model_dump(exclude_none=True),
        "terms": terms and terms._asdict() | {"instrument": asdict(terms.instrument)},
    }
    content = io.BytesIO()
    np.savez(content, header=json.dumps(header), **{c: getattr(bars, c) for c in COLUMNS})
    write_atomically(path, content.getvalue(), durable=durable)
