"""What every section of the config shares: its base class and the types of its values."""

import re
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NaiveDatetime,
    ValidationInfo,
    model_validator,
)

from metagate.core.errors import suggestion


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path.expanduser())


def _as_datetime(value: Any) -> Any:
    """Accept a date as TOML or the terminal writes it."""
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime.combine(value, time())
    if isinstance(value, int):
        raise ValueError("write a whole date, such as 2020-01-01")
    return re.sub(r"^(\d{4})[./](\d\d)[./]", r"\1-\2-", value) if isinstance(value, str) else value


def _zone(name: str) -> str:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write one like Europe/London") from None
    return name


def _shifted_zone(name: str) -> str:
    from metagate.core.zones import split_zone

    split_zone(name)
    return name


def recased(convert: Any) -> BeforeValidator:
    """Trim a text value and pass it through `convert`, before it is checked."""
    return BeforeValidator(lambda text: convert(text.strip()) if isinstance(text, str) else text)


def _listed(value: Any) -> Any:
    """`--set` makes a list hard to write, so text with commas will do."""
    return (
        [part.strip() for part in value.split(",") if part.strip()]
        if isinstance(value, str)
        else value
    )


WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
LISTED = BeforeValidator(_listed)
ConfigPath = Annotated[Path, AfterValidator(_from_config_folder)]
Moment = Annotated[NaiveDatetime, BeforeValidator(_as_datetime)]
TimeOfDay = Annotated[time, recased(lambda text: text.zfill(5))]
Zone = Annotated[str, AfterValidator(_zone)]
ShiftedZone = Annotated[str, AfterValidator(_shifted_zone)]
Currency = Annotated[str, recased(str.upper), Field(pattern=r"^[A-Z]{3,5}$")]
Periods = Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], Field(min_length=1)]


def weekday_range(first: str, last: str) -> list[str]:
    """Both ends are included, and the range may wrap around, as `sun-thu` does."""
    start, end = WEEKDAYS.index(first), WEEKDAYS.index(last)
    return [WEEKDAYS[(start + step) % 7] for step in range((end - start) % 7 + 1)]


def setting(default: Any, meaning: str, **bounds: Any) -> Any:
    return Field(default, description=meaning, **bounds)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key in ("password", "token"):
                raise ValueError(f"put the {key} in secrets.env, as METAGATE_{key.upper()}=...")
            if key not in known and key in _top_level_keys():
                raise ValueError(f"move {key} to the top of the file, above any [section]")
            if key not in known:
                raise ValueError(f"{key!r} is not a setting. {suggestion(key, known)}")
        return given


def _top_level_keys() -> list[str]:
    from metagate.core.settings.root import Settings  # it is itself a Section

    return list(Settings.model_fields)
