"""The package's functions for symbols, ticks and bars."""

import itertools
import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any

import numpy as np

from metagate.simulator import records
from metagate.simulator.arguments import CallError, check, in_group, seconds
from metagate.simulator.constants import TIMEFRAMES, mt5
from metagate.simulator.session import TerminalSession, api, failure
from metagate.simulator.structures import RATE, TICK
from metagate.simulator.symbol import STEPS, Rates, SimulatedSymbol, StepQuote


class MarketDataFunctions(TerminalSession):
    @api()
    def symbols_total(self) -> int:
        self._reach()
        return len(self.instruments)

    @api()
    def symbols_get(self, group: str = "*") -> tuple[Any, ...]:
        check({"group": group})
        self._reach()
        named = self.instruments.items()
        return tuple(self._described(found) for name, found in named if in_group(name, group))

    @api()
    def symbol_info(self, symbol: str, /) -> Any:
        return self._described(self._instrument(symbol, mt5.RES_E_NOT_FOUND))

    @api(on_failure=False)
    def symbol_select(self, symbol: str, enable: bool = True, /) -> bool:
        self._instrument(symbol)
        if enable:
            self._program.selected.setdefault(symbol, self.habits.first_tick_is_blank)
        else:
            self._program.selected.pop(symbol, None)
        return True

    @api()
    def symbol_info_tick(self, symbol: str, /) -> Any:
        instrument, selected = self._instrument(symbol, mt5.RES_E_NOT_FOUND), self._program.selected
        if symbol not in selected:
            raise failure(mt5.RES_E_NOT_FOUND)
        tick = self._tick(instrument)
        selected[symbol] = False
        return tick

    @api()
    def copy_rates_from_pos(self, symbol: str, timeframe: int, start: int, count: int, /) -> Rates:
        return self._rates(symbol, timeframe, operator.index(count), skip=operator.index(start))

    @api()
    def copy_rates_from(self, symbol: str, timeframe: int, date: Any, count: int, /) -> Rates:
        return self._rates(symbol, timeframe, operator.index(count), until=seconds(date))

    @api()
    def copy_rates_range(self, symbol: str, timeframe: int, since: Any, until: Any, /) -> Rates:
        return self._rates(symbol, timeframe, None, since=seconds(since), until=seconds(until))

    @api()
    def copy_ticks_from(self, symbol: str, since: Any, count: int, flags: int, /) -> Rates:
        ticks = self._ticks(seconds(since), math.inf, self._instrument(symbol))
        return np.fromiter(itertools.islice(ticks, count), TICK)

    @api()
    def copy_ticks_range(self, symbol: str, since: Any, until: Any, flags: int, /) -> Rates:
        ticks = self._ticks(seconds(since), seconds(until), self._instrument(symbol))
        return np.fromiter(ticks, TICK)

    @api(on_failure=False)
    def market_book_add(self, symbol: str, /) -> bool:
        """Like most symbols that are not on an exchange, these have no depth of market."""
        self._instrument(symbol)
        raise failure(mt5.RES_E_FAIL)

    market_book_release = market_book_add

    def market_book_get(self, symbol: str, /) -> None:
        self.market_book_add(symbol)

    def _instrument(self, symbol: str, code_if_unknown: int = mt5.RES_E_FAIL) -> SimulatedSymbol:
        if not isinstance(symbol, str):
            raise CallError(-2, "Invalid arguments")
        self._read()
        if symbol not in self.instruments:
            raise failure(code_if_unknown)
        return self.instruments[symbol]

    def _quote(self, instrument: SimulatedSymbol) -> StepQuote:
        """The last that the terminal has heard."""
        program = self._program
        return instrument.feed.at(program.quotes_stopped_at or program.broker.furthest)

    def _tick(self, instrument: SimulatedSymbol) -> Any:
        program = self._program
        if program.selected.get(instrument.name, True):
            return records.BLANK_TICK
        now = program.quotes_stopped_at or program.broker.now
        return records.tick(instrument, self._quote(instrument), now)

    def _described(self, instrument: SimulatedSymbol) -> Any:
        selected, currency = instrument.name in self._program.selected, self.broker.account.currency
        return records.symbol(instrument, self._tick(instrument), selected, currency)

    def _ticks(self, time: float, until: float, instrument: SimulatedSymbol) -> Iterator[Any]:
        while time <= min(until, self._program.broker.furthest):
            quote = instrument.feed.at(time)
            if time < quote.ticks_until:
                yield tuple(records.tick(instrument, quote, time))
            time = time + 1 if time < quote.ticks_until else quote.until

    def _rates(
        self,
        symbol: str,
        timeframe: int,
        count: int | None,
        skip: int = 0,
        since: int | None = None,
        until: int | None = None,
    ) -> Rates:
        instrument, faults = self._instrument(symbol), self.faults
        too_many = count and count >= self.max_bars and self.habits.refuses_max_bars
        if timeframe not in TIMEFRAMES or too_many or skip < 0 or (count or 0) < 0:
            raise failure(mt5.RES_E_INVALID_PARAMS)
        feed, step = instrument.feed, self._quote(instrument).step
        series = feed.series(TIMEFRAMES[timeframe])
        if not series:
            return np.empty(0, RATE)

        begun = bisect_right(series.first_bars, step // STEPS)
        ready = begun - faults.bars_behind
        held = self.max_bars if faults.history_bars is None else faults.history_bars
        stop = ready - skip if until is None else min(ready, bisect_right(series.times, until))
        wanted = bisect_left(series.times, since or 0) if count is None else stop - count
        start = max(wanted, ready - min(held, self.max_bars), 0)
        if start >= stop:
            return np.empty(0, RATE)
        if stop < begun:
            return series.rows(start, stop)
        spike = instrument.spike_points / instrument.scale
        return series.rows(start, stop, feed.forming(series, stop - 1, step, spike))
