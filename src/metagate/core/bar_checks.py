"""The rules that say whether a bar is sound. Files and the terminal's bars obey the same ones.

Each rule takes bars oldest first, and returns True for every bar that breaks it.
"""

import math

import numpy as np

from metagate.core.bars import Bars, Floats, Ints, Mask

MAX_PRICE = 1e12
# A price is absurd if it lies this many usual ranges from the bars on both sides. The bounds, as
# ratios of prices, spare a real shock such as the Swiss franc's in 2015, and always catch a
# misplaced decimal point.
_ABSURD_RANGES, NEVER_ABSURD, ALWAYS_ABSURD = 20, 1.3, 5.0
# A jump between two bars must be this large as a ratio, in usual ranges, and in points.
_JUMP_RATIO, _JUMP_RANGES, _JUMP_POINTS = 1.15, 5, 10


def unsound_bars(bars: Bars, latest_time: float = math.inf) -> dict[str, Mask]:
    """The bars that must not be used, by reason. It is empty if all are sound.

    No bar may open after `latest_time`. A bar is listed once, under the first rule that it breaks.
    """
    rules = {
        "a price is missing, zero or negative": lambda some: invalid_prices(
            some.open, some.high, some.low, some.close
        ),
        "the high and low do not enclose the open and close": lambda some: disordered_prices(
            some.open, some.high, some.low, some.close
        ),
        "the time is in the future": lambda some: some.time > latest_time,
        "the time is out of order": lambda some: disordered_times(some.time),
        "a price is absurdly far from the bars beside it": absurd_prices,
    }
    found, rows = {}, np.arange(len(bars))
    rest = bars
    for reason, rule in rules.items():
        if (broken := rule(rest)).any():
            found[reason] = np.isin(np.arange(len(bars)), rows[broken])
            rest, rows = rest[~broken], rows[~broken]
    return found


def sound_bars(bars: Bars, latest_time: float = math.inf) -> tuple[Bars, dict[str, Ints]]:
    """The bars that may be used, and the times of the others by reason."""
    if not (unsound := unsound_bars(bars, latest_time)):
        return bars, {}
    times = {reason: bars.time[rows] for reason, rows in unsound.items()}
    return bars[~np.logical_or.reduce(list(unsound.values()))], times


def invalid_prices(*columns: Floats) -> Mask:
    """A price must be a finite number above zero."""
    valid: Mask = np.logical_and.reduce([(each > 0) & (each <= MAX_PRICE) for each in columns])
    return ~valid


def disordered_prices(opened: Floats, high: Floats, low: Floats, close: Floats) -> Mask:
    """The high must be the highest price, and the low the lowest."""
    return (high < np.maximum(opened, close)) | (low > np.minimum(opened, close))


def disordered_times(time: Ints) -> Mask:
    """Each bar must open later than those before it."""
    broken = np.zeros(len(time), np.bool_)
    if (time[1:] > time[:-1]).all():
        return broken
    # Blame one bar that is stamped too late, rather than all the bars after it.
    broken[:-2] = time[:-2] >= np.maximum(time[1:-1], time[2:])
    rest = np.flatnonzero(~broken)
    broken[rest[1:]] = time[rest[1:]] <= np.maximum.accumulate(time[rest])[:-1]
    return broken


def absurd_prices(bars: Bars) -> Mask:
    """A high or low must not lie far beyond both the close before and the open after its bar.

    The newest bar is held to its own open instead, so a real crash in it counts once the next bar
    bears it out. The prices must be valid.
    """
    before = np.concatenate([bars.close[:1], bars.close[:-1]])
    after = np.concatenate([bars.open[1:], bars.open[-1:]])
    excess = np.maximum(bars.high / np.maximum(before, after), np.minimum(before, after) / bars.low)
    broken: Mask = excess > NEVER_ABSURD
    return excess > absurd_ratio(bars) if broken.any() else broken


def absurd_ratio(bars: Bars) -> float:
    """The ratio to its neighbours beyond which a price in this market is absurd."""
    limit = math.exp(min(_ABSURD_RANGES * _usual_range(bars), math.log(ALWAYS_ABSURD)))
    return max(limit, NEVER_ABSURD)


def price_ratio(one: float, other: float) -> float:
    """The higher price over the lower. It is infinite unless both are above zero."""
    return max(one / other, other / one) if one > 0 and other > 0 else math.inf


def are_calm(bars: Bars, next_open: float) -> bool:
    """A quick test for the usual case. True means that no bar is unsound or opens with a jump."""
    if not len(bars):
        return True
    # This runs between a bar's close and its order, so it uses numpy's cheapest calls.
    low, high, time = bars.low, bars.high, bars.time
    lowest = min(low.item(low.argmin()), next_open)
    highest = max(high.item(high.argmax()), next_open)
    if not (lowest > 0 and highest <= min(lowest * _JUMP_RATIO, MAX_PRICE)):
        return False
    sound = np.count_nonzero(high >= np.maximum(bars.open, bars.close))
    sound += np.count_nonzero(low <= np.minimum(bars.open, bars.close))
    sound += np.count_nonzero(time[1:] > time[:-1])
    return bool(sound == 3 * len(time) - 1)


def price_jumps(bars: Bars) -> Mask:
    """The bars that open far from the close before: a split, a contract's roll or great news.

    Such a bar is sound, but a trade across it may book a profit or loss that nobody had.
    """
    before = np.concatenate([bars.open[:1], bars.close[:-1]])
    ratio = np.maximum(bars.open / before, before / bars.open)
    jumps: Mask = ratio > _JUMP_RATIO
    if jumps.any():
        jumps &= np.abs(bars.open - before) > _JUMP_POINTS * bars.point
        jumps &= np.log(ratio) > min(_JUMP_RANGES * _usual_range(bars), math.log(1.8))
    return jumps


def _usual_range(bars: Bars) -> float:
    """The median true range, as the logarithm of a ratio of prices."""
    before = np.concatenate([bars.open[:1], bars.close[:-1]])
    ranges = np.maximum(bars.high, before) / np.minimum(bars.low, before)
    return math.log(np.quantile(ranges, 0.5, method="lower"))
