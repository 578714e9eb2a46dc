"""Scales with round ticks, and numbers as a reader wants them."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from metagate.core.timeframes import DAY, HOUR, MINUTE, to_datetime, to_seconds

_MOST_TICKS = 5  # as many labels as fit across a phone
_SHORT_STEPS = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR)
_DAY_STEPS = (DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY, 21 * DAY)
_MONTH_STEPS = (1, 2, 3, 4, 6, 12, 24, 36, 60, 120, 240, 1200, 24_000)


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def at(self, value: float) -> float:
        """From 0 at the low end to 100 at the high end."""
        return 100 * (value - self.low) / (self.high - self.low)


def number(value: float | None, digits: int = 4, sign: str = "") -> str:
    """To `digits` significant digits, but with every whole digit. `sign` may be "+"."""
    if value is None or not math.isfinite(value):
        return "-"
    if value == 0:
        return "0"
    if not 1e-7 <= abs(value) < 1e13:
        return f"{value:{sign}.{digits - 1}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:{sign},.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def number_axis(values: Iterable[float], margin: float = 0.04) -> Axis:
    low, high = _span(values, 1.0)
    low, high = low - margin * (high - low), high + margin * (high - low)
    unit = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = next(
        unit * k for k in (1, 2, 2.5, 5, 10, 20) if (high - low) / (unit * k) <= _MOST_TICKS
    )
    ticks = _multiples(low, high, step)
    largest = max(abs(low), abs(high))
    size, suffix = (
        (1e6, "M") if largest >= 1e6 and step >= 1e5 else (1e3, "k") if step >= 1e3 else (1, "")
    )
    digits = math.ceil(math.log10(largest / step)) + 3
    labels = (number(tick / size, digits) + (suffix if tick else "") for tick in ticks)
    return Axis(low, high, list(zip(ticks, labels, strict=True)))


def time_axis(seconds: Iterable[float]) -> Axis:
    low, high = _span(seconds, HOUR)
    for step in (*_SHORT_STEPS, *_DAY_STEPS):
        if high - low <= step * _MOST_TICKS:
            ticks = [(tick, to_datetime(tick)) for tick in _multiples(low, high, step)]
            labels = [(tick, f"{at:%H:%M}" if tick % DAY else f"{at:%d %b}") for tick, at in ticks]
            return Axis(low, high, labels)
    first, last = (at.year * 12 + at.month for at in map(to_datetime, (low, high)))
    step = next(step for step in _MONTH_STEPS if last - first <= step * _MOST_TICKS)
    starts = [datetime(n // 12, n % 12 + 1, 1) for n in range(first, last) if n % step == 0]
    names = [f"{start:%b}" if start.month > 1 else f"{start:%Y}" for start in starts]
    if starts and all(start.month > 1 for start in starts):
        names[0] += f" '{starts[0]:%y}"
    return Axis(low, high, list(zip(map(to_seconds, starts), names, strict=True)))


def _span(values: Iterable[float], least: float) -> tuple[float, float]:
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    if high - low > 1e-9 * max(abs(low), abs(high), 1e-200):
        return low, high
    reach = max(least, abs(low) * 1e-6)
    return low - reach, high + reach


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
