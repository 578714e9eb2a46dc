"""A symbol's terms, and the path that its price takes through its bars."""

import math
import struct
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Bars
from metagate.core.costs import Costs, whole_points
from metagate.core.timeframes import Timeframe
from metagate.simulator.constants import mt5
from metagate.simulator.markets import bar_opens
from metagate.simulator.structures import RATE

Rates = NDArray[np.void]

# A bar has four steps: its open, the extreme that is away from its close, the other, its close.
STEPS = 4
_STEP_TENTHS = (0, 5, 7, 9)
_ROW = struct.Struct("<q4dQiQ")


@dataclass(eq=False)
class SimulatedSymbol:
    """Fields are named as in `symbol_info`. All but `bars` and `costs` may change during a run."""

    bars: Bars
    costs: Costs = field(default_factory=Costs)
    name: str = ""  # unset: the bars' symbol
    trade_contract_size: float = 0.0  # unset: a point on one lot is worth 1
    trade_tick_size: float = 0.0  # unset: one point
    profit_rate: float = 1.0  # account currency for a unit of the currency that it is quoted in
    volume_min: float = 0.01
    volume_max: float = 100.0
    volume_step: float = 0.01
    volume_limit: float = 0.0
    trade_mode: int = mt5.SYMBOL_TRADE_MODE_FULL
    trade_exemode: int = mt5.SYMBOL_TRADE_EXECUTION_MARKET
    filling_mode: int = 2  # a mask: 1 is FOK, 2 is IOC
    trade_stops_level: int = 0
    trade_freeze_level: int = 0
    floating_stops_level: int = 0  # enforced but not shown
    extra_spread_points: int = 0
    spike_points: int = 0  # moves the quote and the forming bar, and leaves no trace in history

    def __post_init__(self) -> None:
        self.name = self.name or self.bars.symbol
        self.scale: float = 10.0**self.bars.digits
        self.trade_contract_size = self.trade_contract_size or self.scale
        self.trade_tick_size = self.trade_tick_size or 1 / self.scale
        self.slippage_points = whole_points(self.costs.slippage, self.bars.point)
        self.feed = PricePath(self.bars, whole_points(self.costs.spread_floor, self.bars.point))

    def money(self, price_units: float, volume: float) -> float:
        return price_units * volume * self.trade_contract_size * self.profit_rate

    def closing_points(self, quote: "StepQuote", side: int) -> int:
        """The bid for a long position, the ask for a short one."""
        bid = quote.bid + self.spike_points
        return bid if side > 0 else bid + quote.spread + self.extra_spread_points

    def prices(self, quote: "StepQuote") -> tuple[float, float]:
        """The bid and the ask."""
        scale = self.scale
        return self.closing_points(quote, 1) / scale, self.closing_points(quote, -1) / scale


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

    def __init__(self, bars: Bars, spread_floor_points: int) -> None:
        self._bars, self._floor, self._scale = bars, spread_floor_points, 10.0**bars.digits
        self._bar_seconds = bars.timeframe.seconds
        self.times = np.ascontiguousarray(bars.time).data
        own = TimeframeBars(bars, bars.timeframe)
        self._series: dict[Timeframe, TimeframeBars | None] = {bars.timeframe: own}
        self._rows = own.raw
        self._latest = self._before = StepQuote(-1, 0, 0, -math.inf, self.times[0], 0)
        # Each step of a bar asks again, for the quote, the stops and the forming bar.
        self._span, self._path = lru_cache(2)(self._find_span), lru_cache(2)(self._find_path)

    def at(self, time: float) -> StepQuote:
        quote = self._latest
        if quote.since <= time < quote.until:
            return quote
        bar = bisect_right(self.times, time) - 1
        if bar < 0:
            return self._before
        opened, span, _ = self._span(bar)
        tenths = (time - opened) * 10 // span
        self._latest = self.step(bar * STEPS + bisect_right(_STEP_TENTHS, tenths) - 1)
        return self._latest

    def step(self, step: int) -> StepQuote:
        bar, phase = divmod(step, STEPS)
        opened, span, following = self._span(bar)
        path, _, spread = self._path(bar)
        return StepQuote(
            step,
            round(path[phase] * self._scale),
            max(spread, self._floor),
            opened + span * _STEP_TENTHS[phase] / 10,
            opened + span * _STEP_TENTHS[phase + 1] / 10 if phase < STEPS - 1 else following,
            opened + span,
        )

    def series(self, timeframe: Timeframe) -> "TimeframeBars | None":
        """Nothing for a timeframe that these bars cannot be added up to."""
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
    """The finished bars of one timeframe, as bytes, which copy faster than records do."""

    def __init__(self, bars: Bars, timeframe: Timeframe) -> None:
        opens = bars.time if timeframe is bars.timeframe else bar_opens(bars.time, timeframe)
        firsts = np.flatnonzero(np.diff(opens, prepend=opens[0] - 1))
        rates = np.zeros(len(firsts), RATE)
        rates["time"], rates["open"] = opens[firsts], bars.open[firsts]
        rates["high"] = np.maximum.reduceat(bars.high, firsts)
        rates["low"] = np.minimum.reduceat(bars.low, firsts)
        rates["close"] = bars.close[np.append(firsts[1:], len(bars)) - 1]
        rates["tick_volume"] = np.add.reduceat(bars.volume, firsts)
        rates["spread"] = np.minimum.reduceat(bars.spread, firsts)
        self.raw = rates.view(np.uint8).data
        self.times, self.first_bars = opens[firsts].data, firsts.data

    def rows(self, start: int, stop: int, forming: bytes = b"") -> Rates:
        """A copy of these rows, with `forming` in place of the last."""
        raw = bytearray(self.raw[start * _ROW.size : stop * _ROW.size])
        if forming:
            raw[-_ROW.size :] = forming
        return np.frombuffer(raw, RATE)
