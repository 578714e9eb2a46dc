"""The path that a symbol's price takes through its bars."""

import math
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import COLUMNS, Bars, Ints
from metagate.core.quotes import STEP_TENTHS, STEPS, WAITING_TENTHS, Quotes
from metagate.core.timeframes import DAY, MINUTE, Timeframe
from metagate.simulator.structures import RATE

Rates = NDArray[np.void]

_ROW = struct.Struct("<q4dQiQ")


class RolloverSpread(NamedTuple):
    """The ask rises by `points` for a while each day. The bars do not record it."""

    points: int
    start: int = DAY - 5 * MINUTE  # seconds after the server's midnight
    seconds: int = 20 * MINUTE

    def points_at(self, time: Any) -> Any:
        """Takes one server time, or an array of them."""
        return self.points * ((time - self.start) % DAY < self.seconds)


class StepQuote(NamedTuple):
    """The price during one step, in whole points. Times are the server's."""

    step: int  # counted through all the bars; negative before the first
    bid: int
    spread: int
    since: float
    until: float
    ticks_until: float  # the end of the bar


class PricePath:
    """Answers what the quote and the bars were at any server time."""

    def __init__(
        self,
        bars: Bars,
        spread_floor_points: int,
        rollover: RolloverSpread | None,
        quotes: Quotes | None = None,
    ) -> None:
        self._rollover, self._quotes = rollover, quotes
        self._tenths = WAITING_TENTHS if quotes and quotes.waits else STEP_TENTHS
        self._bars, self._floor, self._scale = bars, spread_floor_points, 10.0**bars.digits
        self._bar_seconds = bars.timeframe.seconds
        self.times = np.ascontiguousarray(bars.time).data
        own = TimeframeBars(bars, bars.timeframe)
        self._series: dict[Timeframe, TimeframeBars | None] = {bars.timeframe: own}
        self._rows = own.raw
        self._latest = self._before = StepQuote(-1, 0, 0, -math.inf, self.times[0], 0)
        # The quote, the stops and the forming bar all look up the same bar, at every step.
        self._span, self._path = lru_cache(2)(self._find_span), lru_cache(2)(self._find_path)

    def at(self, time: float) -> StepQuote:
        quote = self._latest
        if quote.since <= time < quote.until:
            return quote
        bar = bisect_right(self.times, time) - 1
        if bar < 0:
            return self._before
        opened, span, _ = self._span(bar)
        tenths = (time - opened) * 10 / span
        quote = self.step(bar * STEPS + bisect_right(self._tenths, tenths) - 1)
        if self._rollover:  # The spread then changes within a step, so the quote cannot be reused.
            wider = self._rollover.points_at(min(time, quote.ticks_until - 1))
            return quote._replace(spread=quote.spread + wider)
        self._latest = quote
        return quote

    def ticks(self, since: int, until: int, every: int) -> Iterator[tuple[Ints, int, Any]]:
        """The ticks between two times, a step at a time: their times, bid and spreads in points."""
        first, last = max(self.at(since).step, 0), self.at(until).step
        for quote in map(self.step, range(first, last + 1)):
            start = math.ceil(max(since, quote.since) / every) * every
            stop = math.ceil(min(quote.until, quote.ticks_until, until + 1))
            times = np.arange(start, stop, every, dtype=np.int64)
            wider = self._rollover.points_at(times) if self._rollover else 0
            yield times, quote.bid, quote.spread + wider

    def step(self, step: int) -> StepQuote:
        bar, phase = divmod(step, STEPS)
        opened, span, following = self._span(bar)
        path, _, spread = self._path(bar)
        bid, spread = path[phase], max(spread, self._floor)
        if quotes := self._quotes:
            bid = bid if phase else quotes.bid.item(bar)
            spread = (quotes.spread_within if phase else quotes.spread).item(bar)
        return StepQuote(
            step,
            round(bid * self._scale),
            spread,
            opened + span * self._tenths[phase] / 10,
            opened + span * self._tenths[phase + 1] / 10 if phase < STEPS - 1 else following,
            opened + span,
        )

    def series(self, timeframe: Timeframe) -> "TimeframeBars | None":
        """Returns None for a timeframe that is not a multiple of the bars' own."""
        if timeframe not in self._series:
            divides = timeframe.seconds % self._bar_seconds == 0
            self._series[timeframe] = TimeframeBars(self._bars, timeframe) if divides else None
        return self._series[timeframe]

    def forming(self, series: "TimeframeBars", row: int, step: int, spike: float) -> bytes:
        """Row `row` of the series, as far as it has got at `step`."""
        bar, phase = divmod(step, STEPS)
        path, volume, spread = self._path(bar)
        opening, closing = path[0], path[phase] + spike
        seen = (*path[: phase + 1], closing)
        high, low, volume = max(seen), min(seen), max(volume * (phase + 1) // STEPS, min(volume, 1))
        if (first := series.first_bars[row]) < bar:
            bars, done = self._bars, slice(first, bar)
            opening, volume = bars.open[first], volume + int(bars.volume[done].sum())
            high, low = max(high, bars.high[done].max()), min(low, bars.low[done].min())
            spread = min(spread, bars.spread[done].min())
        return _ROW.pack(series.times[row], opening, high, low, closing, volume, spread, 0)

    def _find_span(self, bar: int) -> tuple[int, float, float]:
        """When a bar opens, how long its ticks flow, and when the next opens."""
        opened = self.times[bar]
        following = self.times[bar + 1] if bar + 1 < len(self.times) else math.inf
        return opened, min(self._bar_seconds, following - opened), following

    def _find_path(self, bar: int) -> tuple[tuple[float, ...], int, int]:
        row = _ROW.unpack_from(self._rows, bar * _ROW.size)
        _, opening, high, low, closing, volume, spread, _ = row
        if closing >= opening:
            return (opening, low, high, closing), volume, spread
        return (opening, high, low, closing), volume, spread


class TimeframeBars:
    """The finished bars of one timeframe. They are kept as bytes, which copy faster."""

    def __init__(self, bars: Bars, timeframe: Timeframe) -> None:
        built = bars.resampled(timeframe)
        rates = np.zeros(len(built), RATE)
        for name in COLUMNS:
            rates["tick_volume" if name == "volume" else name] = getattr(built, name)
        self.raw = rates.view(np.uint8).data
        self.times = np.ascontiguousarray(built.time).data
        self.first_bars = bars.time.searchsorted(built.time).data

    def rows(self, start: int, stop: int, forming: bytes = b"") -> Rates:
        """A copy of these rows, with `forming` in place of the last."""
        raw = bytearray(self.raw[start * _ROW.size : stop * _ROW.size])
        if forming:
            raw[-_ROW.size :] = forming
        return np.frombuffer(raw, RATE)
