"""Finds a market's thin times.

Most follow from its trading hours, which are stable from week to week: the rollover, and the edges
of each week and session. Any other time of day is thin only on overwhelming evidence.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from metagate.core.bars import Bars, Floats, Ints, Mask
from metagate.core.manifest import MarketClock, MarketHours
from metagate.core.market_clock import market_time, week_of
from metagate.core.quote_samples import SAMPLE_SECONDS
from metagate.core.thin_times import OPENING_SECONDS, WEEK_MINUTES, ThinTimes, minute_of_week
from metagate.core.timeframes import DAY, FIRST_MONDAY, HOUR, MINUTE, WEEK
from metagate.trainer.hours.clock import HALF_HOUR, find_clock, week_opens

#: From and until, in seconds after Monday 00:00 on the market's clock. Either may wrap around.
Span = tuple[int, int]

_BEFORE_ROLLOVER, _AFTER_ROLLOVER = 20 * MINUTE, 2 * HOUR
_BEFORE_WEEKEND, _AFTER_WEEKEND = HOUR, 3 * HOUR
_BEFORE_CLOSE = 10 * MINUTE
_SHORTEST_BREAK = 15 * MINUTE
_FULL_WEEK, _NEARLY_FULL_WEEK = 120 * HOUR, 110 * HOUR  # from open to close, around the clock
_FEWEST_WEEKS = 3  # to tell the usual hours from a holiday's
_RARELY, _REGULARLY = 0.25, 0.15  # shares of the weeks
_DIP_MOVES, _DIP_T = 0.15, 4.5  # a dip's least depth in usual moves, and in standard errors
_LONGEST_DIP = 2 * HOUR
_WIDE_SPREADS = 3  # times the usual
_FEWEST_DAYS = 10
_NEARLY_ALL = 0.9


def find_hours(bars: Bars, pause: Span = (0, 0)) -> MarketHours:
    """`pause` is the user's, in seconds after midnight. Daily orders wait for its end too."""
    clock, seconds = find_clock(bars), bars.timeframe.seconds
    time = market_time(clock, bars.time)
    if seconds >= DAY:
        start, stop = pause
        paused = _table(_daily(start, start + (stop - start) % DAY))
        thin = _joined(_table(_around_daily_bars(bars)), paused)
    else:
        closed = _closed(time, seconds)
        thin = _joined(closed, _table(_around_breaks(closed)))
        thin = _joined(thin, _table(_around_rollovers(bars, time, closed)))
        thin = _joined(thin, _table(_dips(bars, time, thin)))
    thin = _joined(thin, _table(_wide_spreads(bars, clock)))
    hours = MarketHours(clock=clock, thin=_runs(thin))
    always = seconds >= DAY or ThinTimes(hours, seconds).skipped(bars.time).mean() > _NEARLY_ALL
    return hours.model_copy(update={"orders_wait": bool(always)})


def _joined(thin: Mask, more: Mask) -> Mask:
    """Add `more` to the thin times, unless that would leave no time to trade."""
    return thin if (thin | more).all() else thin | more


def _around_daily_bars(bars: Bars) -> Iterator[Span]:
    yield from _daily(-_BEFORE_ROLLOVER, _AFTER_ROLLOVER)
    yield 0, _AFTER_WEEKEND
    days = np.bincount(minute_of_week(bars.time) * MINUTE // DAY, minlength=7)
    monday, _, _, _, friday, saturday, sunday = days >= _RARELY * days.max()
    if bars.timeframe.seconds == DAY and monday and friday and not (saturday and sunday):
        yield 5 * DAY, WEEK  # in some zones, a few hours of the trading week make a bar here


def _closed(time: Ints, bar_seconds: int) -> Mask:
    """The minutes of the week in which there is rarely a bar."""
    if np.ptp(time) < _FEWEST_WEEKS * WEEK:
        return np.zeros(WEEK_MINUTES, bool)
    opens = np.bincount(minute_of_week(time), minlength=WEEK_MINUTES)
    reach = max(bar_seconds, _SHORTEST_BREAK) // MINUTE
    totals = np.cumsum(np.r_[opens[-reach:], opens])
    covering = totals[reach:] - totals[:-reach]
    closed: Mask = covering < _RARELY * covering.max()
    # Short bars count for longer than they last, so that a few missing ones are no break.
    return closed | np.roll(closed, bar_seconds // MINUTE - reach)


def _around_breaks(closed: Mask) -> Iterator[Span]:
    for minute in np.flatnonzero(closed != np.roll(closed, 1)).tolist():
        edge = minute * MINUTE
        yield (edge - _BEFORE_CLOSE, edge) if closed[minute] else (edge, edge + OPENING_SECONDS)


def _around_rollovers(bars: Bars, time: Ints, closed: Mask) -> Iterator[Span]:
    """A market that trades around the clock rolls over at the time of day when its week opens."""
    seconds, opens = bars.timeframe.seconds, week_opens(bars)
    if len(opens) < _FEWEST_WEEKS:
        yield from _daily(-_BEFORE_ROLLOVER, _AFTER_ROLLOVER)
        if len(opens):
            yield 0, _AFTER_WEEKEND
        return
    starts = time[opens[:-1]] // HALF_HOUR * HALF_HOUR
    lengths = -((starts - time[opens[1:] - 1] - seconds) // HALF_HOUR) * HALF_HOUR
    weeks = Counter(zip(((starts - FIRST_MONDAY) % WEEK).tolist(), lengths.tolist(), strict=True))
    often = min(_REGULARLY * len(starts), max(weeks.values()))
    usual = [week for week, count in weeks.items() if count >= often]
    # A week that is always short may open late, some time after the rollover.
    late = min(max(_FULL_WEEK - max(length for _, length in usual), 0), HOUR)
    if seconds <= HOUR:  # the market's clock has lined the weeks up, so the rest are exceptions
        usual = [max(weeks, key=weeks.__getitem__)]
    for start, length in usual:
        if length < _NEARLY_FULL_WEEK:
            continue
        earliest, latest, end = start - late, start, start + length
        if length > _FULL_WEEK:  # the week opens and closes somewhere inside a bar
            margin = min(HOUR, seconds // 2)
            earliest, latest, end = start + margin, start + seconds - margin, end - seconds + margin
        yield start, latest + _AFTER_WEEKEND
        yield end - _BEFORE_WEEKEND, start + max(length, _FULL_WEEK)
        if not closed[(start + 2 * DAY - HALF_HOUR - MINUTE) % WEEK // MINUTE]:  # no daily break
            yield from _daily(earliest - _BEFORE_ROLLOVER, latest + _AFTER_ROLLOVER)


def _dips(bars: Bars, time: Ints, thin: Mask) -> Iterator[Span]:
    """Times of day at which the bid falls abruptly, or is thin already, and soon comes back."""
    step = math.lcm(bars.timeframe.seconds, _SHORTEST_BREAK)
    means = _clear_mean_moves(bars, time, step)
    hour = max(HOUR // step, 1)  # in steps
    falls, rises = means < 0, np.tile(means > 0, 3)
    falls &= ~np.roll(falls, hour)  # one that lasts for hours is a drift, and can be traded
    midweek = thin[(2 * DAY + np.arange(len(means)) * step) // MINUTE]
    longest, lead = max(_LONGEST_DIP // step, 1), min(_BEFORE_ROLLOVER, step - MINUTE)
    for slot in np.flatnonzero(falls | midweek).tolist():
        ahead = rises[slot + 1 : slot + 1 + longest]
        if ahead[0] or (falls[slot] and ahead.any()):
            length = int(np.flatnonzero(ahead)[-1]) + 1
            yield from _daily((slot + 1) * step - lead, (slot + 1 + length) * step)


def _clear_mean_moves(bars: Bars, time: Ints, step: int) -> Floats:
    """For each step of the day, the mean move from its open to the next; 0 unless it is clear."""
    on_grid = time % step == 0
    time, moves = time[on_grid], np.diff(bars.open[on_grid])
    whole = np.diff(time) == step
    slots, moves = time[:-1][whole] % DAY // step, moves[whole]
    if not moves.any():
        return np.zeros(DAY // step)
    weeks = week_of(time[:-1][whole]) - week_of(time).min()
    usual = 1.25 * np.bincount(weeks, np.abs(moves)) / np.bincount(weeks).clip(1)
    moves = (moves / np.maximum(usual, bars.point)[weeks]).clip(-3, 3)
    counts = np.bincount(slots, minlength=DAY // step).clip(1)
    means = np.bincount(slots, moves, len(counts)) / counts
    errors = np.sqrt(np.bincount(slots, moves**2, len(counts))) / counts
    return np.where(np.abs(means) >= np.maximum(_DIP_MOVES, _DIP_T * errors), means, 0)


def _wide_spreads(bars: Bars, clock: MarketClock) -> Iterator[Span]:
    """Times of day at which the spread is mostly far above the usual one."""
    seconds = bars.timeframe.seconds
    hourly_move = np.abs(np.diff(bars.close)).mean() * math.sqrt(HOUR / seconds)
    records = [(bars.time, bars.spread * bars.point, seconds)] if seconds < DAY else []
    if bars.samples is not None:
        records.append((bars.samples["time"], bars.samples["spread"], SAMPLE_SECONDS))
    for time, spreads, step in records:
        if not spreads.any():
            continue
        usual = np.median(spreads[spreads > 0])
        wide = spreads >= max(_WIDE_SPREADS * usual, usual + 2 * _DIP_MOVES * hourly_move)
        slots = market_time(clock, time) % DAY // step
        counts = np.bincount(slots)
        mostly = (np.bincount(slots, wide) > counts / 2) & (counts >= _FEWEST_DAYS)
        for slot in np.flatnonzero(mostly).tolist():
            yield from _daily(slot * step, (slot + 1) * step)


def _daily(start: int, stop: int) -> Iterator[Span]:
    return ((day + start, day + stop) for day in range(0, WEEK, DAY))


def _table(spans: Iterator[Span]) -> Mask:
    """Which minutes of the week the spans cover."""
    table = np.zeros(WEEK_MINUTES, bool)
    for start, stop in spans:
        table[np.arange(start // MINUTE, stop // MINUTE) % WEEK_MINUTES] = True
    return table


def _runs(table: Mask) -> tuple[tuple[int, int], ...]:
    edges = np.flatnonzero(np.diff(table, prepend=False, append=False)).tolist()
    return tuple(zip(edges[::2], edges[1::2], strict=True))
