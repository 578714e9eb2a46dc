"""Trades and what they add up to, whoever made them: the tester, a replay or a walk-forward."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Bars, Floats
from metagate.core.costs import Costs
from metagate.core.money import Valuation, to_cents
from metagate.core.outputs import File, write_csv
from metagate.core.quotes import Quotes
from metagate.core.rule import BUY, SIDE_NAMES, Reason
from metagate.core.summary import Summarised
from metagate.core.timeframes import DAY, to_iso
from metagate.trainer.backtest.money import Money, cents, drawdown

#: Bars are indices, `reason` is a `Reason`, and the rest are in price units.
TRADE = np.dtype(
    [
        ("side", np.int64),
        ("entry_bar", np.int64),
        ("entry_price", np.float64),
        ("exit_bar", np.int64),
        ("exit_price", np.float64),
        ("reason", np.int64),
        ("net", np.float64),
    ]
)
Trades = NDArray[np.void]
NET_DECIMALS = 3  # beyond a point's: swap and commission need not be whole points
COLUMNS: tuple[str, ...] = (
    "side",
    "entry_time",
    "entry_price",
    "exit_time",
    "exit_price",
    "exit_reason",
    "net",
    "market",
    "volume",
    "profit",
)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Summarised):
    bars: Bars  # those that the trades' indices count
    first: int  # the first bar traded
    trades: Trades
    equity: Floats  # at each close from `first` on, in price units
    costs: Costs
    quotes: Quotes
    market: str = ""  # its name
    money: Money | None = None  # None if a lot's value is unknown

    @property
    def times(self) -> NDArray[np.int64]:
        """The bar times that go with `equity`."""
        return self.bars.time[self.first : self.first + len(self.equity)]

    @property
    def drawdown(self) -> Floats:
        return drawdown(self.equity)

    def with_money(self, valuation: Valuation, volumes: Floats, profits: Floats) -> Self:
        """Mark to market in money, given each trade's volume and profit."""
        profits, per_lot = to_cents(profits), valuation.commission_per_lot
        # The closes fall into spans: before the first trade, within it, after it, and so on.
        edges = np.column_stack([self.trades["entry_bar"], self.trades["exit_bar"]]) - self.first
        spans = np.diff(edges.ravel(), prepend=0, append=len(self.equity))

        def banked(amounts: Floats) -> Floats:
            return np.append(0.0, amounts.cumsum()).repeat(2)[:-1].repeat(spans)

        held = np.zeros(len(spans))
        held[1::2] = volumes
        floating = self.equity - banked(self.trades["net"])
        if per_lot is not None:
            floating += self.costs.commission
        floating = floating * valuation.lot_values(self.times) - (per_lot or 0.0)
        equity = banked(profits) + floating * held.repeat(spans)
        contract_size = valuation.instrument.contract_size
        return replace(
            self, money=Money(valuation.currency, contract_size, volumes, profits, equity)
        )

    def at_volume(self, valuation: Valuation, lots: float | Floats) -> Self:
        """In money, at one volume or at each trade's own."""
        profits = self.profits_per_lot(valuation) * lots
        return self.with_money(valuation, np.full(len(profits), lots), profits)

    def profits_per_lot(self, valuation: Valuation) -> Floats:
        """Each trade's profit for one lot, converted at the rate of its exit."""
        net, per_lot = self.trades["net"], valuation.commission_per_lot
        if per_lot is not None:
            net = net + self.costs.commission
        profits = net * valuation.lot_values(self.bars.time[self.trades["exit_bar"]])
        return np.asarray(profits - (per_lot or 0), np.float64)

    def summary(self) -> dict[str, Any]:
        """`units` names the unit of each amount. A figure that is unknown or undefined is None."""
        net, times = self.trades["net"], self.times
        won, lost = net[net > 0].sum(), -net[net < 0].sum()
        changes = np.diff(self.equity, prepend=0)
        years = (times[-1] - times[0] + self.bars.timeframe.seconds) / (365.25 * DAY)
        risk = changes.std() / math.sqrt(len(changes) / years)
        return {
            "from": to_iso(times[0]),
            "to": to_iso(times[-1]),
            "bars": len(times),
            "trades": len(net),
            "net": self._rounded(net.sum()),
            "sharpe": round(float(changes.mean() / risk), 4) if risk else 0.0,
            "max_drawdown": self._rounded(self.drawdown.max()),
            "win_rate": round(float((net > 0).mean()), 4) if len(net) else None,
            "profit_factor": round(float(won / lost), 4) if lost else None,
            "costs": self.costs._asdict(),
            "spread_source": self.quotes.source,
            "mean_spread": self._rounded(self.spreads_paid.mean()) if len(net) else None,
        } | self._money_summary()

    def _money_summary(self) -> dict[str, Any]:
        units = dict.fromkeys(("net", "max_drawdown", "costs", "mean_spread"), "price units")
        figures = dict.fromkeys(("profit", "max_drawdown_money", "currency", "contract_size"))
        if money := self.money:
            units |= {"profit": money.currency, "max_drawdown_money": money.currency}
            figures = {
                "profit": cents(money.profits.sum()),
                "max_drawdown_money": cents(drawdown(money.equity).max()),
                "currency": money.currency,
                "contract_size": money.contract_size,
            }
        volume = round(float(money.volumes.mean()), 4) if money and len(self.trades) else None
        return figures | {"volume": volume, "units": units | {"volume": "lots"}}

    @property
    def spreads_paid(self) -> Floats:
        """Each trade's spread, in price units. A buy pays it on entry, and a sell on exit."""
        trades, quotes = self.trades, self.quotes
        within = np.isin(trades["reason"], (Reason.STOP, Reason.TAKE_PROFIT, Reason.END))
        exits = trades["exit_bar"]
        leaving = np.where(within, quotes.spread_within[exits], quotes.spread[exits])
        points = np.where(trades["side"] == BUY, quotes.spread[trades["entry_bar"]], leaving)
        return np.asarray(points * self.bars.point, np.float64)

    def rows(self) -> list[dict[str, Any]]:
        """One dict a trade, with the keys of the CSV; `pandas.DataFrame` takes the list."""
        time, money, unknown = self.bars.time, self.money, [None] * len(self.trades)
        amounts = (money.volumes.tolist(), money.profits.tolist()) if money else (unknown, unknown)
        rows = (
            (
                SIDE_NAMES[side],
                to_iso(time[entry_bar]),
                round(entry_price, self.bars.digits),
                to_iso(time[exit_bar]),
                round(exit_price, self.bars.digits),
                Reason(reason).name.lower(),
                self._rounded(net),
            )
            for side, entry_bar, entry_price, exit_bar, exit_price, reason, net in (
                self.trades.tolist()
            )
        )
        return [
            dict(zip(COLUMNS, (*row, self.market, volume, profit), strict=True))
            for row, volume, profit in zip(rows, *amounts, strict=True)
        ]

    def write_csv(self, path: File) -> None:
        write_csv(path, COLUMNS, self.rows())

    def _rounded(self, amount: float) -> float:
        """Adding zero turns -0.0 into 0.0."""
        return round(float(amount), self.bars.digits + NET_DECIMALS) + 0.0
