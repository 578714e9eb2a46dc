"""Exchange rates between currencies, read from the symbols that the terminal has."""

from collections.abc import Callable, Iterable

from metagate.simulator.symbol import SimulatedSymbol

#: Takes two currencies and a server time. Returns how much of the second a unit of the first buys.
ExchangeRate = Callable[[str, str, float], float]


class BidRates:
    """Converts at the bid of the pair that joins two currencies, or else through the dollar."""

    def __init__(self, symbols: Iterable[SimulatedSymbol]) -> None:
        self._pairs = {(each.currency_base, each.currency_profit): each for each in symbols}

    def __call__(self, source: str, target: str, time: float) -> float:
        if source == target:
            return 1.0
        if pair := self._pairs.get((source, target)):
            return _bid(pair, time)
        if pair := self._pairs.get((target, source)):
            return 1 / _bid(pair, time)
        if "USD" in (source, target):
            raise LookupError(
                f"The simulated terminal has no symbol that joins {source} and {target}."
            )
        return self(source, "USD", time) * self("USD", target, time)


def _bid(pair: SimulatedSymbol, time: float) -> float:
    quote = pair.feed.at(max(time, pair.feed.times[0]))
    return pair.closing_points(quote, 1) / pair.scale
