"""Finds the markets that some files of bars hold, or can be built from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from metagate.core.errors import MetagateError
from metagate.core.resampling import built_from, can_build
from metagate.core.settings import Settings
from metagate.core.timeframes import Timeframe
from metagate.data import read_with_notes
from metagate.trainer.ranking import SkippedInput


class MarketSource(NamedTuple):
    symbol: str
    timeframe: Timeframe
    bars: int  # how many there are to train on
    file: Path | None  # None for the terminal's, which wait in an archive


class _BarFile(NamedTuple):
    path: Path
    symbol: str
    timeframe: Timeframe
    bars: dict[Timeframe, int]  # for each wanted timeframe that it can give


def markets_in_files(
    paths: Sequence[Path], timeframes: Sequence[Timeframe], settings: Settings
) -> Iterator[MarketSource | SkippedInput]:
    """Without `timeframes`, each file is tried on its own.

    A timeframe that a symbol has no file of is built from the file that gives the most bars.
    """
    by_symbol = defaultdict(list)
    for path in paths:
        try:
            file = _counted(path, timeframes, settings)
        except (MetagateError, OSError) as error:
            yield SkippedInput(path.name, str(error))
        else:
            by_symbol[file.symbol].append(file)
    for symbol, files in by_symbol.items():
        for timeframe in timeframes or dict.fromkeys(file.timeframe for file in files):
            usable = [file for file in files if timeframe in file.bars]
            if not usable:
                reason = f"Its files cannot give {timeframe} bars. Export {timeframe} as well."
                yield SkippedInput(f"{symbol} {timeframe}", reason)
                continue
            fullest = max(usable, key=lambda file: (file.bars[timeframe], -file.timeframe.seconds))
            for file in [file for file in usable if file.timeframe is timeframe] or [fullest]:
                yield MarketSource(symbol, timeframe, file.bars[timeframe], file.path)


def _counted(path: Path, timeframes: Sequence[Timeframe], settings: Settings) -> _BarFile:
    """The bars are counted and let go, so that a large folder needs no more memory than a file."""
    span = settings.training.start, settings.training.until
    bars = read_with_notes(path, None, settings.bars, *span).bars
    counts = {
        timeframe: len(built_from(bars, timeframe).between(*span))
        for timeframe in timeframes or [bars.timeframe]
        if can_build(timeframe, bars.timeframe)
    }
    return _BarFile(path, bars.symbol or path.stem, bars.timeframe, counts)
