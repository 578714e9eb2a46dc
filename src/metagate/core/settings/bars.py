"""`[bars]`: how to read a file of bars."""

from typing import Annotated, Literal

from pydantic import Field

from metagate.core.settings.section import (
    LISTED,
    ConfigPath,
    Section,
    ShiftedZone,
    recased,
    setting,
)
from metagate.core.timeframes import Timeframe

#: A column's name in the header, or its number from 1.
ColumnName = str | Annotated[int, Field(ge=1)] | None


class ColumnSettings(Section):
    date: ColumnName = setting(
        None,
        "The column of dates, with or without times. Give each column's name, or its number from "
        "1. Unset: it is found by its usual names.",
    )
    time: ColumnName = setting(
        None, "The column of times of day, if they are apart from the dates."
    )
    open: ColumnName = setting(None, "The column of opens.")
    high: ColumnName = setting(None, "The column of highs.")
    low: ColumnName = setting(None, "The column of lows.")
    close: ColumnName = setting(None, "The column of closes.")
    volume: ColumnName = setting(None, "The column of volumes.")
    spread: ColumnName = setting(None, "The column of spreads.")
    symbol: ColumnName = setting(None, "The column that names the symbol.")


class BarSettings(Section):
    date_order: Annotated[Literal["dmy", "mdy", "ymd"], recased(str.lower)] | None = setting(
        None, "`dmy`, `mdy` or `ymd`, for a file whose dates could be read either way."
    )
    decimal: Annotated[Literal["point", "comma"], recased(str.lower)] | None = setting(
        None, "`point` or `comma`, for a file whose numbers could be read either way."
    )
    zone: ShiftedZone | None = setting(
        None, "The time zone that a file is in, such as `UTC`, `UTC-5` or `Europe/London`."
    )
    server_zone: ShiftedZone | None = setting(
        None, "The broker's time zone, to which files are converted. Unset: `America/New_York+7`."
    )
    timeframe: Annotated[Timeframe, recased(str.upper)] | None = setting(
        None, "The file's timeframe, from `M1` to `MN1`. Unset: the usual step between its bars."
    )
    digits: int | None = setting(
        None,
        "The symbol's number of digits, which sets the size of a point. Unset: the decimals of "
        "the file's prices.",
        ge=0,
        le=15,
    )
    sheet: Annotated[str, Field(coerce_numbers_to_str=True)] | None = setting(
        None, "The sheet to read, in a workbook of several."
    )
    splits: Annotated[Literal["adjust", "keep"], recased(str.lower)] = setting(
        "adjust", "`adjust` the bars before a jump that looks like a split, or `keep` them."
    )
    related_files: Annotated[list[ConfigPath], LISTED] | None = setting(
        None, "Files or folders that hold `training.related`. Unset: the folder of the bars."
    )
    related_zone: ShiftedZone | None = setting(
        None, "The time zone that those files are in. Unset: the same as `zone`."
    )
    columns: ColumnSettings = Field(default_factory=ColumnSettings)
