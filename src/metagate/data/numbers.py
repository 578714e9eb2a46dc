"""Numbers, with a decimal point or comma, and with or without marks between thousands."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metagate.core.bars import Floats
from metagate.data.sheet import Column, Sheet, is_text, to_numpy

_SAMPLE_ROWS = 10_000
_GAPS = " '\u2019"
_THOUSANDS = {".": f"[,{_GAPS}]", ",": f"[.{_GAPS}]"}
_SPELLING = {
    mark: rf"^[-+]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, group in _THOUSANDS.items()
}
_MISSING = r"(?i)^(|-+|\.|\?|n/?a|nan|null|none|<na>|#n/a|#[a-z/0]+[!?])$"


def decimal_mark(sheet: Sheet, columns: Iterable[Column], remedy: str) -> str:
    """One mark holds for a whole file, so that 1,5 in one column settles 1,234 in another."""
    samples = [column[:_SAMPLE_ROWS] for column in columns if is_text(column)]
    if not any(pc.any(pc.match_substring(sample, ",")).as_py() for sample in samples):
        return "."
    votes, doubtful = {".": 0, ",": 0}, None
    for sample in (pc.utf8_rtrim(_tidy(sample), "KMB%") for sample in samples):
        point, comma = (_matches(sample, _SPELLING[mark]) for mark in ".,")
        votes["."] += int((point & ~comma).sum())
        votes[","] += int((comma & ~point).sum())
        if (rows := np.flatnonzero(point & comma & _matches(sample, ","))).size:
            doubtful = int(rows[0]), sample[rows[0]].as_py()
    # Where the comma is the decimal mark, spreadsheets separate cells with something else.
    if doubtful and not any(votes.values()) and sheet.separator != ",":
        row, cell = doubtful
        raise sheet.fault(
            row, f"{cell!r} may mean {cell.replace(',', '.')} or {cell.replace(',', '')}. {remedy}"
        )
    return max(votes, key=votes.__getitem__)


def read_numbers(column: Column, mark: str) -> tuple[Floats, NDArray[np.bool_]]:
    """The numbers, NaN where there is none; and which of those cells hold something else."""
    if pa.types.is_float32(column.type):  # by way of text, 1.1 stays 1.1
        column = column.cast(pa.string())
    if not column.null_count and (mark == "." or not is_text(column)):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return to_numpy(column.cast(pa.float64())), np.zeros(len(column), dtype=np.bool_)
    mark = mark if is_text(column) else "."
    cells = _tidy(column)
    spelled = _matches(cells, _SPELLING[mark])
    plain = pc.replace_substring_regex(cells.filter(pa.array(spelled)), _THOUSANDS[mark], "")
    numbers = np.full(len(cells), np.nan)
    numbers[spelled] = np.asarray(pc.replace_substring(plain, mark, ".").cast(pa.float64()))
    return numbers, ~spelled & ~_matches(cells, _MISSING)


def written_decimals(column: Column) -> int:
    """How many decimals the first cells have, if they all have the same; else 0."""
    cells = column[:100].to_pylist() if is_text(column) else []
    counts = {len(found[1]) if (found := re.search(r"[.,](\d+)$", cell)) else 0 for cell in cells}
    return counts.pop() if len(counts) == 1 else 0


def _tidy(column: Column) -> Column:
    """Plain digits and spaces, no currency sign, and a plain minus in front."""
    cells = pc.fill_null(column.cast(pa.string()), "")
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
    cells = pc.utf8_trim(cells, " \t$€£¥")
    if pc.any(pc.match_substring_regex(cells, r"[)$-]$|^-[$€£¥]")).as_py():
        negative = r"^\([$€£¥]?([\d., ]+)\)$|^([\d., ]+)-$|^-[$€£¥]([\d., ]+)$"
        cells = pc.replace_substring_regex(cells, negative, r"-\1\2\3")
    return cells


def _matches(cells: Column, pattern: str) -> NDArray[np.bool_]:
    return to_numpy(pc.match_substring_regex(cells, pattern))
