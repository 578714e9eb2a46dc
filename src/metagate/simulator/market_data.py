"""The package's functions for symbols, ticks and bars."""

import operator
from bisect import bisect_left, bisect_right
from typing import Any

import numpy as np

from metagate.core.quotes import STEPS
from metagate.simulator import records
from metagate.simulator.arguments import CallError, check, in_group, seconds
from metagate.simulator.constants import TIMEFRAMES, mt5
from metagate.simulator.price_path import Rates, StepQuote
from metagate.simulator.session import TerminalSession, api, failure
from metagate.simulator.structures import RATE, TICK
from metagate.simulator.symbol import SimulatedSymbol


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
        rates = self._rates(symbol, timeframe, None, since=seconds(since), until=seconds(until))
        if not len(rates) and (stray := self.habits.stray_bars):
            return self._rates(symbol, timeframe, stray, until=seconds(since))
        return rates

    @api()
    def copy_ticks_from(self, symbol: str, since: Any, count: int, flags: int, /) -> Rates:
        return self._ticks(seconds(since), None, count, symbol)

    @api()
    def copy_ticks_range(self, symbol: str, since: Any, until: Any, flags: int, /) -> Rates:
        return self._ticks(seconds(since), seconds(until), None, symbol)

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
        broker = self.broker
        return records.symbol(
            instrument,
            self._tick(instrument),
            broker.quote(instrument).bid / instrument.scale or float(instrument.bars.open[0]),
            instrument.name in self._program.selected,
            broker.account.currency,
            broker.money(instrument, 1.0, 1.0),
        )

    def _ticks(self, since: int, until: int | None, count: int | None, symbol: str) -> Rates:
        instrument, habits = self._instrument(symbol), self.habits
        now = int(self._program.quotes_stopped_at or self._program.broker.furthest)
        if habits.tick_history_seconds is not None:
            since = max(since, now + 1 - habits.tick_history_seconds)
        until = now if until is None else min(until, now)
        pieces, found = [np.empty(0, TICK)], 0
        for times, bid, spreads in instrument.feed.ticks(
            since, until, habits.seconds_between_ticks
        ):
            ticks = np.zeros(len(times), TICK)
            ticks["time"], ticks["time_msc"] = times, 1000 * times
            ticks["bid"] = bid / instrument.scale
            ticks["ask"] = (bid + spreads + instrument.extra_spread_points) / instrument.scale
            ticks["flags"] = records.BID_AND_ASK_CHANGED
            pieces.append(ticks)
            found += len(ticks)
            if count is not None and found >= count:
                break
        return np.concatenate(pieces)[:count]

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
        if late := instrument.bad_data.bars_late_seconds:
            step = min(step, feed.at(self._program.broker.furthest - late).step)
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
        bad = instrument.bad_data
        if stop < begun:
            rates = series.rows(start, stop)
        else:
            spike = instrument.spike_points / instrument.scale
            rates = series.rows(start, stop, feed.forming(series, stop - 1, step, spike))
            if bad.forming_bar_ahead_seconds:
                rates["time"][-1] += bad.forming_bar_ahead_seconds
        for time, values in bad.bars.items():
            for column, value in values.items():
                rates[column][rates["time"] == time] = value
        return rates
