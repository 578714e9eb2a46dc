"""The steps in which bars move: the timeframe in time, and the point in price."""

import math

import numpy as np

from metagate.core.bars import Bars, Floats, Ints, to_points
from metagate.core.errors import InputError
from metagate.core.timeframes import DAY, HOUR, MINUTE, Timeframe

_MOST_POINTS = 1e9
_MOST_DIGITS = 15
_SAMPLE = 5_000


def find_timeframe(
    source: str, time: Ints, given: Timeframe | None, named: Timeframe | None
) -> Timeframe:
    """The usual step between bars. The file's name counts only where the bars bear it out."""
    steps = np.diff(time)
    # Daylight saving stretches a day, and months differ.
    long = steps >= DAY - HOUR
    steps[long] = (steps[long] + DAY // 2) // DAY * DAY
    steps[(steps >= 28 * DAY) & (steps <= 31 * DAY)] = Timeframe.MN1.seconds
    if not steps.size:
        if timeframe := given or named:
            return timeframe
        raise InputError(f"{source} has only one bar. Export a longer span.")
    lengths, counts = np.unique(steps, return_counts=True)
    usual = int(lengths[counts.argmax()])
    if named and named.seconds == lengths[0] and counts[0] >= 0.1 * len(steps):
        usual = named.seconds  # a thin market has no bar in most minutes
    timeframe = given or next((each for each in Timeframe if each.seconds == usual), None)
    if timeframe is None:
        raise InputError(
            f"The rows of {source} are mostly {_span(usual)} apart, which is no timeframe of "
            "MetaTrader 5. Export bars from M1 to MN1; if these are, add --set bars.timeframe=M1 "
            "or the like."
        )
    if (closer := steps < timeframe.seconds).mean() > 0.1:
        raise InputError(
            f"{source} is not all {timeframe}: {closer.sum():,} of its bars are closer together, "
            f"down to {_span(lengths[0])}. Export one timeframe, or name it with "
            "--set bars.timeframe."
        )
    if timeframe.seconds not in lengths and len(steps) > 100:
        raise InputError(
            f"{source} is not {timeframe}: its bars are mostly {_span(usual)} apart. "
            "Leave bars.timeframe unset."
        )
    return timeframe


def find_digits(*columns: Floats) -> int:
    """The fewest decimals that spell the prices, but for float noise and the odd stray."""
    most = math.floor(math.log10(_MOST_POINTS) - math.log10(max(map(np.max, columns))))
    most = min(max(most, 0), _MOST_DIGITS)
    sample = np.concatenate([prices[:: len(prices) // _SAMPLE + 1] for prices in columns])
    # Yahoo's prices have been through 32 bits: 33.16 arrives as 33.15999984741211, and 5029.97,
    # cut to six decimals, as 5029.970215.
    sample = np.unique(sample) if len(sample) < 1000 else sample
    single = sample.astype(np.float32)
    is_single, single_noise = np.allclose(single, sample, 1e-14, 0), np.spacing(single)
    for digits in range(most):
        points = sample * 10.0**digits
        noise = single_noise * 10.0**digits
        # Where that noise is as coarse as the point, any prices would fit by chance.
        if not is_single and np.log(np.minimum(2 * noise, 1)).sum() > math.log(1e-3):
            noise = 1e-12 * points
        if np.mean(np.abs(points - np.rint(points)) > noise) <= 0.001:
            return digits
    return most


def require_known_point(source: str, bars: Bars) -> None:
    """Refuse spreads that seem to count a finer point than the prices show.

    pandas and spreadsheets drop the zeros of 5578.000. If a point is a tenth of the last decimal
    that is left, or less, every spread is a multiple of ten ticks.
    """
    sample = bars[:: len(bars) // _SAMPLE + 1]
    spreads = sample.spread[sample.spread > 0]
    if not spreads.size or np.mean(spreads % 10 > 0) > 0.01:
        return
    prices = np.r_[sample.open, sample.high, sample.low, sample.close]
    levels = np.unique(to_points(prices, bars.digits))
    tick = int(np.gcd.reduce(levels)) if len(levels) >= 8 else 1
    lost = sum(np.mean(spreads % (tick * 10**zeros) > 0) <= 0.01 for zeros in range(1, 7))
    spread = float(np.median(spreads))
    cost = spread * bars.point
    # A fixed spread of 20 points is a multiple of ten too, so there must be a second sign.
    is_wide = cost > 0.001 * np.median(sample.close)
    is_odd = len(np.unique(spreads)) >= 4 or cost > np.median(sample.high - sample.low) / 2
    if lost and (tick > 1 or (is_wide and is_odd)):
        raise InputError(
            f"{source} does not show the size of a point, since its prices may have lost their "
            f"last zeros. Its usual spread of {spread:g} points is {cost:g} with {bars.digits} "
            f"digits, and {cost / 10**lost:g} with {bars.digits + lost}. Give the digits of the "
            f"symbol's specification, such as --set bars.digits={bars.digits + lost}."
        )


def _span(seconds: int) -> str:
    units = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": 1}
    unit = next(unit for unit, size in units.items() if seconds % size == 0)
    return f"{seconds // units[unit]} {unit}{'s' * int(seconds != units[unit])}"
