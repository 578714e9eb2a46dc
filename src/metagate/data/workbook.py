"""One sheet of an xlsx, xls or ods workbook as text, so that it is read as any other file is."""

import csv
import io
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from metagate.core.errors import InputError, suggestion

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_CELLS = 20_000_000


def workbook_as_text(path: Path, raw: bytes, name: str | None, option: str) -> str:
    """Each row of the sheet is one line. `option` is how the user names a sheet."""
    try:
        _refuse_too_large(path, raw)
        sheet = _choose_sheet(path, CalamineWorkbook.from_filelike(io.BytesIO(raw)), name, option)
    except (CalamineError, zipfile.BadZipFile, OSError):
        raise InputError(
            f"{path} is an archive, or a workbook that is damaged or has a password. Unpack the "
            "archive, or save the sheet as CSV."
        ) from None
    if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells. Save the sheet as CSV.")
    text = io.StringIO()
    rows = sheet.to_python(skip_empty_area=False)
    first_column = sheet.start[1] if sheet.start else 0
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_as_text, row[first_column:]) for row in rows)
    return text.getvalue()


def _refuse_too_large(path: Path, raw: bytes) -> None:
    if raw.startswith(b"PK"):
        parts = zipfile.ZipFile(io.BytesIO(raw)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} is over the limit of 1 GB when unpacked. Use a shorter span.")


def _choose_sheet(
    path: Path, book: CalamineWorkbook, name: str | None, option: str
) -> CalamineSheet:
    """The named sheet, or else the only one that holds a table."""

    def load(name: str) -> CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    if name is not None:
        if name not in book.sheet_names:
            raise InputError(f"{path} has no sheet {name!r}. {suggestion(name, book.sheet_names)}")
        return load(name)
    filled = [
        sheet
        for about in book.sheets_metadata
        if (about.typ, about.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        and (sheet := load(about.name)).height > 1
    ]
    tables = [sheet for sheet in filled if sheet.width > 1] or filled
    if not tables:
        raise InputError(f"{path} has no rows of data. Export it again.")
    if len(tables) > 1:
        names = ", ".join(sheet.name for sheet in tables[:10])
        raise InputError(f"{path} has several sheets: {names}. Choose one with {option}NAME.")
    return tables[0]


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime):
        moment = _to_whole_seconds(cell)
        return str(moment.date() if moment.time() == time() else moment)
    if isinstance(cell, time):
        return str(_to_whole_seconds(datetime.combine(datetime.min, cell)).time())
    return str(cell).replace("\n", " ")


def _to_whole_seconds(moment: datetime) -> datetime:
    """A workbook keeps times as fractions of a day, so 11:00 can arrive as 10:59:59.999."""
    return (moment + timedelta(milliseconds=500)).replace(microsecond=0)
