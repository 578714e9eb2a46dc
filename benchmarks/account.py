"""The account tester beside vectorbt with shared cash."""

import numpy as np
import pandas as pd

from benchmarks.measure import median_seconds, versus
from metagate.core.account_limits import AccountLimits
from metagate.core.contracts import instrument_for
from metagate.core.costs import Costs
from metagate.core.money import Rates, Valuation
from metagate.core.rule import Limits, Rule
from metagate.core.settings import InstrumentSettings, Market, Settings
from metagate.simulator.markets import generate
from metagate.trainer.account.results import AccountResult
from metagate.trainer.account.tester import AccountTerms, AccountTester, MarketTest
from metagate.trainer.backtest.tester import Tester

MARKETS, BARS, BALANCE = 14, 57_000, 1e6
UNITS, COMMISSION_PER_LOT = 10_000, 7.0


def _market(number):
    bars, random = generate(BARS, seed=number), np.random.default_rng(number)
    bars.spread[:] = 0
    smooth = np.convolve(random.standard_normal(BARS), np.ones(24) / 24, "same")
    p_buy, p_gate = (0.5 + smooth / 2).clip(0, 1), random.random(BARS)
    p_gate[:200] = p_gate[-3:] = 0  # the two disagree on a signal in the last bar
    instrument = instrument_for(bars.symbol, bars.digits, InstrumentSettings(), None)
    return MarketTest(
        Market(symbol=bars.symbol, timeframe="H1", name=f"M{number}", volume=UNITS / 100_000),
        Tester(bars, Costs(), Limits()),
        Rule(),
        (p_buy, p_gate),
        1,
        Valuation(instrument, "USD", Rates.fixed(1.0), COMMISSION_PER_LOT),
        np.ones(BARS, bool),
    )


def rows():
    """Each side starts from its own tables of prices and signals. Ours also judges the limits."""
    import vectorbt

    tests = [_market(number) for number in range(MARKETS)]
    settings = Settings(account={"max_open_positions": MARKETS})
    tester = AccountTester(tests, settings, AccountTerms(BALANCE, "USD", 100, False, False))

    def frame(column):
        return pd.DataFrame(np.column_stack([column(test) for test in tests]))

    def wants(test, side):
        p_buy, p_gate = test.signals
        return np.roll((p_gate >= 0.5) & ((p_buy > 0.5) == (side > 0)), 1)

    closes, opens = frame(lambda t: t.tester.bars.close), frame(lambda t: t.tester.bars.open)
    buys, sells = frame(lambda t: wants(t, 1)), frame(lambda t: wants(t, -1))

    def trades():
        return tester.run(AccountLimits(daily_loss=5.0, drawdown=20.0))

    def their_trades():
        portfolio = vectorbt.Portfolio.from_signals(
            closes,
            entries=buys,
            short_entries=sells,
            price=opens,
            size=UNITS,
            fixed_fees=COMMISSION_PER_LOT * UNITS / 100_000 / 2,
            init_cash=BALANCE,
            upon_opposite_entry="close",
            cash_sharing=True,
            group_by=True,
        )
        return portfolio, portfolio.trades.values

    theirs = their_trades()[1]
    for number, own in enumerate(trades().trades):  # each closes the last trade in its own way
        their_profits = theirs["pnl"][theirs["col"] == number][: len(own) - 1]
        np.testing.assert_allclose(own["profit"][:-1], their_profits, atol=1e-6)
    what = f"account tester, warm, {MARKETS} markets of {BARS:,} bars"
    ours = median_seconds(lambda: AccountResult.of(tester, trades()).equity)
    peer = median_seconds(lambda: their_trades()[0].value())
    yield versus(what, ours, "vectorbt, shared cash", peer, 10)
