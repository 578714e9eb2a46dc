"""The report of an account: several markets, in money."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from metagate.html import render
from metagate.html.charts import PALETTE, Bar, Series, columns, heatmap, plot, ranking
from metagate.trainer.account.remarks import remarks
from metagate.trainer.account.results import AccountResult
from metagate.trainer.backtest.results import Result
from metagate.trainer.report.page import settings_in_effect
from metagate.trainer.report.thinning import thinned
from metagate.trainer.report.trades import (
    LISTED_OF_EACH,
    MOST_CANDLES,
    trade_candles,
    trade_rows,
    worth_listing,
)
from metagate.trainer.report.windows import Walk, window_rows

_STRETCHES = 500  # of a curve, each drawn by its lowest and highest point
_FEWEST_CANDLES = 1_000  # for a market, however many there are


def account_report(
    title: str, result: AccountResult, summary: dict[str, Any], walks: Mapping[str, Walk]
) -> str:
    """`summary` is what the command prints, so the two cannot differ."""
    currency, names = summary["currency"], list(result.markets)
    markets = [
        _market(name, own, walks.get(name), len(names)) for name, own in result.markets.items()
    ]
    months = [Bar(month, profit) for month, profit in summary["months"].items()]
    correlations = [list(row.values()) for row in summary["correlations"].values()]
    return render(
        __package__,
        "account.html",
        title=title,
        summary=summary,
        remarks=remarks(summary),
        equity=_equity(result),
        drawdowns=_drawdowns(summary),
        by_market=_by_market(result),
        months=columns(months, f"change in equity, in {currency}", "month"),
        correlations=len(names) > 1 and heatmap(names, correlations),
        markets=markets,
        trades=sorted(
            (row for market in markets for row in market["trades"]), key=lambda row: -row.entry_time
        ),
    )


def _equity(result: AccountResult) -> Markup:
    series = [
        Series("drawdown", result.times, -result.drawdown, "bad", "area"),
        Series("profit", result.times, result.equity - result.terms.balance),
    ]
    return plot([thinned(one, _STRETCHES) for one in series], result.terms.currency, tall=True)


def _drawdowns(summary: dict[str, Any]) -> Markup:
    likely = summary["drawdown_range"]
    bars = [
        Bar("As it happened", summary["max_drawdown_money"]),
        Bar("Resampled", likely["median"], "", likely["low"], likely["high"]),
    ]
    return ranking(bars, f"largest drawdown, in {summary['currency']}")


def _by_market(result: AccountResult) -> Markup:
    """The markets that made or lost the most have a colour each, and the rest are grey."""
    totals, names = result.daily_profits.cumsum(axis=1), list(result.markets)
    series = []
    for place, row in enumerate(np.argsort(-np.abs(totals[:, -1]), kind="stable")):
        curve = Series("other markets", result.days, totals[row], "grey", "faint")
        if place < len(PALETTE):
            curve = Series(names[row], result.days, totals[row], PALETTE[place])
        series.append(thinned(curve, _STRETCHES // 5))
    return plot(series, f"profit by the end of each day, in {result.terms.currency}", tall=True)


def _market(name: str, result: Result, walk: Walk | None, count: int) -> dict[str, Any]:
    """`count` markets share the room that one market's report has."""
    profits = result.money.profits if result.money else result.trades["net"]
    listed = worth_listing(profits, max(LISTED_OF_EACH // count, 5))
    most = max(MOST_CANDLES // count, _FEWEST_CANDLES)
    candles, marked = trade_candles(result, listed, [], most)
    return {
        "name": name,
        "candles": candles,
        "marked": marked,
        "trades": trade_rows(result, name, listed),
        "windows": walk and window_rows(result, walk.windows),
        "settings": walk and settings_in_effect(walk.settings),
    }
