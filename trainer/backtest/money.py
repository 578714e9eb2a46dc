"""One market's trades in money."""

from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats


class Money(NamedTuple):
    """Amounts are in the account's currency, after all costs."""

    currency: str
    contract_size: float
    volumes: Floats  # of each trade, in lots
    profits: Floats  # of each trade
    equity: Floats  # what the market has made by each close, with its open position


def drawdown(equity: Floats) -> Floats:
    """The fall from the highest point so far, for a curve that starts at 0."""
    return np.maximum.accumulate(np.maximum(equity, 0), axis=-1) - equity


def cents(amount: float) -> float:
    return round(float(amount), 2) + 0.0
