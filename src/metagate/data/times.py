"""Dates and times in their usual spellings. Day and month are never guessed."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from metagate.core.bars import Ints
from metagate.core.errors import InputError
from metagate.core.timeframes import DAY, HOUR, MINUTE, to_seconds
from metagate.data.numbers import read_numbers
from metagate.data.sheet import Column, Sheet, to_numpy

_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y")
_PLAIN_FORMATS = ("%Y %m %d", "%Y%m%d", *_NAMED_MONTHS)
_ORDERED_FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_DAY_AND_CLOCK = (
    r"^(?P<day>\d{8}|[[:alnum:]]*[-./, ]*[[:alnum:]]*[-./, ]*\d*)[T_, ]*(?P<clock>(?s:.*))$"
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:-]?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,]\d+)?)?)?"
    r"[\s-]?(?P<half>[AP]M)? ?(?P<utc>Z|GMT|UTC)? ?(?:(?P<east>[-+]\d\d?):?(?P<more>\d\d)?)?",
    re.IGNORECASE,
)
_SERIAL_EPOCH = 25_569  # a spreadsheet's number for 1970-01-01
_FIRST, _LAST = to_seconds(datetime(1800, 1, 1)), to_seconds(datetime(2200, 1, 1))


class Times(NamedTuple):
    seconds: Ints
    has_offset: bool = False  # and so the seconds are UTC
    is_epoch: bool = False


def read_times(sheet: Sheet, stamps: Column, clocks: Column | None, order: str | None) -> Times:
    """`clocks` holds the times of day, where they have a column of their own."""
    for column in (stamps, clocks):
        if column is not None and column.null_count:
            row = int(to_numpy(pc.is_null(column)).argmax())
            raise sheet.fault(row, "the time is missing. Mend or delete the row.")
    if pa.types.is_timestamp(stamps.type):
        read_days = partial(_from_moments, stamps)
    elif _is_count(stamps):
        read_days = partial(_from_counts, sheet, stamps)
    else:
        days, clocks = _split(stamps.cast(pa.string())) if clocks is None else (stamps, clocks)
        read_days = partial(_from_days, sheet, days, order)
    if clocks is None:
        times = read_days()
    else:
        with ThreadPoolExecutor() as executor:
            pending = executor.submit(_from_clocks, sheet, clocks)
            day, clock = read_days(), pending.result()
        times = Times(day.seconds + clock.seconds, day.has_offset or clock.has_offset)
    if (strange := (times.seconds < _FIRST) | (times.seconds > _LAST)).any():
        raise _not_a_date(sheet, int(strange.argmax()), stamps[strange.argmax()])
    return times


def is_clock(column: Column) -> bool:
    """Does it hold times of day, with no date?"""
    cell = str(column[0].as_py()).strip()
    return bool(_CLOCK.fullmatch(cell)) and (":" in cell or len(cell) <= 6)


def _text(column: Column) -> Column:
    return pc.ascii_trim_whitespace(column.cast(pa.string()))


def _split(stamps: Column) -> tuple[Column, Column]:
    """Into days and times of day. Cutting at a fixed place is much faster, where it fits."""
    first = stamps[0].as_py()
    cut = len(pc.extract_regex(stamps[:1], _DAY_AND_CLOCK)[0]["day"].as_py())
    if first[:1].isalnum() and first[cut : cut + 1] in (" ", "T"):
        raw = stamps.cast(pa.binary())
        if pc.all(pc.starts_with(pc.binary_slice(raw, cut, cut + 1), first[cut])).as_py():
            days, clocks = pc.binary_slice(raw, 0, cut), pc.binary_slice(raw, cut + 1, 2**30)
            return days.cast(pa.string()), clocks.cast(pa.string())
    days, clocks = pc.extract_regex(_text(stamps), _DAY_AND_CLOCK).flatten()
    return days, clocks


def _from_moments(stamps: Column) -> Times:
    whole = stamps.cast(pa.timestamp("s", stamps.type.tz), safe=False)
    return Times(to_numpy(whole.cast(pa.int64())), has_offset=bool(stamps.type.tz))


def _is_count(stamps: Column) -> bool:
    cell = str(stamps[0].as_py()).strip()
    is_packed_date = re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?", cell)
    return bool(re.fullmatch(r"\d{5,}([.,]\d+)?", cell)) and not is_packed_date


def _from_counts(sheet: Sheet, stamps: Column) -> Times:
    """A spreadsheet's days, or seconds since 1970, or thousandths of those."""
    has_comma = pc.any(pc.match_substring(_text(stamps[:1000]), ",")).as_py()
    counts, _ = read_numbers(stamps, "," if has_comma else ".")
    is_serial = counts[0] < 1e5
    if (wrong := ~((counts > 0) & (counts < 1e19)) | ((counts < 1e5) != is_serial)).any():
        raise _not_a_date(sheet, int(wrong.argmax()), stamps[wrong.argmax()])
    if is_serial:  # written with few decimals, so only the minute is sure
        return Times(np.rint((counts - _SERIAL_EPOCH) * (DAY / MINUTE)).astype(np.int64) * MINUTE)
    for _ in ("ns", "us", "ms"):
        counts[counts > 1e11] /= 1000
    return Times(np.rint(counts).astype(np.int64), is_epoch=True)


def _distinct(cells: Column) -> tuple[list[str], Ints]:
    """Even years of minutes have few days and few times of day. Each is parsed once."""
    encoded = cells.cast(pa.string()).dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return _text(encoded.dictionary).to_pylist(), to_numpy(encoded.indices)


def _from_days(sheet: Sheet, cells: Column, order: str | None) -> Times:
    days, index = _distinct(cells)
    ordered = [order] if order else _ORDERED_FORMATS
    forms = [*_PLAIN_FORMATS, *(form for name in ordered for form in _ORDERED_FORMATS[name])]
    readings = []
    for form in forms:
        readings.append(_parse_days(days, form))
        if form in _PLAIN_FORMATS and len(readings[-1]) == len(days):
            break
    best = max(readings, key=len)
    if len(best) < len(days):
        row = int((index == len(best)).argmax())
        raise _not_a_date(sheet, row, days[len(best)], order)
    for other in readings:
        if len(other) == len(days) and other != best:
            at = next(at for at in range(len(days)) if other[at] != best[at])
            raise sheet.fault(
                int((index == at).argmax()),
                f"{days[at]!r} may be {best[at]:%d %B %Y} or {other[at]:%d %B %Y}, and no date in "
                "the file settles it. Add --set bars.date_order=dmy if the day comes first, "
                "mdy if the month does, or ymd.",
            )
    return Times(np.array([to_seconds(day) for day in best])[index])


def _parse_days(days: list[str], form: str) -> list[datetime]:
    """As many as fit the format, up to the first that does not."""
    parsed = []
    for day in days:
        words = " ".join(re.findall(r"[^-./, ]+", day))
        try:
            parsed.append(datetime.strptime(words, form))
        except ValueError:
            break
        if form == "%Y%m%d" and len(words) != 8:  # strptime takes 202011 for 2020-01-01
            return parsed[:-1]
    return parsed


def _from_clocks(sheet: Sheet, cells: Column) -> Times:
    clocks, index = _distinct(cells)
    if all(map(str.isdecimal, clocks)):  # a spreadsheet turns 000100 into 100
        width = max(map(len, clocks))
        clocks = [clock.zfill(width + width % 2) for clock in clocks]
    parsed = [_parse_clock(clock) for clock in clocks]
    seconds = []
    for at, clock in enumerate(parsed):
        if clock is None:
            problem = "is not a time of day. Write it like 13:45:00"
        elif parsed[0] and clock[1] != parsed[0][1]:
            problem = "differs from the first row in having an offset from UTC. Write all alike"
        else:
            seconds.append(clock[0])
            continue
        raise sheet.fault(int((index == at).argmax()), f"{clocks[at][:40]!r} {problem}.")
    return Times(np.array(seconds)[index], has_offset=bool(parsed[0] and parsed[0][1]))


def _parse_clock(text: str) -> tuple[int, bool] | None:
    """Seconds from the day's start, less any offset; and whether there was one."""
    if not (found := _CLOCK.fullmatch(text.strip() or "0")):
        return None
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if hour > (12 if found["half"] else 23) or minute > 59 or second > 59:
        return None
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].upper() == "PM")
    east = found["east"] or "+0"
    offset = int(east) * HOUR + int(east[0] + (found["more"] or "0")) * MINUTE
    return hour * HOUR + minute * MINUTE + second - offset, bool(found["utc"] or found["east"])


def _not_a_date(sheet: Sheet, row: int, cell: object, order: str | None = None) -> InputError:
    like = " like those above it" if row else ""
    remedy = f"Check bars.date_order, which is {order}" if order else "Write dates like 2024.01.31"
    return sheet.fault(row, f"{str(cell)[:40]!r} is not a date{like}. {remedy}.")
