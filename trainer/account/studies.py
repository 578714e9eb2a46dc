"""Studies that run the account again: a firm's challenge, and sizing for a given drawdown."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from metagate.core.account_limits import AccountLimits
from metagate.core.bars import Ints
from metagate.core.timeframes import DAY
from metagate.trainer.account.loop import Ending
from metagate.trainer.account.results import AccountResult
from metagate.trainer.account.tester import AccountTester, MarketTest
from metagate.trainer.backtest.results import Result

_MOST_START_DATES = 200
_MOST_RISK_PERCENT = 20.0


def study_challenge(tester: AccountTester, days: Ints) -> dict[str, Any]:
    """How the firm's challenge would have ended, from start dates spread evenly over `days`."""
    starts = days[:: -(-len(days) // _MOST_START_DATES)].tolist()
    endings = [(*tester.challenge(start), start // DAY) for start in starts]
    counts = Counter(ending for ending, _, _ in endings)
    taken = [end - start + 1 for ending, end, start in endings if ending is Ending.PASSED]
    # With no target there is nothing to reach, so an account passes by lasting to the end.
    passing = Ending.PASSED if tester.settings.funded.profit_target_percent else Ending.UNFINISHED
    return {
        "start_dates": len(starts),
        "pass_share": round(counts[passing] / len(starts), 4),
        **{ending.name.lower(): counts[ending] for ending in Ending},
        "median_days_to_pass": float(np.median(taken)) if taken else None,
    }


def suggest_sizes(
    tester: AccountTester, drawdown: float, max_volumes: Mapping[str, float]
) -> dict[str, Any]:
    """All sizes scaled alike, so that the top of the drawdown's range is this much money.

    The run has no loss limits, because a halt would hide how far the account could fall.
    `max_volumes` holds each market's `risk.max_volume` as the config gives it.
    """
    unlimited = AccountResult.of(tester, tester.run(AccountLimits()))
    high = unlimited.drawdown_range[-1]
    if not high:
        return {"drawdown": drawdown, "factor": None, "markets": {}}
    factor = drawdown / high
    sizes = {
        name: _scaled(unlimited.tests[name], result, factor, max_volumes[name])
        for name, result in unlimited.markets.items()
    }
    return {"drawdown": drawdown, "factor": round(factor, 4), "markets": sizes}


def _scaled(
    test: MarketTest, result: Result, factor: float, max_volume: float
) -> dict[str, float | None]:
    """The volume is None where even the smallest is too large."""
    assert result.money
    instrument = test.valuation.instrument
    sizing = test.market.sizing(instrument)
    largest = result.money.volumes.max(initial=0) if sizing.risk_percent else sizing.volume
    lots = instrument.round_volume(min(largest * factor, instrument.volume_max))
    if largest and lots < sizing.least:
        return {"volume": None}
    percent = min(float(f"{sizing.risk_percent * factor:.3g}"), _MOST_RISK_PERCENT)
    size: dict[str, float | None] = {"risk_percent": percent} if percent else {"volume": lots}
    # Where the limit cut the trades down, it was their size, so it is scaled as well.
    if lots > max_volume or (percent and largest >= instrument.round_volume(sizing.most)):
        size["risk.max_volume"] = lots
    return size
