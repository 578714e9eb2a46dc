"""What a broker's staff do to symbols, their history and the positions in them."""

from dataclasses import replace

import numpy as np

from metagate.core.bars import Bars
from metagate.core.timeframes import HOUR
from metagate.simulator.clock import ServerClock
from metagate.simulator.constants import mt5
from metagate.simulator.symbol import SimulatedSymbol
from metagate.simulator.trade_server import TradeServer


class BackOffice:
    """Each action takes effect at once, for the account that is open. Times are the server's."""

    def __init__(
        self,
        server: TradeServer,
        every_server: list[TradeServer],
        clock: ServerClock,
        symbols: dict[str, SimulatedSymbol],
    ) -> None:
        """Each account has a server of its own, but all share the clock and the bars."""
        self._server, self._every_server = server, every_server
        self._clock, self._symbols = clock, symbols

    def rename_server(self, name: str) -> None:
        self._server.account.server = name

    def replace_bars(self, name: str, bars: Bars) -> None:
        """Replaces the symbol's past and future. Open positions go on from the present."""
        symbol = self._symbols[name]
        symbol.use_bars(bars)
        for server in self._every_server:
            for held in server.books.on(symbol):
                held.step = server.quote(symbol).step

    def remove_bars(self, name: str, since: float, until: float) -> None:
        """Removes the bars that open from `since` on and before `until`.

        In the past that deletes bad bars. In the future it is an early close or a holiday.
        """
        bars = self._symbols[name].bars
        self.replace_bars(name, bars[(bars.time < since) | (bars.time >= until)])

    def change_time_zone(self, hours: int) -> None:
        """Moves the server's clock, and restamps every bar of every symbol to match it."""
        self._clock.hours += hours
        for server in self._every_server:
            server.now += hours * HOUR
            server.furthest += hours * HOUR
        for name, symbol in self._symbols.items():
            self.replace_bars(name, replace(symbol.bars, time=symbol.bars.time + hours * HOUR))

    def restamp_past(self, name: str, hours_earlier: int, until: float) -> None:
        """Restamps only the bars before `until`, as a broker does to correct its summer time."""
        bars = self._symbols[name].bars
        times = bars.time - hours_earlier * HOUR * (bars.time < until)
        self.replace_bars(name, replace(bars, time=times))

    def add_digit(self, name: str) -> None:
        """Prices keep their values, so everything that is counted in points grows tenfold."""
        symbol = self._symbols[name]
        bars = symbol.bars
        symbol.trade_tick_size /= 10
        symbol.trade_stops_level *= 10
        symbol.trade_freeze_level *= 10
        symbol.floating_stops_level *= 10
        symbol.extra_spread_points *= 10
        symbol.spike_points *= 10
        if rollover := symbol.rollover_spread:
            symbol.rollover_spread = rollover._replace(points=10 * rollover.points)
        self.replace_bars(name, replace(bars, digits=bars.digits + 1, spread=10 * bars.spread))
        books = self._server.books
        unheard = [change.before for change in books.unheard if change.before]
        for held in (*books.positions.values(), *unheard):
            if held.instrument is symbol:
                held.open_points *= 10
                held.sl_points, held.tp_points = 10 * held.sl_points, 10 * held.tp_points
        for order in books.working.values():
            if order.instrument is symbol:
                order.sl_points, order.tp_points = 10 * order.sl_points, 10 * order.tp_points

    def split_stock(
        self, name: str, ratio: float, *, adjusts_history: bool = True, keeps_stops: bool = True
    ) -> None:
        """Each share becomes `ratio` shares, and prices are divided by it.

        A position is closed and reopened by two deals of reason 9, under the same identifier.
        """
        symbol, server = self._symbols[name], self._server
        for held in server.books.on(symbol):
            server.reopen(held, mt5.DEAL_REASON_SPLIT, ratio)
            held.sl_points = round(held.sl_points / ratio) if keeps_stops else 0
            held.tp_points = round(held.tp_points / ratio) if keeps_stops else 0
        bars = symbol.bars
        forming = np.searchsorted(bars.time, server.furthest, side="right") - 1
        divisor = np.where(adjusts_history | (np.arange(len(bars)) >= forming), ratio, 1)
        prices = {
            column: np.round(getattr(bars, column) / divisor, bars.digits)
            for column in ("open", "high", "low", "close")
        }
        self.replace_bars(name, replace(bars, **prices))
