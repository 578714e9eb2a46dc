"""The kinds of argument that many functions take."""

import math
from datetime import date, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pydantic import TypeAdapter, ValidationError

from metagate.core.errors import InputError
from metagate.core.settings.section import Moment
from metagate.core.timeframes import to_seconds

if TYPE_CHECKING:
    import pandas as pd

    from metagate.core.bars import Bars

File: TypeAlias = str | PathLike[str]
BarsInput: TypeAlias = "Bars | pd.DataFrame | File"
Date: TypeAlias = date | str

_BAR_FILES = (".csv", ".txt", ".tsv", ".xlsx")


def as_path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def as_server_time(given: Date | None) -> datetime | None:
    try:
        return None if given is None else TypeAdapter(Moment).validate_python(given)
    except ValidationError:
        raise InputError(
            f"{given!r} is not a server time. Write one with no zone, like 2020-01-01 09:00."
        ) from None


def as_span(start: Date | None, until: Date | None) -> tuple[float, float]:
    """In seconds of server time. An end that is not given is open."""
    first, end = as_server_time(start), as_server_time(until)
    if first and end and first >= end:
        raise InputError(f"--from ({first}) must be earlier than --until ({end}).")
    return to_seconds(first) if first else 0, to_seconds(end) if end else math.inf


def bar_files(path: Path) -> list[Path]:
    """The file itself, or those in a folder."""
    if not path.is_dir():
        return [path]
    files = [f for f in path.glob("[!.]*") if f.suffix.lower() in _BAR_FILES and f.is_file()]
    if not files:
        raise InputError(f"{path} holds no file of bars. Give a folder of CSV files, or one file.")
    return sorted(files)
