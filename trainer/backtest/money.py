"""One market's trades in money."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Floats, Ints
from metagate.core.money import Valuation, to_cents


class Money(NamedTuple):
    """Amounts are in the account's currency, after all costs."""

    currency: str
    contract_size: float
    volumes: Floats  # of each trade, in lots
    profits: Floats  # of each trade
    equity: Floats  # what the market has made by each close, with its open position

    @classmethod
    def of(
        cls,
        valuation: Valuation,
        volumes: Floats,
        profits: Floats,
        trades: NDArray[np.void],
        price_equity: Floats,
        times: Ints,
        first: int,
    ) -> Self:
        """Mark trades whose profits are known. `price_equity` and `times` begin at bar `first`."""
        profits, count = to_cents(profits), len(price_equity)
        # For each close, how many trades have ended; the next one may be open.
        ended = np.bincount(trades["exit_bar"] - first, minlength=count).cumsum()
        floating = price_equity - np.r_[0.0, trades["net"].cumsum()][ended]
        floating *= np.append(volumes, 0.0)[ended] * valuation.lot_values(times)
        equity = np.r_[0.0, profits.cumsum()][ended] + floating
        return cls(valuation.currency, valuation.instrument.contract_size, volumes, profits, equity)


def drawdown(equity: Floats) -> Floats:
    """The fall from the highest point so far, for a curve that starts at 0."""
    return np.maximum.accumulate(np.maximum(equity, 0), axis=-1) - equity


def cents(amount: float) -> float:
    return round(float(amount), 2) + 0.0
