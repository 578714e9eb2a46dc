"""What a bundle's out-of-sample trades lead us to expect of a live one.

Results are counted in ATRs at the entry, so that they compare across calm and wild markets and any
level of price. Each counts for at most three deviations, so that no one gap decides anything.
"""

import math

import numpy as np

from metagate.core.bars import Floats
from metagate.core.manifest import Expectation

_MOST_DEVIATIONS = 3.0
_CLIPPING_ROUNDS = 3


def expectation(net: Floats, entry_atr: Floats) -> Expectation | None:
    """From each trade's result and ATR, both in price units."""
    results = clipped = net[entry_atr > 0] / entry_atr[entry_atr > 0]
    if len(results) < 2:
        return None
    for _ in range(_CLIPPING_ROUNDS):
        mean, reach = clipped.mean(), _MOST_DEVIATIONS * clipped.std(ddof=1)
        clipped = np.clip(results, mean - reach, mean + reach)
    return Expectation(
        trades=len(net),
        mean=net.mean(),
        deviation=net.std(ddof=1),
        mean_atrs=clipped.mean(),
        deviation_atrs=clipped.std(ddof=1),
    )


def z_score(expected: Expectation, net: float, entry_atr: float) -> float | None:
    """A live trade's result in deviations above the expected one. None if there is no scale.

    The expected mean is an estimate, so it is first lowered by its standard error.
    """
    if not expected.deviation_atrs or not entry_atr:
        return None
    score = (net / entry_atr - expected.mean_atrs) / expected.deviation_atrs
    return max(-_MOST_DEVIATIONS, min(score, _MOST_DEVIATIONS)) + 1 / math.sqrt(expected.trades)
