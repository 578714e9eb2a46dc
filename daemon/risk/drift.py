"""Notices when live results fall clearly below what the bundle's test led us to expect."""

import math

from metagate.core.manifest import Expectation
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.records import MarketState, Position

UNDERPERFORMING = (
    "Live results are clearly below the bundle's expected range. "
    "A real account does not enter until `metagate resume`."
)
_STANDARD_ERRORS, _FEWEST_TRADES, _MOST_TRADES = 3.5, 5, 100


def watch_drift(state: MarketState, trade: Position, expected: Expectation | None) -> None:
    """Add a closed trade's z-score to the market's state, and judge the latest ones."""
    if not expected or not expected.deviation:
        return
    state.scores.append(round((trade.net - expected.mean) / expected.deviation, 3))
    del state.scores[:-_MOST_TRADES]
    if not state.underperforming and is_underperforming(state.scores):
        state.underperforming = True
        alert("underperforming", state.name, UNDERPERFORMING)


def is_underperforming(scores: list[float]) -> bool:
    """Does any run of the latest trades fall short by more than chance would explain?"""
    total = 0.0
    for count, score in enumerate(reversed(scores), 1):
        total += score
        if count >= _FEWEST_TRADES and total < -_STANDARD_ERRORS * math.sqrt(count):
            return True
    return False
