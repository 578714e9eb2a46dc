"""Finds the table in a text file: its separator, its header and its first row."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

_SEPARATORS = "\t;,|"  # the first wins a tie, since "1,5;2,5" splits evenly on commas too
_SAMPLE_BYTES, _SAMPLE_ROWS = 2**21, 200
_NUMERIC = re.compile(r"[-+\u2212($€£.,]*\d")


class Layout(NamedTuple):
    separator: str
    header: list[str] | None
    width: int
    lines_above: int  # title, header and whatever else precedes the first row


class _Row(NamedTuple):
    lines_above: int
    cells: list[str]


def find_layout(content: bytes) -> Layout | None:
    """Of text in UTF-8. None if it holds no row of data."""
    text = content[:_SAMPLE_BYTES].decode(errors="ignore")  # the cut may fall within a character
    samples = {separator: _sample(text, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda separator: _evenly_split(samples[separator]))
    if not (rows := samples[separator]):
        return None
    numeric = _numeric_columns(rows)

    def numbers_in(row: _Row) -> int:
        return sum(bool(_NUMERIC.match(cell)) for at, cell in enumerate(row.cells) if at in numeric)

    body = next((at for at, row in enumerate(rows) if 2 * numbers_in(row) > len(numeric)), None)
    above = rows[:body]
    header = max(above, key=_words, default=None)
    if header and (body is None or 2 * _words(header) > len(numeric)):
        # A row of units or tickers may follow the header. It is about the numbers only.
        below = rows[rows.index(header) + 1 :]
        first = next((row for row in below if numbers_in(row) or _has_text(row, numeric)), None)
        return first and Layout(separator, header.cells, len(first.cells), first.lines_above)
    first = rows[len(above)]
    return Layout(separator, None, len(first.cells), first.lines_above)


def _sample(text: str, separator: str) -> list[_Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, lines_above = [], 0
    try:
        for cells in islice(reader, _SAMPLE_ROWS):
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(_Row(lines_above, cells))
            lines_above = reader.line_num
    except csv.Error:  # a quote that never closes, at least with this separator
        pass
    return rows


def _evenly_split(rows: list[_Row]) -> int:
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)


def _numeric_columns(rows: list[_Row]) -> set[int]:
    """Judged by the later rows, which are past any title."""
    later = rows[len(rows) // 2 :]
    counts = Counter(
        at for row in later for at, cell in enumerate(row.cells) if _NUMERIC.match(cell)
    )
    return {at for at, count in counts.items() if 2 * count >= len(later)}


def _has_text(row: _Row, numeric: set[int]) -> bool:
    return any(cell.strip("-") for at, cell in enumerate(row.cells) if at not in numeric)


def _words(row: _Row) -> int:
    """A header has more distinct words than a title, a comment or a row of units."""
    return len({cell for cell in row.cells if any(map(str.isalpha, cell))})
