"""Thin times, when spreads widen so that the bid dips and comes back. Nobody can trade that dip."""

from dataclasses import replace

import numpy as np

from metagate.core.bars import Bars, Ints, Mask
from metagate.core.manifest import MarketHours
from metagate.core.market_clock import Time, market_time, shift_at
from metagate.core.rule import Rule, in_pause
from metagate.core.timeframes import DAY, FIRST_MONDAY, HOUR, MINUTE, WEEK, to_datetime

WEEK_MINUTES = WEEK // MINUTE
OPENING_SECONDS = 30 * MINUTE  # a market is thin for this long after any break
_LONGEST_DIP = 5 * HOUR  # of trading, around the weekend


def minute_of_week(times: Time) -> Time:
    return (times - FIRST_MONDAY) % WEEK // MINUTE


class ThinTimes:
    """Answers questions about one market's `MarketHours`. Times are those of its bars."""

    def __init__(self, hours: MarketHours, bar_seconds: int) -> None:
        self.hours, self.bar_seconds = hours, bar_seconds
        self._thin = np.zeros(WEEK_MINUTES, bool)
        for start, stop in hours.thin:
            self._thin[start:stop] = True
        liquid = np.flatnonzero(~self._thin)
        self._liquid = np.append(liquid, liquid[0] + WEEK_MINUTES).astype(np.int32)
        #: Where every bar opens in a thin time, an order waits for its end.
        self.orders_wait = hours.orders_wait or bar_seconds >= DAY
        #: How many earlier bars `without_dips` may look at.
        self.reach = 0 if self.orders_wait or not hours.thin else _LONGEST_DIP // bar_seconds + 3

    def at(self, times: Ints) -> Mask:
        if not self.hours.thin:
            return np.zeros(len(times), bool)
        return self._thin[minute_of_week(market_time(self.hours.clock, times))]

    def end(self, times: Ints) -> Ints:
        """Each time itself, or the end of the thin time that it lies in."""
        minutes = minute_of_week(market_time(self.hours.clock, times))
        left = self._liquid[self._liquid.searchsorted(minutes)] - minutes
        return np.where(left, times - times % MINUTE + left * MINUTE, times)

    def skipped(self, times: Ints) -> Mask:
        """For each of a run of bars, whether the rule lets it pass without an order."""
        if not self.hours.thin:
            return np.zeros(len(times), bool)
        if self.orders_wait:  # but not beyond their bar, such as a Sunday's few hours
            return self.end(times) >= times + self.bar_seconds
        return self.at(times) | self.after_break(times)

    def next_chance(self, times: Ints) -> Ints:
        """For the bars that open at `times`, the soonest that a later bar can send an order."""
        liquid = self.end(times + self.bar_seconds)
        return liquid if self.orders_wait else liquid + (times - liquid) % self.bar_seconds

    def after_break(self, times: Ints) -> Mask:
        """Holidays and outages end at times that no weekly table can list."""
        reopens = np.zeros(len(times), bool)
        reopens[1:] = times[1:] - times[:-1] >= self.bar_seconds + OPENING_SECONDS
        return reopens

    def next_order_time(self, rule: Rule, time: int, first_tick: int = 0) -> int:
        """The first moment from `time` on at which the rule may send an order.

        `first_tick` is that of the forming bar. Daily bars do not show when a session opens.
        """
        if self.orders_wait and self.hours.thin:
            time = max(time, first_tick + OPENING_SECONDS)
        latest = time + WEEK
        while time < latest:
            if self._thin[minute_of_week(time + shift_at(self.hours.clock, time))]:
                time = int(self.end(np.array([time]))[0])
            elif in_pause(rule, time):
                time += (rule.pause_until - time) % DAY
            else:
                break
        return time

    def in_words(self, time: int) -> list[str]:
        """Each thin time of the week around `time`, on the bars' clock. Closed hours count too."""
        spans = list(self.hours.thin)
        if spans and spans[0][0] == 0 and spans[-1][1] == WEEK_MINUTES:  # one span wraps around
            spans = [*spans[1:-1], (spans[-1][0], spans[0][1])]
        monday = FIRST_MONDAY - shift_at(self.hours.clock, time)
        return [
            " to ".join(f"{to_datetime(monday + minute * MINUTE):%a %H:%M}" for minute in span)
            for span in spans
        ]

    def without_dips(self, bars: Bars) -> Bars:
        """The bars as if the price had stood still through each thin time, and then jumped.

        A bar depends on at most `reach` earlier ones, so a short history gives the same values.
        """
        if not self.reach:
            return bars
        thin_open, thin_close = self.at(bars.time), self.at(bars.time + self.bar_seconds)
        own = np.arange(len(bars))
        latest = np.maximum.accumulate(np.where(thin_close, -self.reach, own))
        close = bars.close[np.where(own - latest < self.reach, latest, own)]
        opening = bars.open.copy()
        np.copyto(opening[1:], close[:-1], where=thin_open[1:])
        np.copyto(opening, close, where=thin_close)
        touched = thin_open | thin_close
        # A dip only lowers the bid, so the high of the bar that leaves it is a true price.
        high = np.maximum(np.where(thin_close, close, bars.high), np.where(touched, opening, 0))
        low = np.where(touched, np.minimum(opening, close), bars.low)
        return replace(bars, open=opening, high=high, low=low, close=close)
