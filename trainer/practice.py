"""The score from which a demo account takes practice trades."""

import numpy as np

from metagate.core.timeframes import DAY
from metagate.trainer.dataset import Dataset
from metagate.trainer.recipes.base import Fit

_RECENT_DAYS = 120  # trading days, as are the next
_LONGEST_WAIT_DAYS = 5


def practice_gate(dataset: Dataset, window: range, fit: Fit) -> float | None:
    """The highest score of a usual recent trading week. None if the gate opened in each."""
    rows = dataset.decisions(window, horizon=1)
    day = np.cumsum(np.diff(dataset.market_time[rows] // DAY, prepend=0) != 0)
    recent = day > day[-1] - _RECENT_DAYS
    rows, day = rows[recent], day[recent]
    scores = fit.models.signals(dataset.columns.take(rows, axis=1))[1]
    levels = dataset.tester.entry_levels(fit.rule, rows[0], rows[-1] + 1)[rows - rows[0]]
    last_start = max(day[-1] - _LONGEST_WAIT_DAYS + 1, day[0])
    starts = np.arange(day[0], last_start + 1)
    weeks = list(
        map(slice, day.searchsorted(starts), day.searchsorted(starts + _LONGEST_WAIT_DAYS))
    )
    if all((scores[week] >= levels[week]).any() for week in weeks):
        return None
    return float(np.median([scores[week].max() for week in weeks]))
