"""Applies the rules of core/bar_checks.py to a file's rows. A fault names its line."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from metagate.core.bar_checks import disordered_prices, invalid_prices
from metagate.core.bars import Floats, Ints, Mask
from metagate.core.timeframes import to_iso, to_seconds
from metagate.data.clock import FileTimes
from metagate.data.columns import PRICES, ColumnRoles
from metagate.data.resolution import find_digits
from metagate.data.sheet import Sheet
from metagate.data.values import UNREADABLE

_FAR_OUTSIDE = 1.1  # an open or close beyond the high or low by this ratio is no rounding
_SAME_BAR = 0.05  # of a bar's range: two copies that differ by less were only rounded differently
_REMEDY = "Mend or delete the row, or leave it out with --from or --until."


class Repeats(NamedTuple):
    """The rows in order of time, and the pairs of rows that share a time."""

    order: Ints
    first: Ints
    again: Ints
    conflict: Mask  # for each pair: whether its prices really differ


def rows_out_of_use(
    times: FileTimes, values: dict[str, Floats], start: datetime | None, until: datetime | None
) -> Mask:
    """The rows to leave out so that faults before `start` and from `until` on do no harm.

    Sound rows next to the span stay, since a test needs some history before its first bar.
    """
    faulty = invalid_prices(*(values[price] for price in PRICES)) | _far_outside(values)
    faulty |= (values["high"] < values["low"]) | (values["volume"] < 0) | (values["spread"] < 0)
    if repeats := _find_repeats(times.seconds, values):
        faulty[repeats.again[repeats.conflict]] = True
    rows = np.flatnonzero(faulty)
    written, shown = times.seconds[rows], times.as_the_user_sees(rows)
    unused = np.zeros(len(faulty), np.bool_)
    if start and (early := shown < to_seconds(start)).any():
        unused |= times.seconds <= written[early].max()
    if until and (late := shown >= to_seconds(until)).any():
        unused |= times.seconds >= written[late].min()
    return unused


def check_values(
    sheet: Sheet, roles: ColumnRoles, values: dict[str, Floats], notes: list[str]
) -> None:
    """Refuse what no bar can hold. A bar whose open or close strays a little is widened."""
    for role, cells in values.items():
        if (wrong := cells == UNREADABLE).any():
            cell = str(sheet.columns[roles.at[role]][row := int(wrong.argmax())])[:40]
            raise sheet.fault(row, f"{cell!r} is not a valid {role}. {_REMEDY}")
    opened, high, low, close = (values[price] for price in PRICES)
    if (wrong := invalid_prices(opened, high, low, close)).any():
        row = int(wrong.argmax())
        price = next(price for price in PRICES if not values[price][row] > 0)
        value = values[price][row]
        problem = "is missing" if np.isnan(value) else f"is {value:g}, but must be above zero"
        raise sheet.fault(row, f"the {price} price {problem}. {_REMEDY}")
    if not (outside := disordered_prices(opened, high, low, close)).any():
        return
    order = "" if sheet.header else " With no header, prices must run open, high, low, close."
    if (wrong := high < low).any():
        row = int(wrong.argmax())
        raise sheet.fault(
            row, f"the high {high[row]} is below the low {low[row]}. {_REMEDY}{order}"
        )
    # Vendors' closes do stray a little, but not often or far.
    far = _far_outside(values)
    if far.any() or outside.sum() > max(3, len(sheet) / 4):
        row = int((far if far.any() else outside).argmax())
        raise sheet.fault(
            row,
            f"the open {opened[row]} or close {close[row]} lies outside the low {low[row]} "
            f"and high {high[row]}. Check the row and the columns' names.{order}",
        )
    notes.append(sheet.count(outside, "Bars widened to take in their open or close"))
    values["high"] = np.maximum.reduce([high, opened, close])
    values["low"] = np.minimum.reduce([low, opened, close])


def in_order(sheet: Sheet, time: Ints, values: dict[str, Floats], notes: list[str]) -> Ints | slice:
    """The rows oldest first, each time once."""
    if not (repeats := _find_repeats(time, values)):
        return slice(None)
    order, first, again, conflict = repeats
    if conflict.any():
        at, more = conflict.argmax(), conflict.sum() - 1
        others = f" There are {more:,} more such rows." if more else ""
        raise sheet.fault(
            again[at],
            f"{to_iso(time[again[at]])} is a duplicate of the time on {sheet.place(first[at])}, "
            f"with other prices.{others} Delete the wrong one, or export the bars again.",
        )
    repeated = np.isin(np.arange(len(time)), again)
    if again.size:
        notes.append(sheet.count(repeated, "Repeated bars, left out"))
    elif not (falls := np.diff(time) < 0).all():
        notes.append(sheet.count(np.r_[False, falls], "Bars out of order, now sorted"))
    return order[~repeated[order]]


def _find_repeats(time: Ints, values: dict[str, Floats]) -> Repeats | None:
    """None if the times already rise."""
    if (time[1:] > time[:-1]).all():
        return None
    order = np.argsort(time, kind="stable")
    pairs = np.flatnonzero(np.diff(time[order]) == 0)
    first, again = order[pairs], order[pairs + 1]
    one, other = (np.array([values[price][rows] for price in PRICES]) for rows in (first, again))
    sound = ~invalid_prices(*one, *other)
    conflict = np.zeros(len(pairs), np.bool_)
    if sound.any():
        one, other = one[:, sound], other[:, sound]
        point = 10.0 ** -find_digits(*one, *other)
        # One point is rounding too, unless the prices are so coarse that it is a real move.
        rounding = np.clip(1.5 * point, 1e-5 * one[0], 1e-3 * one[0])
        allowed = np.maximum(_SAME_BAR * np.ptp(one, axis=0), rounding)
        conflict[sound] = np.abs(one - other).max(axis=0) > allowed
    return Repeats(order, first, again, conflict)


def _far_outside(values: dict[str, Floats]) -> Mask:
    high, low = values["high"] * _FAR_OUTSIDE, values["low"] / _FAR_OUTSIDE
    return disordered_prices(values["open"], high, low, values["close"])
