"""Notices when live results fall clearly below what the bundle's test led us to expect."""

from metagate.core.expectation import z_score
from metagate.core.manifest import Expectation
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.records import MarketState, Position

UNDERPERFORMING = (
    "Live results are clearly below the bundle's expected range. "
    "A real account does not enter until `metagate resume`."
)
# Page's CUSUM test. Each trade may fall short by the allowance, and the rest adds up to the limit.
# Both are in deviations of one trade.
_ALLOWANCE, _LIMIT = 0.25, 13.0
_MOST_TRADES = 300


def watch_drift(state: MarketState, trade: Position, expected: Expectation | None) -> None:
    """Add a closed trade's z-score to the market's state, and judge the latest ones."""
    if not expected or trade.practice:
        return
    if (score := z_score(expected, trade.net, trade.entry_atr)) is None:
        return
    state.z_scores.append(round(score, 3))
    del state.z_scores[:-_MOST_TRADES]
    if not state.underperforming and is_underperforming(state.z_scores):
        state.underperforming = True
        alert("underperforming", state.name, UNDERPERFORMING)


def is_underperforming(z_scores: list[float]) -> bool:
    """Does any run of the latest trades fall short by more than chance would explain?"""
    shortfall = 0.0
    for score in z_scores:
        shortfall = max(shortfall - score - _ALLOWANCE, 0.0)
    return shortfall > _LIMIT
