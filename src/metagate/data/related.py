"""Finds the files of related bars, and refuses one that keeps another clock than the market's.

Bars that are stamped too early would show the models the future, which looks like a great edge.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.errors import InputError
from metagate.core.resampling import can_build
from metagate.core.timeframes import DAY, HOUR, MINUTE, WEEK, Timeframe, to_iso
from metagate.data.file_names import from_file_name

_SUFFIXES = (".csv", ".txt", ".tsv", ".parquet", ".xlsx", ".xls", ".ods")
_WIDEST_SHIFT = 14 * HOUR
_FEWEST_WEEKS, _SHARE_OF_WEEKS = 3, 0.03  # daylight saving differs in 3 or 4 weeks of a year
_FEWEST_MOVES = 500
_CLEAR_CORRELATION, _NO_REAL_LEAD = 0.15, 0.45  # of moves
_STRETCH_BARS, _CLEAR_IN_A_STRETCH = 1_000, 0.3  # that correlation is six times its noise


def find_file(symbol: str, timeframe: Timeframe, places: Sequence[Path]) -> Path | None:
    """Among files and folders, by its name. Failing that timeframe, one to build it from."""
    files = [file for place in places for file in _files_in(place)]
    fitting: dict[tuple[int, bool], list[Path]] = {}
    for file in dict.fromkeys(files):
        named = from_file_name(file.stem)
        seconds = named.timeframe.seconds if named.timeframe else 1
        exact = file.stem.casefold() in (symbol.casefold(), f"{symbol}_{timeframe}".casefold())
        is_named = exact or named.symbol.casefold() == symbol.casefold()
        if is_named and can_build(timeframe, named.timeframe or timeframe):
            fitting.setdefault((seconds, exact), []).append(file)
    if not fitting:
        return None
    if len(best := fitting[max(fitting)]) > 1:
        raise InputError(
            f"Both {best[0]} and {best[1]} may hold the related {symbol} {timeframe}. Name the "
            "right one in bars.related_files."
        )
    return best[0]


def _files_in(place: Path) -> list[Path]:
    if not place.exists():
        raise InputError(f"There is no {place}. Correct bars.related_files.")
    if not place.is_dir():
        return [place]
    return sorted(file for file in place.iterdir() if file.suffix.lower() in _SUFFIXES)


def check_same_clock(related: Bars, bars: Bars, name: str) -> None:
    remedy = (
        "Export both from one terminal, or give their zones as bars.zone and bars.related_zone."
    )
    if related.clock != bars.clock:
        raise InputError(
            f"The related {name} is in {related.clock} time, and the market's bars are in "
            f"{bars.clock} time. {remedy}"
        )
    longer = max(related.timeframe, bars.timeframe, key=lambda timeframe: timeframe.seconds)
    if longer.seconds >= DAY:
        return
    related, bars = related.resampled(longer), bars.resampled(longer)
    _check_steady_clock(related, bars, name)
    opens, closes = _weekend_shifts(related.time, bars.time)
    shifted = opens[(opens == closes) & (opens != 0)]
    if len(shifted) >= max(_FEWEST_WEEKS, _SHARE_OF_WEEKS * len(opens)):
        shift = int(np.quantile(shifted, 0.5, method="lower"))
        evidence = f"in {len(shifted):,} of {len(opens):,} weeks it opens and closes"
    elif len(opens) and np.mean((opens == 0) & (closes == 0)) > 0.5:
        return
    else:
        shift, correlation = _strongest(_correlations(related, bars))
        # Gold opens later than currencies do, so only one end of its week shows the shift.
        is_likely = max((opens == shift).sum(), (closes == shift).sum()) > len(opens) / 2
        if not shift or correlation < (_CLEAR_CORRELATION if is_likely else _NO_REAL_LEAD):
            return
        evidence = "it makes the same moves"
    raise InputError(
        f"The related {name} seems to keep another clock than the market's bars: {evidence} "
        f"{_when(shift)}. {remedy}"
    )


def _check_steady_clock(related: Bars, bars: Bars, name: str) -> None:
    """A history that was pieced together from two feeds can be shifted in only some months."""
    if bars.timeframe.seconds < HOUR:
        related, bars = related.resampled(Timeframe.H1), bars.resampled(Timeframe.H1)
    stretches = [
        bars[start : start + _STRETCH_BARS] for start in range(0, len(bars), _STRETCH_BARS)
    ]
    found = [_correlations(related, stretch) for stretch in stretches]
    if all(by_shift[0] < _CLEAR_IN_A_STRETCH for by_shift in found):
        return
    for stretch, by_shift in zip(stretches, found, strict=True):
        shift, correlation = _strongest(by_shift)
        if correlation >= _CLEAR_IN_A_STRETCH and by_shift[0] < correlation / 2:
            first, last = (to_iso(time)[:10] for time in stretch.time[[0, -1]])
            raise InputError(
                f"The related {name} seems to keep another clock than the market's bars in part "
                f"of its history: from {first} to {last} it makes the same moves {_when(shift)}. "
                "Export both from one terminal, or cut those dates from both files."
            )


def _when(shift: int) -> str:
    return f"{abs(shift) / HOUR:g} h {'later' if shift > 0 else 'earlier'}"


def _strongest(by_shift: dict[int, float]) -> tuple[int, float]:
    return max(by_shift.items(), key=lambda item: item[1])


def _weekend_shifts(related: Ints, own: Ints) -> tuple[Ints, Ints]:
    """For each week in both, how much later the related one opens, and how much later it closes."""

    def weeks(times: Ints) -> tuple[Ints, Ints, Ints]:
        breaks = np.flatnonzero(np.diff(times) > 1.5 * DAY)
        opens, closes = times[breaks[:-1] + 1], times[breaks[1:]]
        return (opens + closes) // 2 // DAY, opens, closes

    (middles, *theirs), (own_middles, *ours) = weeks(related), weeks(own)
    # A week that began on Sunday has its middle far from the turn of these.
    numbers, own_numbers = ((days - 3) * DAY // WEEK for days in (middles, own_middles))
    _, their_rows, our_rows = np.intersect1d(numbers, own_numbers, return_indices=True)
    opens, closes = (a[their_rows] - b[our_rows] for a, b in zip(theirs, ours, strict=True))
    near = np.maximum(np.abs(opens), np.abs(closes)) <= _WIDEST_SHIFT
    return opens[near], closes[near]


def _correlations(related: Bars, bars: Bars) -> dict[int, float]:
    """How much the two move together, by the seconds that the related bars come later."""
    edges = related.time.searchsorted([bars.time[0] - DAY, bars.time[-1] + DAY])
    related = related[max(edges[0] - 1, 0) : edges[1] + 1]
    step = max(bars.timeframe.seconds, 30 * MINUTE)
    theirs, ours = (np.sign(each.close - each.open) for each in (related, bars))

    def agreement(shift: int) -> float:
        rows = related.time.searchsorted(bars.time + shift).clip(max=len(related) - 1)
        both = related.time[rows] == bars.time + shift
        products: Floats = theirs[rows[both]] * ours[both]
        # For normal moves, this turns the agreement of their signs into their correlation.
        return abs(np.sin(np.pi / 2 * products.mean())) if both.sum() >= _FEWEST_MOVES else 0.0

    reach = _WIDEST_SHIFT // step
    return {n * step: agreement(n * step) for n in range(-reach, reach + 1)}
