"""Keeps a market's blackouts in step with the user's file of events."""

from datetime import timedelta

import numpy as np

from metagate.core.blackouts import Blackouts
from metagate.core.errors import InputError
from metagate.core.files import file_stamp
from metagate.core.settings import Market
from metagate.core.timeframes import HOUR, to_datetime, to_iso
from metagate.core.zones import split_zone
from metagate.daemon.runtime.logs import Alarm

IN_A_BLACKOUT = "In a blackout around an event."


class Calendar:
    def __init__(self, market: Market, server_zone: str | None) -> None:
        self._market, self._server_zone = market, server_zone
        self._stamp: object = None  # of the file, when it was last read
        self._fault = ""
        self.blackouts: Blackouts | None = None
        self.alarm = Alarm("calendar", market.name)

    def review(self, server_time: int, utc_offset: int | None) -> None:
        self.alarm.report(self.trouble(server_time, utc_offset))

    def trouble(self, server_time: int, utc_offset: int | None) -> str:
        """Reads the file if it has changed. While it cannot be read, the last good one is used."""
        if not (path := self._market.risk.blackouts):
            return ""
        stamp = file_stamp(path)
        if stamp != self._stamp or self._fault:
            self._read(has_changed=stamp != self._stamp)
            self._stamp = stamp
        return self._fault or self._doubt(server_time, utc_offset)

    def entry_block(self, server_time: int) -> str | None:
        """An entry that is late in its bar can meet a blackout that the bar's open did not."""
        if not self.blackouts:
            return self._fault
        now = np.array([server_time])
        return IN_A_BLACKOUT if self.blackouts.touch(now, now + 1)[0] else None

    def _doubt(self, server_time: int, utc_offset: int | None) -> str:
        if not (blackouts := self.blackouts):
            return ""
        if blackouts.last_event < server_time:
            return (
                f"{self._market.risk.blackouts} has run out: its last event was at "
                f"{to_iso(blackouts.last_event)}. There are no blackouts until you add events."
            )
        if blackouts.converted_to and utc_offset is not None:
            zone, shift = split_zone(blackouts.converted_to)
            assumed = zone.utcoffset(to_datetime(server_time - shift))
            if assumed != timedelta(seconds=utc_offset - shift):
                return (
                    f"The events were converted to {blackouts.converted_to}, but the broker's "
                    f"clock is UTC{utc_offset / HOUR:+g}. Set bars.server_zone."
                )
        return ""

    def _read(self, *, has_changed: bool) -> None:
        from metagate.data.events import read_blackouts  # Arrow is loaded only for a calendar

        # A spreadsheet locks the file that it has open, and closing it changes nothing to see.
        if has_changed or self._fault.startswith("Cannot read"):
            try:
                self.blackouts, self._fault = read_blackouts(self._market, self._server_zone), ""
            except InputError as error:
                meanwhile = "The events read earlier apply" if self.blackouts else "No entries"
                self._fault = f"{error} {meanwhile} until then."
