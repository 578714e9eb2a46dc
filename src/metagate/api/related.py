"""Finds the bars of a market's related symbols and timeframes."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from metagate.api.notes import note
from metagate.api.registries import same_symbol
from metagate.core.archive import archive_path, read_archive, related_name
from metagate.core.bars import Bars
from metagate.core.errors import InputError
from metagate.core.merged_days import find_merged_days, without_merged_days
from metagate.core.related import RELATED_LOOKBACK, is_stale
from metagate.core.related_market import RelatedMarket
from metagate.core.resampling import can_build
from metagate.core.settings import Settings
from metagate.core.splits import adjust_for_splits

_OFTEN_STALE = 0.05


def with_related_bars(
    bars: Bars,
    wanted: Mapping[str, RelatedMarket],
    settings: Settings,
    *,
    archived: str | None,
    beside: Path | None,
    until: datetime | None,
) -> Bars:
    """`archived` is the market whose archive the bars came from, and `beside` is their file."""
    found = {}
    for name, related in wanted.items():
        if archived and (path := _archive_of(name, related, bars, archived, settings)):
            read = read_archive(path).bars
        else:
            read = _given_or_read(name, related, bars, settings, beside, until)
        read = adjust_for_splits(read, until, keep=settings.bars.splits == "keep")[0]
        _check_cover(name, read, bars)
        found[name] = without_merged_days(read, find_merged_days(read))
    return replace(bars, related=found)


def _archive_of(
    name: str, related: RelatedMarket, bars: Bars, market: str, settings: Settings
) -> Path | None:
    """The one that the daemon keeps for this market, or else that of a market that trades it."""
    wanted = related.symbol or bars.symbol, related.timeframe
    traded = [each.name for each in settings.markets if (each.symbol, each.timeframe) == wanted]
    paths = (archive_path(settings.state_dir, n) for n in (related_name(market, name), *traded))
    return next(filter(Path.exists, paths), None)


def _given_or_read(
    name: str,
    related: RelatedMarket,
    bars: Bars,
    settings: Settings,
    beside: Path | None,
    until: datetime | None,
) -> Bars:
    from metagate.data import read_with_notes
    from metagate.data.related import check_same_clock, find_file

    symbol, timeframe = related.symbol or bars.symbol, related.timeframe
    is_own = not related.symbol or bool(bars.symbol and same_symbol(symbol, bars.symbol))
    places = settings.bars.related_files or ([beside.parent] if beside else [])
    if name in bars.related:
        read = bars.related[name]
    elif is_own and can_build(timeframe, bars.timeframe):
        return replace(bars, related={}).resampled(timeframe)
    elif file := find_file(symbol, timeframe, places):
        zone = settings.bars.related_zone or settings.bars.zone
        reading = settings.bars.model_copy(update={"zone": zone, "timeframe": None, "digits": None})
        read, notes = read_with_notes(file, None, reading, None, until)
        for text in notes:
            note(f"{file.name}: {text}")
    else:
        where = f"There is no file of it in {', '.join(map(str, places))}. " * bool(places)
        raise InputError(
            f"The related {symbol} {timeframe} has no bars. {where}Put a file named like "
            f"{symbol}_{timeframe}.csv beside the market's, or name one in bars.related_files. "
            "A daemon archives the related bars that its config names when it retrains."
        )
    if not can_build(timeframe, read.timeframe):
        raise InputError(f"The related {name} needs {timeframe} bars, not {read.timeframe}.")
    check_same_clock(read, bars, name)
    return read.resampled(timeframe)


def _check_cover(name: str, related: Bars, bars: Bars) -> None:
    stale = is_stale(related, bars)
    if len(related) <= RELATED_LOOKBACK or stale.all():
        raise InputError(
            f"The related {name} has too few bars beside the market's: {related!r}, against "
            f"{bars!r}. Export the same dates for both, and more than {RELATED_LOOKBACK} bars."
        )
    if stale.mean() > _OFTEN_STALE:
        note(
            f"The related {name} has no fresh bar at {stale.mean():.0%} of the market's bars. "
            "Those have no signal."
        )
