"""Named columns from a text file, a workbook, a Parquet file or a DataFrame."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import webencodings
from numpy.typing import NDArray

from metagate.core.errors import InputError
from metagate.core.outputs import protect
from metagate.data.layout import Layout, find_layout

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 1_000_000_000
MAX_PARQUET_CELLS = 200_000_000  # Parquet packs well, so its size says little
MAX_COLUMNS = 10_000
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how xlsx and ods begin, and xls
_GZIP = b"\x1f\x8b"

Column: TypeAlias = Any  # an Arrow array; pyarrow ships no types


@dataclass(frozen=True, slots=True)
class Sheet:
    source: str  # as messages name it
    header: list[str] | None
    columns: list[Column]  # from a text file, each is text
    places: NDArray[np.int64]  # each row's number, as the user's editor shows it
    separator: str | None = None  # None where the source is not text

    def __len__(self) -> int:
        return len(self.places)

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.places[row]}"

    def fault(self, row: int, message: str) -> InputError:
        return InputError(f"{self.source}, {self.place(row)}: {message}")

    def count(self, rows: NDArray[np.bool_], what: str) -> str:
        """A note of how many `rows` there are, and where the first one is."""
        return f"{what}: {rows.sum():,}, first on {self.place(int(rows.argmax()))}."

    def without(self, unwanted: NDArray[np.bool_]) -> Self:
        if not unwanted.any():
            return self
        bits = pa.py_buffer(np.packbits(~unwanted, bitorder="little"))
        kept = pa.Array.from_buffers(pa.bool_(), len(self), [None, bits])  # `pa.array` loads pandas
        columns = [column.filter(kept) for column in self.columns]
        return replace(self, columns=columns, places=self.places[~unwanted])


def to_numpy(column: Column) -> NDArray[Any]:
    """A writable copy of a column without nulls. Arrow's own `to_numpy` would import pandas."""
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8())).view(np.bool_)
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks])


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def load_sheet(path: Path, name: str | None, option: str) -> Sheet:
    """`name` chooses a workbook's sheet, and `option` is how the user gives that name."""
    protect(path)
    raw = _read_bytes(path)
    if raw.startswith(b"PAR1"):
        return _from_parquet(path, raw)
    if raw.startswith(_WORKBOOKS):
        from metagate.data.workbook import workbook_as_text

        content = workbook_as_text(path, raw, name, option).encode()
    else:
        content = _as_utf8(path, raw)
    del raw
    if not (layout := find_layout(content)):
        raise InputError(f"{path} has no rows of data. Export it again.")
    if layout.width > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS:,} columns. Keep only those you need.")
    if b'"' in content:  # Arrow sees a quote only at the very start of a cell
        separator = layout.separator.encode()
        content = content.replace(separator + b' "', separator + b'"')
    return _drop_filler(_from_text(str(path), content, layout))


def _as_utf8(path: Path, raw: bytes) -> bytes:
    if raw.startswith(_GZIP):
        raise InputError(f"{path} is compressed. Unpack it first.")
    with suppress(UnicodeError):
        content = raw if raw.isascii() else webencodings.decode(raw, "utf-8", "strict")[0].encode()
        if b"\0" not in content[:100]:
            return content
    raise InputError(f"{path} is not UTF-8 text, a workbook or Parquet. Save it as CSV UTF-8.")


def from_frame(frame: "pd.DataFrame", source: str = "The DataFrame") -> Sheet:
    import pandas as pd

    named = [(name[0] if isinstance(name, tuple) else name, cells) for name, cells in frame.items()]
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if name is not None or not isinstance(index, pd.RangeIndex):
            named.append((name or "", pd.Series(index)))
    if frame.empty:
        raise InputError(f"{source} has no rows of data.")
    header = [str(name).strip() for name, _ in named]
    columns = [_from_series(cells) for _, cells in named]
    return Sheet(source, header, columns, np.arange(1, len(frame) + 1))


def _from_series(cells: "pd.Series[Any]") -> Column:
    """Numbers and moments stay as they are. Anything else is read as a file's text would be."""
    if cells.dtype.kind == "m":  # a time of day, as the time since midnight
        cells = (cells + np.datetime64(0, "s")).dt.time
    return pa.array(cells if cells.dtype.kind in "biufM" else cells.astype("string"))


def _read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            most = size if path.is_file() else MAX_BYTES + 1  # a pipe has no size
            raw = b"" if size > MAX_BYTES else file.read(most)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if max(size, len(raw)) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB. Use a shorter span.")
    return raw


def _from_parquet(path: Path, raw: bytes) -> Sheet:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(raw))
        too_large = file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS
        frame = None if too_large else file.read().to_pandas()
    except (pa.ArrowException, OSError, ValueError):
        raise InputError(f"{path} is a damaged Parquet file. Write it again.") from None
    if frame is None:
        raise InputError(
            f"{path} is over the limit of {MAX_PARQUET_CELLS:,} cells. Use a shorter span."
        )
    return from_frame(frame, str(path))


def _from_text(source: str, content: bytes, layout: Layout) -> Sheet:
    skipped: list[int] = []
    uneven: list[Any] = []

    def on_uneven(row: Any) -> str:
        if row.text.strip(f" \t\x1a{layout.separator}") and not row.text.startswith("#"):
            uneven.append(row)
        skipped.append(row.number)
        return "skip" if len(uneven) < 10 else "error"

    def refuse(row: Any) -> InputError:
        return InputError(
            f"{source}, line {row.number}: {row.text[:80]!r} has {row.actual_columns} cells, "
            f"where line {layout.lines_above + 1} has {layout.width}. Mend or delete the line."
        )

    try:
        table = _split_cells(content, layout, on_uneven)
    except pa.ArrowInvalid:
        unsplit = f"{source} cannot be split into rows. Look for a quote that never closes."
        raise refuse(uneven[0]) if uneven else InputError(unsplit) from None
    first = layout.lines_above + 1
    lines = np.arange(first, first + len(table) + len(skipped))
    if skipped:
        lines = np.delete(lines, np.array(skipped) - first)
    header = layout.header and (layout.header + [""] * layout.width)[: layout.width]
    sheet = Sheet(source, header, table.columns, lines, layout.separator)
    for row in uneven:
        later = table.slice(np.searchsorted(lines, row.number)).column(0)
        is_footer = row.text.lstrip('"')[:1].isalpha() and row.actual_columns == 1
        if not is_footer or any(later.to_pylist()):
            raise refuse(row)
    if (
        layout.header
        and any(sheet.columns[-1][:1].to_pylist())
        and len(layout.header) < layout.width
    ):
        raise sheet.fault(
            0, f"there are {layout.width} cells, but {len(layout.header)} names. Mend the header."
        )
    return sheet


def _split_cells(content: bytes, layout: Layout, on_uneven: Callable[[Any], str]) -> pa.Table:
    names = [str(at) for at in range(layout.width)]
    reading = pyarrow.csv.ReadOptions(column_names=names, skip_rows=layout.lines_above)
    parsing = pyarrow.csv.ParseOptions(
        delimiter=layout.separator, newlines_in_values=b'"' in content, ignore_empty_lines=False
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), check_utf8=False
    )
    lines = pa.py_buffer(content if content.endswith(b"\n") else content + b"\n")
    with suppress(pa.ArrowInvalid):
        return pyarrow.csv.read_csv(lines, reading, parsing, as_text)
    # Some line is uneven, and with threads Arrow cannot number it.
    reading.use_threads, parsing.invalid_row_handler = False, on_uneven
    return pyarrow.csv.read_csv(lines, reading, parsing, as_text)


def _drop_filler(sheet: Sheet) -> Sheet:
    """Empty rows, the header again where two exports were joined, and a closing total."""
    empty, header = np.full(len(sheet), True), np.full(len(sheet), bool(sheet.header))
    named = zip(sheet.columns, sheet.header or repeat(""), strict=False)
    for column, name in sorted(named, key=lambda pair: pair[0].nbytes):  # the smallest is quickest
        if empty.any() or header.any():
            cells = pc.ascii_trim_whitespace(column)
            lengths = to_numpy(pc.binary_length(cells))
            empty &= lengths == 0
            header &= lengths == len(name.encode())
            header &= header.any() and to_numpy(pc.starts_with(cells, name))
    sheet = sheet.without(empty | header)
    if len(sheet) and _TOTAL.fullmatch(sheet.columns[0][-1].as_py().strip()):
        sheet = sheet.without(sheet.places == sheet.places[-1])
    if not len(sheet):
        raise InputError(f"{sheet.source} has no rows of data. Export it again.")
    return sheet
