"""Which clock a file's times are in, and their conversion to the broker's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from metagate.core.bars import SERVER_CLOCK, Bars, Ints
from metagate.core.errors import InputError
from metagate.core.settings import BarSettings
from metagate.core.timeframes import DAY, HOUR, MINUTE
from metagate.core.zones import TYPICAL_SERVER_ZONE, split_zone
from metagate.data.columns import ColumnRoles
from metagate.data.sheet import Sheet
from metagate.data.times import read_times


class ZoneChange(NamedTuple):
    source: str
    server: str

    def convert(self, time: Ints) -> Ints:
        import pandas as pd

        (source, source_shift), (server, server_shift) = map(split_zone, self)
        moments = pd.to_datetime(time - source_shift, unit="s").tz_localize(
            source, ambiguous=np.ones(len(time), dtype=np.bool_), nonexistent="shift_forward"
        )
        local = moments.tz_convert(server).tz_localize(None).as_unit("s")
        converted: Ints = local.to_numpy().astype(np.int64) + server_shift
        return converted


class FileTimes(NamedTuple):
    seconds: Ints
    clock: str
    change: ZoneChange | None  # if the user asked for server time

    def as_the_user_sees(self, rows: Ints) -> Ints:
        """These rows' times in the clock of --from and --until."""
        return self.change.convert(self.seconds[rows]) if self.change else self.seconds[rows]


def read_file_times(
    sheet: Sheet, roles: ColumnRoles, settings: BarSettings, named_zone: str | None
) -> FileTimes:
    clocks = sheet.columns[roles.at["time"]] if "time" in roles.at else None
    times = read_times(sheet, sheet.columns[roles.at["date"]], clocks, settings.date_order)
    # The terminal counts its own clock's seconds as if they were UTC.
    is_utc = times.has_offset or roles.says_utc or (times.is_epoch and not roles.from_terminal)
    seconds = times.seconds
    if not is_utc and not roles.from_terminal and "epoch" in roles.at:
        epochs = _epochs_beside(sheet, roles.at["epoch"], seconds)
        if epochs is not None:
            seconds, is_utc = epochs, True
    clock = "UTC" if is_utc else named_zone or SERVER_CLOCK
    if not settings.zone and not (settings.server_zone and clock != SERVER_CLOCK):
        return FileTimes(seconds, clock, None)
    is_certain = times.has_offset or (seconds != times.seconds).any()
    zone = "UTC" if is_certain else settings.zone or clock
    return FileTimes(seconds, clock, ZoneChange(zone, settings.server_zone or TYPICAL_SERVER_ZONE))


def _epochs_beside(sheet: Sheet, column: int, written: Ints) -> Ints | None:
    """The times in UTC, if a column of seconds since 1970 tells of the same moments."""
    try:
        epochs = read_times(sheet, sheet.columns[column], None, None)
    except InputError:  # the dates are enough, so a damaged second column is no fault
        return None
    offsets = written - epochs.seconds
    if not epochs.is_epoch:
        return None
    if np.mean(offsets == 0) > 0.5:
        return written
    is_zone = (np.abs(offsets) <= 14 * HOUR) & (offsets % (15 * MINUTE) == 0)
    return epochs.seconds if is_zone.all() else None


def to_server_time(bars: Bars, change: ZoneChange, notes: list[str]) -> Bars:
    time = change.convert(bars.time)
    if bars.timeframe.seconds >= DAY:  # the terminal opens these at midnight
        time = (time + DAY // 2) // DAY * DAY
    notes.append(f"Times were converted from {change.source} to a server clock of {change.server}.")
    _, rows = np.unique(time, return_index=True)
    if lost := len(time) - len(rows):
        notes.append(f"Bars in an hour that daylight saving repeats, left out: {lost:,}.")
    return replace(bars, time=time, clock=SERVER_CLOCK)[rows]
