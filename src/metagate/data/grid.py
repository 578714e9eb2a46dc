"""The two grids that bars lie on: the timeframe and the point."""

import math

import numpy as np

from metagate.core.bars import Floats, Ints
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
    # Yahoo's prices have been through 32 bits: 33.16 arrives as 33.15999984741211.
    with np.errstate(over="ignore"):
        noise = 1.2e-7 if np.allclose(sample.astype(np.float32), sample, 1e-14, 0) else 1e-12
    for digits in range(most):
        points = sample * 10.0**digits
        if np.mean(np.abs(points - np.rint(points)) > noise * points) <= 0.001:
            return digits
    return most


def _span(seconds: int) -> str:
    units = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": 1}
    unit = next(unit for unit, size in units.items() if seconds % size == 0)
    return f"{seconds // units[unit]} {unit}{'s' * int(seconds != units[unit])}"
