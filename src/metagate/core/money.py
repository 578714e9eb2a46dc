"""Turns price moves into the account's currency, at the exchange rate of their time."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.contracts import MissingValueError, pair_in_name
from metagate.core.instrument import Instrument
from metagate.core.timeframes import DAY, to_datetime

DEFAULT_CURRENCY, DEFAULT_BALANCE, DEFAULT_LEVERAGE = "USD", 10_000.0, 100
_LONGEST_BREAK = 10 * DAY  # an older rate is not the rate of a trade's time
_LATEST_START = 4 * DAY  # one market can open after a holiday weekend on which another trades
_USUALLY_FIRST = ("EUR", "GBP", "AUD", "NZD", "USD", "CAD", "CHF")  # in a pair's name


class Rates(NamedTuple):
    """Each value holds from its time on. The first also holds before."""

    times: Ints
    values: Floats

    @staticmethod
    def fixed(value: float) -> "Rates":
        return Rates(np.zeros(1, np.int64), np.array([value], np.float64))

    def at(self, times: Ints) -> Floats:
        if len(self.values) == 1:
            return np.full(np.shape(times), self.values[0])
        return self.values[np.maximum(self.times.searchsorted(times, side="right") - 1, 0)]


class Valuation(NamedTuple):
    """All that is needed to say what one market's trades make in money."""

    instrument: Instrument
    currency: str  # the account's
    rates: Rates  # of the instrument's profit currency, in the account's
    commission_per_lot: float | None  # if set, it stands in for the commission in price units

    def lot_values(self, times: Ints) -> Floats:
        """The money that one lot makes when the price moves by 1."""
        return self.instrument.contract_size * self.rates.at(times)


class ExchangeRates:
    """From the currency pairs among some bars. A rate is the bid at the open of the latest bar."""

    def __init__(self, bars: Iterable[Bars]) -> None:
        shortest_first = sorted(bars, key=lambda each: each.timeframe.seconds)
        named = ((pair_in_name(each.symbol), each) for each in shortest_first)
        self._pairs = [(*pair, each) for pair, each in named if pair and len(each)]

    def between(self, source: str, target: str, first: int, last: int) -> Rates:
        """What a unit of `source` buys from time `first` to `last`, through the fewest pairs."""
        pairs = [pair for pair in self._pairs if _covers(pair[2], first, last)]
        routes: dict[str, list[tuple[Bars, bool]]] = {source: []}
        for currency in (reached := [source]):
            for base, quote, bars in pairs:
                other = {base: quote, quote: base}.get(currency)
                if other and other not in routes:
                    routes[other] = [*routes[currency], (bars, currency == quote)]
                    reached.append(other)
        if target not in routes:
            raise MissingValueError(
                f"{source} cannot be converted to {target} without the bars of "
                f"{_pair_name(source, target)} from {to_datetime(first):%Y-%m-%d} to "
                f"{to_datetime(last):%Y-%m-%d}. Name their file in account.rate_bars, or set "
                "instrument.exchange_rate."
            )
        if not (route := routes[target]):
            return Rates.fixed(1.0)
        times = reduce(np.union1d, (bars.time for bars, _ in route))
        values = np.ones(len(times))
        for bars, inverted in route:
            bids = Rates(bars.time, bars.open).at(times)
            values = values / bids if inverted else values * bids
        return Rates(times, values)


def to_cents(amounts: Floats) -> Floats:
    """Float noise is dropped first, so that half a cent rounds the same way in every test."""
    return amounts.round(6).round(2) + 0.0


def _covers(bars: Bars, first: int, last: int) -> bool:
    within = bars.time[max(bars.time.searchsorted(first) - 1, 0) : bars.time.searchsorted(last) + 1]
    longest = np.diff(within, append=last).max() - bars.timeframe.longest_seconds
    return bool(bars.time[0] <= first + _LATEST_START and longest <= _LONGEST_BREAK)


def _pair_name(*currencies: str) -> str:
    ranks = {currency: rank for rank, currency in enumerate(_USUALLY_FIRST)}
    return "".join(sorted(currencies, key=lambda currency: ranks.get(currency, len(ranks))))
