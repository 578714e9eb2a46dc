"""What takes further runs of the account: a firm's challenge, and sizes for a drawdown."""

from collections import Counter
from typing import Any

import numpy as np

from metagate.core.account_limits import AccountLimits
from metagate.core.bars import Ints
from metagate.core.timeframes import DAY
from metagate.trainer.account.loop import Ending
from metagate.trainer.account.results import AccountResult
from metagate.trainer.account.tester import AccountTester, MarketTest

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


def suggest_sizes(tester: AccountTester, drawdown: float) -> dict[str, Any]:
    """All sizes scaled alike, so that the top of the drawdown's range is this much money.

    The run has no loss limits, because a halt would hide how far the account could fall.
    """
    unlimited = AccountResult.of(tester, tester.run(AccountLimits()))
    high = unlimited.drawdown_range[-1]
    factor = drawdown / high if high else None
    sizes = {t.market.name: _scaled(t, factor) for t in tester.tests} if factor else {}
    return {"drawdown": drawdown, "factor": factor and round(factor, 4), "markets": sizes}


def _scaled(test: MarketTest, factor: float) -> dict[str, float | None]:
    """The volume is None where even the smallest is too large."""
    instrument = test.valuation.instrument
    sizing = test.market.sizing(instrument)
    if sizing.risk_percent:
        return {
            "risk_percent": min(float(f"{sizing.risk_percent * factor:.3g}"), _MOST_RISK_PERCENT)
        }
    lots = instrument.round_volume(min(sizing.volume * factor, instrument.volume_max))
    raised = {"risk.max_volume": lots} if lots > test.market.risk.max_volume else {}
    return {"volume": lots if lots >= sizing.least else None, **raised}
