"""Takes stock splits out of bars, so that no model learns from one and no trade books one."""

import math
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from metagate.core.bar_checks import price_jumps
from metagate.core.bars import Bars, Floats
from metagate.core.timeframes import to_iso

_WHOLE = (*range(2, 11), 12, 15, 20, 25, 30, 40, 50, 60, 75, 100, 150, 200, 250, 500, 1000)
# Each usual ratio, and how far the market's own move that night may take a jump from it. News
# moves a price by a quarter more often than a split does, so smaller ratios are not on the list.
_USUAL_RATIOS = {Fraction(3, 2): 0.04, Fraction(5, 2): 0.04} | {Fraction(n): 0.08 for n in _WHOLE}
_ALWAYS_A_SPLIT = 4
_JUMPS_LISTED = 3


class Jump(NamedTuple):
    row: int  # of the bar that opens far from the close before
    split: Fraction | None  # new shares for each old one, if the jump looks like a split


def find_jumps(bars: Bars) -> list[Jump]:
    rows = np.flatnonzero(price_jumps(bars)).tolist()
    return [Jump(row, _split_ratio(bars.close[row - 1] / bars.open[row])) for row in rows]


def adjust_for_splits(
    bars: Bars, until: datetime | None = None, *, keep: bool = False
) -> tuple[Bars, list[str]]:
    """The bars in the prices of their newest shares, and a caveat for each kind of jump.

    Jumps from `until` on are ignored. With `keep`, a jump that looks like a split is left as it is,
    like any other.
    """
    jumps = find_jumps(bars.between(None, until))
    splits = [jump for jump in jumps if jump.split and not keep]
    others = [jump for jump in jumps if not jump.split or keep]
    caveats = []
    if splits:
        caveats.append(
            f"The price jumps as in a split: {describe_jumps(bars, splits)}. The bars before were "
            "adjusted by that ratio. If the move was real, add --set bars.splits=keep."
        )
    if others:
        caveats.append(
            f"The price jumps between two bars: {describe_jumps(bars, others)}. A trade across a "
            "jump books it in full, which is wrong if it was a split or a contract's roll. Use "
            "adjusted bars then, or leave it out with --from or --until."
        )
    return _adjusted(bars, splits) if splits else bars, caveats


def describe_jumps(bars: Bars, jumps: list[Jump]) -> str:
    shown = [
        f"from {bars.close[row - 1]:g} to {bars.open[row]:g} at {to_iso(bars.time[row])}"
        + (f" ({split.numerator} for {split.denominator})" if split else "")
        for row, split in jumps[:_JUMPS_LISTED]
    ]
    more = len(jumps) - len(shown)
    return ", ".join(shown) + (f", and {more:,} more" if more else "")


def _split_ratio(fall: float) -> Fraction | None:
    """`fall` is the old price over the new one, so a reverse split's is below 1."""
    size = max(fall, 1 / fall)
    miss, ratio = min((abs(math.log(size / usual)), usual) for usual in _USUAL_RATIOS)
    if miss > _USUAL_RATIOS[ratio]:
        if size < _ALWAYS_A_SPLIT:
            return None
        ratio = Fraction(round(size))
    return ratio if fall > 1 else 1 / ratio


def _adjusted(bars: Bars, splits: list[Jump]) -> Bars:
    ratios = np.ones(len(bars))
    ratios[[row - 1 for row, _ in splits]] = [float(split or 1) for _, split in splits]
    shares = ratios[::-1].cumprod()[::-1]  # how many of today's shares each old one has become

    def price(old: Floats) -> Floats:
        return np.where(shares == 1, old, np.maximum((old / shares).round(bars.digits), bars.point))

    return replace(
        bars,
        open=price(bars.open),
        high=price(bars.high),
        low=price(bars.low),
        close=price(bars.close),
        # Rounded up, so that a recorded spread never becomes zero, which means unknown.
        spread=np.ceil((bars.spread / shares).round(6)).astype(np.int64),
    )
