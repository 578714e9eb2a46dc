"""The times around events in which a market does not trade."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]


class Blackouts(NamedTuple):
    """Each runs from its start to just before its end, on the bars' clock. They may overlap."""

    starts: Times  # sorted
    ends: Times  # sorted too, so the two need not pair up
    closes: bool  # no position is held through one
    first_event: int  # of any currency, which shows how far the calendar reaches
    last_event: int
    converted_to: str = ""  # the zone that the bars' clock was taken to be, if that was needed

    def touch(self, since: Times, until: Times) -> NDArray[np.bool_]:
        """For each stretch of time, whether a blackout overlaps it."""
        return self.starts.searchsorted(until) > self.ends.searchsorted(since, side="right")
