"""What a trader should know about bars before trusting a test on them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import SERVER_CLOCK, Bars
from metagate.core.daily_filler import count_daily_filler, describe_daily_filler
from metagate.core.merged_days import describe_merged_days, find_merged_days
from metagate.core.splits import describe_jumps, find_jumps
from metagate.core.timeframes import DAY, HOUR, WEEK, to_iso

_SATURDAY = 2 * DAY  # the first one after the epoch


class Gap(NamedTuple):
    after: str  # the bars on each side
    before: str
    hours: float


class Spreads(NamedTuple):
    """In points, over the bars that record one."""

    median: float | None
    largest: int
    zero_share: float


def find_gaps(bars: Bars) -> list[Gap]:
    """Stretches with no bar, longest first. Weekends and a daily break are not gaps."""
    length, (left, right) = bars.timeframe.seconds, (bars.time[:-1], bars.time[1:])
    wide = np.flatnonzero(right - left > 1.5 * length)
    starts, ends = left[wide] + length, right[wide]
    weekend = _weekend_seconds(ends) - _weekend_seconds(starts)
    if length >= WEEK or ((bars.time - _SATURDAY) % WEEK < DAY).mean() > 0.07:
        weekend[:] = 0  # this market trades on Saturdays
    missing = ends - starts - weekend
    # A break is at the same time on many days, or at the same time of many weeks.
    days = max((bars.time[-1] - bars.time[0]) / DAY, 1)
    is_break = _recurs(starts % DAY * DAY + missing % DAY, days / 20) & (missing < DAY)
    is_break |= _recurs(starts % WEEK * WEEK + ends % WEEK, days / 35) & (missing < 2 * DAY)
    gaps = np.flatnonzero((missing >= length - min(HOUR, length / 2)) & ~is_break)
    return [
        Gap(to_iso(left[wide[at]]), to_iso(ends[at]), round(float(missing[at]) / HOUR, 2))
        for at in gaps[np.argsort(-missing[gaps], kind="stable")]
    ]


def describe_spreads(bars: Bars) -> Spreads:
    quoted = bars.spread[bars.spread > 0]
    median = float(np.median(quoted)) if quoted.size else None
    return Spreads(median, int(bars.spread.max()), 1 - quoted.size / len(bars))


def find_oddities(bars: Bars) -> Iterator[str]:
    if bars.clock != SERVER_CLOCK:
        yield (
            f"The times are {bars.clock}, not the broker's, so a bundle trained on them does not "
            f"go live. To convert them, add --set bars.zone={bars.clock}."
        )
    yield from _suspect_spreads(bars)
    if (filler := (bars.high == bars.low) & (bars.volume == 0)).any() and bars.volume.any():
        yield f"{_count(bars, filler)} flat, with no volume: filler for a closed market."
    if splits := [jump for jump in find_jumps(bars) if jump.split]:
        yield (
            f"The price jumps as in a split: {describe_jumps(bars, splits)}. Training and tests "
            "adjust the bars before it, unless bars.splits is keep."
        )
    moves = np.abs(np.diff(np.log(bars.close), prepend=np.log(bars.close[0])))
    moves[[jump.row for jump in splits]] = 0
    if moves.any() and (jumps := moves > max(50 * np.median(moves[moves > 0]), 0.02)).any():
        yield (
            f"{_count(bars, jumps)} over 50 usual moves from the last close: news, "
            "a contract's roll or a bad price."
        )
    length = bars.timeframe.seconds
    steps = np.diff(bars.time, prepend=bars.time[0] - length)
    if (early := steps < length - (HOUR if length >= DAY else 0)).any():
        yield f"{_count(bars, early)} less than one {bars.timeframe} after the last."
    if length < DAY and (shifted := bars.time % length != 0).any():
        yield f"{_count(bars, shifted)} off the terminal's {bars.timeframe} grid."
    if count := count_daily_filler(bars):
        yield describe_daily_filler(bars, count)
    if len(merged := find_merged_days(bars)):
        yield describe_merged_days(bars, merged)


def _suspect_spreads(bars: Bars) -> Iterator[str]:
    median, _, zero_share = describe_spreads(bars)
    if median is None:
        yield "No spread is recorded. Set costs.spread_points to your broker's usual one."
        return
    if zero_share >= 0.01:
        yield f"{zero_share:.0%} of the spreads are zero. Tests use an earlier spread there."
    values, counts = np.unique(bars.spread[bars.spread >= 3 * median], return_counts=True)
    if values.size and counts.max() >= max(0.03 * len(bars), counts.sum() / 2):
        value = values[counts.argmax()]
        yield (
            f"{_count(bars, bars.spread == value)} at a spread of exactly {value} points, where "
            f"the median is {median:g}. That looks like a placeholder, and tests charge it."
        )
    if (wide := bars.spread > 50 * median).any():
        yield f"{_count(bars, wide)} at over 50 times the median spread."


def _weekend_seconds(time: NDArray[np.int64]) -> NDArray[np.int64]:
    """How much of the time since the epoch was Saturday or Sunday."""
    weeks, rest = np.divmod(time - _SATURDAY, WEEK)
    seconds: NDArray[np.int64] = weeks * 2 * DAY + np.minimum(rest, 2 * DAY)
    return seconds


def _recurs(keys: NDArray[np.int64], often: float) -> NDArray[np.bool_]:
    _, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[index] >= max(often, 3)


def _count(bars: Bars, chosen: NDArray[np.bool_]) -> str:
    first, last = (to_iso(time) for time in bars.time[chosen][[0, -1]])
    if first == last:
        return f"The bar of {first} is"
    return f"{chosen.sum():,} bars from {first} to {last} are"
