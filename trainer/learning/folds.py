"""Forward folds that are fixed to the calendar.

Where a fold starts depends only on the bars before it. So a new week of bars adds to the
out-of-sample record, and does not redraw it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from metagate.core.timeframes import DAY, FIRST_MONDAY, HOUR, WEEK
from metagate.trainer.dataset import Dataset

_QUARTER = 13 * WEEK
_PERIODS = (HOUR, 4 * HOUR, DAY, WEEK, 4 * WEEK, _QUARTER)
_LONGEST_SHARE = 1 / 4  # a period is at most this share of the time that its models saw
# A fold's training bars end with a Wednesday. A training at the weekend then has them all, and a
# later bar that shows that they are complete, even on D1.
_THURSDAY = 3 * DAY
_FEWEST_BARS = 100  # for the first fit
# Beyond this many bars a fit is slow, and a further quarter teaches it little.
_LONG_WINDOW_BARS, _LONG_WINDOW_GROWTH = 200_000, 0.3


class ForwardFold(NamedTuple):
    window: range  # the bars that its models are fitted on
    trades_from: int  # the bar by which the weekend's training would have put them to work


def forward_folds(dataset: Dataset, horizon: int, growth: float = 0.0) -> Iterator[ForwardFold]:
    """A fold is a quarter long, or shorter while the history is short.

    It also has at least `growth` times as many bars as its models saw.
    """
    time = dataset.market_time - FIRST_MONDAY - _THURSDAY
    horizon = dataset.label.horizon if dataset.label else horizon
    stop, period = dataset.first + horizon + _FEWEST_BARS, HOUR
    while stop < len(time):
        monday = time[stop - 1] // WEEK * WEEK + 2 * WEEK - _THURSDAY
        trades_from = int(time.searchsorted(monday)) if period >= WEEK else 0
        yield ForwardFold(window := dataset.window(stop), max(trades_from, stop + 1))
        share = max(growth, _LONG_WINDOW_GROWTH * (len(window) > _LONG_WINDOW_BARS))
        earliest = stop + max(int(share * len(window)), _FEWEST_BARS // 2)
        if earliest >= len(time):
            return
        longest = _LONGEST_SHARE * (time[stop - 1] - time[window.start])
        period = max((each for each in _PERIODS if each <= longest), default=HOUR)
        stop = int(time.searchsorted((time[earliest - 1] // period + 1) * period))


def latest_fold(dataset: Dataset, folds: Sequence[range], window: range) -> range:
    """The window of the newest fold that a training on `window` knows to be complete.

    Where folds are longer than a quarter that one can be stale, and `window` itself is returned.
    """
    latest = next((fold for fold in reversed(folds) if fold.stop < window.stop), window)
    age = dataset.market_time[window.stop - 1] - dataset.market_time[latest.stop - 1]
    return latest if age <= _QUARTER + WEEK else window
