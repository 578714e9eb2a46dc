"""The account tester's short cuts. tests/api/test_account.py compares it with the daemon."""

import numpy as np
import pytest

from metagate.core.contracts import instrument_for
from metagate.core.costs import Costs
from metagate.core.money import Rates, Valuation
from metagate.core.rule import Limits
from metagate.core.settings import InstrumentSettings, Market, Settings
from metagate.core.timeframes import DAY
from metagate.simulator.markets import generate
from metagate.trainer.account.tester import AccountTerms, AccountTester, MarketTest
from metagate.trainer.backtest import tester
from tests.trainer.randomised import random_rule, random_signals

FIRMS = [
    {},
    {"max_daily_loss_percent": 2, "max_loss_percent": 9, "reset_zone": "Europe/Prague"},
    {"max_loss_percent": 5, "floor": "trailing", "profit_target_percent": 6},
]


def random_account(seed, rate_times):
    """`rate_times` turns a market's bar times into those at which its rate of 1 is quoted."""
    random, firm, tests = np.random.default_rng(seed), FIRMS[seed % 3], []
    stop = {"stop_multiple": 3.0} if firm else {}  # a firm's limits allow no entry without one
    for number in range(3):
        bars = generate(1_500, seed=3 * seed + number)
        bars = bars[random.random(len(bars)) > 0.04]
        instrument = instrument_for(bars.symbol, bars.digits, InstrumentSettings(), None)
        times, volume = rate_times(bars.time), float(random.choice([0.05, 0.3, 1.0]))
        tests.append(
            MarketTest(
                Market(symbol=bars.symbol, timeframe="H1", name=f"M{number}", volume=volume),
                tester.Tester(bars, Costs(2e-5, swap_long=-3e-5), Limits()),
                random_rule(random)._replace(**stop),
                random_signals(random, len(bars)),
                130,
                Valuation(instrument, "USD", Rates(times, np.ones(len(times))), None),
                np.ones(len(bars), bool),
            )
        )
    limits = {
        "max_daily_loss_percent": float(random.choice([1, 3, 100])),
        "max_drawdown_percent": float(random.choice([6, 100])),
        "max_open_positions": int(random.choice([2, 3])),
    }
    terms = AccountTerms(10_000.0 if firm else 1_500.0, "USD", 100, False, False)
    return AccountTester(tests, Settings(account=limits, funded=firm), terms)


@pytest.mark.parametrize("seed", range(60))
def test_passing_over_quiet_bars_changes_no_trade_halt_or_challenge(seed):
    """A rate that is quoted anew within each bar makes the tester visit every price."""
    quick = random_account(seed, lambda times: times[:1])
    thorough = random_account(seed, lambda times: times + 1)

    one, other = quick.run(), thorough.run()

    assert sum(map(len, one.trades)) > 0
    assert [own.tolist() for own in one.trades] == [own.tolist() for own in other.trades]
    assert (one.halts, one.skipped.tolist()) == (other.halts, other.skipped.tolist())
    starts = range(quick.start, quick.end, 10 * DAY)
    assert list(map(quick.challenge, starts)) == list(map(thorough.challenge, starts))
