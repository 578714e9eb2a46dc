"""Holds the terminal's bars to the rules that bar files obey."""

from dataclasses import replace
from typing import Any

import numpy as np

from metagate.core.bar_checks import are_calm, sound_bars
from metagate.core.bars import COLUMNS, Bars, Ints
from metagate.daemon.broker.records import BarHistory


def is_calm(history: BarHistory, latest_time: float) -> bool:
    """True for nearly every history: it has no unsound bar and no jump in price."""
    closed = history.closed
    in_order = not len(closed) or closed.time[-1] < history.forming
    return in_order and history.forming <= latest_time and are_calm(closed, history.forming_open)


def sound_history(history: BarHistory, latest_time: float) -> tuple[BarHistory, dict[str, Ints]]:
    """The history without its unsound bars, and their times by reason.

    The forming bar is judged too, since its open says whether the last close was real. If it is
    unsound, the bar before it may still be forming, and is taken to be.
    """
    if not history.forming:
        return history, {}
    every = _with_forming_bar(history)
    sound, dropped = sound_bars(every, _end_of_run(every, latest_time))
    if not dropped:
        return history, {}
    if not len(sound):
        return BarHistory(sound, 0), dropped
    if sound.time[-1] == history.forming:
        return history._replace(closed=sound[:-1]), dropped
    forming = int(sound.time[-1]), float(sound.open[-1]), float(sound.close[-1])
    return BarHistory(sound[:-1], *forming), dropped


def _with_forming_bar(history: BarHistory) -> Bars:
    last = dict.fromkeys(COLUMNS, history.forming_open) | {"time": history.forming, "spread": 0}
    closed = history.closed
    columns: dict[str, Any] = {c: np.append(getattr(closed, c), last[c]) for c in COLUMNS}
    return replace(closed, **columns)


def _end_of_run(bars: Bars, time: float) -> float:
    """Bars that follow `time` with no break are real: the server's clock has gone back."""
    earlier = bars.time[bars.time <= time]
    end = earlier.max() if len(earlier) else time
    for later in np.sort(bars.time[bars.time > time]):
        if later - end > bars.timeframe.longest_seconds:
            break
        end = later
    return max(time, float(end))
