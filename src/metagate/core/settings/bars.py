"""`[bars]`: how to read a file of bars."""

from typing import Annotated, Literal

from metagate.core.settings.section import Section, ShiftedZone, recased, setting
from metagate.core.timeframes import Timeframe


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
