"""Forward folds that are fixed to the calendar.

Where a fold starts depends only on the bars before it. So a new week of bars adds to the
out-of-sample record, and does not redraw it.
"""

from collections.abc import Iterator

from metagate.core.timeframes import DAY, FIRST_MONDAY, HOUR, WEEK
from metagate.trainer.dataset import Dataset

_PERIODS = (HOUR, DAY, WEEK, 4 * WEEK, 13 * WEEK)
_FEWEST_BARS = 100  # in a fold
# Beyond this many bars a fit is slow, and a further quarter teaches it little.
_LONG_WINDOW_BARS, _LONG_WINDOW_GROWTH = 200_000, 0.3


def fold_windows(dataset: Dataset, horizon: int, growth: float = 0.0) -> Iterator[range]:
    """The bars that each fold's models are fitted on. They trade until the next fold starts.

    A fold is a quarter long, or shorter while the history is short. It also has at least `growth`
    times as many bars as its models saw.
    """
    time = dataset.market_time - FIRST_MONDAY
    horizon = dataset.label.horizon if dataset.label else horizon
    stop = dataset.first + horizon + _FEWEST_BARS
    while stop < len(time):
        yield (window := dataset.window(stop))
        share = max(growth, _LONG_WINDOW_GROWTH * (len(window) > _LONG_WINDOW_BARS))
        earliest = stop + max(int(share * len(window)), _FEWEST_BARS // 2)
        if earliest >= len(time):
            return
        seen = time[stop - 1] - time[window.start]
        period = max((each for each in _PERIODS if each <= seen / 2), default=HOUR)
        stop = int(time.searchsorted((time[earliest - 1] // period + 1) * period))
