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
        None, "The name or number of the column of dates, with or without times."
    )
    time: ColumnName = setting(None, "That of the times of day, if they stand apart.")
    open: ColumnName = setting(None, "That of the opens. Unset: found by its usual names.")
    high: ColumnName = setting(None, "That of the highs.")
    low: ColumnName = setting(None, "That of the lows.")
    close: ColumnName = setting(None, "That of the closes.")
    volume: ColumnName = setting(None, "That of the volumes.")
    spread: ColumnName = setting(None, "That of the spreads.")
    symbol: ColumnName = setting(None, "That of the symbol.")


class BarSettings(Section):
    date_order: Annotated[Literal["dmy", "mdy", "ymd"], recased(str.lower)] | None = setting(
        None, "`dmy`, `mdy` or `ymd`, for a file whose dates could be read either way."
    )
    decimal: Annotated[Literal["point", "comma"], recased(str.lower)] | None = setting(
        None, "`point` or `comma`, for a file whose numbers could be read either way."
    )
    zone: ShiftedZone | None = setting(
        None, "The zone of a file's times, to convert from: `UTC`, `UTC-5`, `Europe/London`."
    )
    server_zone: ShiftedZone | None = setting(
        None, "The broker's clock, to convert to. Unset: `America/New_York+7`, as most keep."
    )
    timeframe: Annotated[Timeframe, recased(str.upper)] | None = setting(
        None, "Unset: the usual step between the file's bars."
    )
    digits: int | None = setting(None, "Of a point. Unset: the file's decimals.", ge=0, le=15)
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
        None, "The zone of those files' times, to convert from. Unset: `zone`."
    )
    columns: ColumnSettings = Field(default_factory=ColumnSettings)
