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

_NAMED_MONTHS = (
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d"),
    *("%d %b %y", "%d %B %y", "%b %d %y"),
)
_PLAIN_FORMATS = ("%Y %m %d", "%Y%m%d", *_NAMED_MONTHS)
_ORDERED_FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d%m%Y", "%d%m%y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%m%d%Y", "%m%d%y"),
    "ymd": ("%y %m %d", "%y%m%d"),
}
_DAY_AND_CLOCK = (
    r"^(?P<day>\d{8}|\d{5,7}\b|[[:alnum:]]*[-./, ]*[[:alnum:]]*[-./, ]*\d*)"
    r"[T_, ]*(?P<clock>(?s:.*))$"
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:-]?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,]\d+)?)?)?"
    r"[\s-]?(?P<half>[AP]M)? ?(?P<utc>Z|GMT|UTC)? ?(?:(?P<east>[-+]\d\d?):?(?P<more>\d\d)?)?",
    re.IGNORECASE,
)
_MONTH_AND_DAY, _HOUR = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-3])"
# A date and time in one run of digits, by how many of the digits are the date's.
_PACKED = {
    8: re.compile(rf"(19|20)\d\d{_MONTH_AND_DAY}{_HOUR}"),
    6: re.compile(rf"\d\d{_MONTH_AND_DAY}{_HOUR}([0-5]\d){{1,2}}"),
}
_SERIAL_EPOCH = 25_569  # a spreadsheet's number for 1970-01-01
_FIRST_YEAR, _LAST_YEAR = 1800, 2200
_FIRST, _LAST = (to_seconds(datetime(year, 1, 1)) for year in (_FIRST_YEAR, _LAST_YEAR))


class ParsedTimes(NamedTuple):
    seconds: Ints
    has_offset: bool = False  # and so the seconds are UTC
    is_epoch: bool = False


def read_times(
    sheet: Sheet, stamps: Column, clocks: Column | None, order: str | None
) -> ParsedTimes:
    """`clocks` holds the times of day, where they have a column of their own."""
    for column in (stamps, clocks):
        if column is not None and column.null_count:
            row = int(to_numpy(pc.is_null(column)).argmax())
            raise sheet.fault(row, "the time is missing. Mend or delete the row.")
    if pa.types.is_timestamp(stamps.type):
        read_days = partial(_from_moments, stamps)
    elif (day_digits := _packed_day_digits(stamps)) and clocks is None:
        text = _text(stamps)
        clocks = pc.utf8_slice_codeunits(text, day_digits)
        read_days = partial(_from_days, sheet, pc.utf8_slice_codeunits(text, 0, day_digits), order)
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
        times = ParsedTimes(day.seconds + clock.seconds, day.has_offset or clock.has_offset)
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


def _from_moments(stamps: Column) -> ParsedTimes:
    whole = stamps.cast(pa.timestamp("s", stamps.type.tz), safe=False)
    return ParsedTimes(to_numpy(whole.cast(pa.int64())), has_offset=bool(stamps.type.tz))


def _packed_day_digits(stamps: Column) -> int | None:
    """For stamps such as 2302011000, which would otherwise pass for seconds since 1970."""
    cells = _text(stamps[:200]).to_pylist()
    fitting = [digits for digits, form in _PACKED.items() if all(map(form.fullmatch, cells))]
    if not fitting or all(int(cell) % MINUTE == 0 for cell in cells):
        return None
    # Where both fit, a closing 00 in every row is the minute.
    return fitting[-1] if all(cell.endswith("00") for cell in cells) else fitting[0]


def _is_count(stamps: Column) -> bool:
    """Five digits are a spreadsheet's day, six to eight a date, and more the time since 1970."""
    cells = _text(stamps[:1000]).to_pylist()
    if not re.fullmatch(r"\d{5,}([.,]\d+)?", cells[0]):
        return False
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})", cells[0]):
        return False
    return not cells[0].isdecimal() or max(map(len, filter(str.isdecimal, cells))) not in (6, 7, 8)


def _from_counts(sheet: Sheet, stamps: Column) -> ParsedTimes:
    """A spreadsheet's day numbers, or the time since 1970 in any unit from s to ns."""
    has_comma = pc.any(pc.match_substring(_text(stamps[:1000]), ",")).as_py()
    counts, _ = read_numbers(stamps, "," if has_comma else ".")
    is_serial = counts[0] < 1e5
    least, most = (0, 1e5) if is_serial else (1e7, 1e19)
    if (wrong := ~((counts > least) & (counts < most))).any():
        raise _not_a_date(sheet, int(wrong.argmax()), stamps[wrong.argmax()])
    if is_serial:  # written with few decimals, so only the minute is sure
        return ParsedTimes(
            np.rint((counts - _SERIAL_EPOCH) * (DAY / MINUTE)).astype(np.int64) * MINUTE
        )
    for _ in ("ns", "us", "ms"):
        counts[counts > 1e11] /= 1000
    return ParsedTimes(np.rint(counts).astype(np.int64), is_epoch=True)


def _distinct(cells: Column) -> tuple[list[str], Ints]:
    """Even years of minutes have few days and few times of day. Each is parsed once."""
    encoded = cells.cast(pa.string()).dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return _text(encoded.dictionary).to_pylist(), to_numpy(encoded.indices)


def _from_days(sheet: Sheet, cells: Column, order: str | None) -> ParsedTimes:
    days, index = _distinct(cells)
    orders = [order] if order else _ORDERED_FORMATS
    forms = [("", form) for form in _PLAIN_FORMATS]
    forms += [(name, form) for name in orders for form in _ORDERED_FORMATS[name]]
    readings = []
    for name, form in forms:
        readings.append((name, _parse_days(days, form)))
        if form in _PLAIN_FORMATS and len(readings[-1][1]) == len(days):
            break
    best_order, best = max(readings, key=lambda reading: len(reading[1]))
    if len(best) < len(days):
        row = int((index == len(best)).argmax())
        raise _not_a_date(sheet, row, days[len(best)], order)
    for other_order, other in readings:
        if len(other) == len(days) and other != best:
            at = next(at for at in range(len(days)) if other[at] != best[at])
            raise sheet.fault(
                int((index == at).argmax()),
                f"{days[at]!r} may be {best[at]:%d %B %Y} or {other[at]:%d %B %Y}, and no date in "
                f"the file settles it. Add --set bars.date_order={best_order} for the first, or "
                f"bars.date_order={other_order} for the second. The orders are dmy, mdy and ymd.",
            )
    return ParsedTimes(np.array([to_seconds(day) for day in best])[index])


def _parse_days(days: list[str], form: str) -> list[datetime]:
    """As many as fit the format, up to the first that does not."""
    parsed, next_year = [], datetime.now().year + 1
    for day in days:
        words = " ".join(re.findall(r"[^-./, ]+", day))
        if " " not in form:
            # A spreadsheet drops a leading zero, and strptime would take 202011 for 2020-01-01.
            words = words.zfill(len(words) + len(words) % 2)
            if len(words) != (8 if "%Y" in form else 6):
                break
        try:
            moment = datetime.strptime(words, form)
        except ValueError:
            break
        if not _FIRST_YEAR <= moment.year < _LAST_YEAR:
            break
        if "%y" in form and moment.year > next_year:  # strptime takes 65 for 2065
            moment = moment.replace(year=moment.year - 100)
        parsed.append(moment)
    return parsed


def _from_clocks(sheet: Sheet, cells: Column) -> ParsedTimes:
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
    return ParsedTimes(np.array(seconds)[index], has_offset=bool(parsed[0] and parsed[0][1]))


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
