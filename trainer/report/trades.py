"""A test's trades as a list, and on candles."""

import numpy as np
from markupsafe import Markup

from metagate.core.bars import Floats, Ints
from metagate.core.rule import SIDE_NAMES, Reason
from metagate.html.candles import TradeMarks, candle_chart
from metagate.html.charts import Band
from metagate.html.trades import TradeRow
from metagate.trainer.backtest.results import Result, Trades
from metagate.trainer.report.thinning import merged_candles

MOST_CANDLES = 300_000  # about 2 MB in the page, and as much again for their trades
LISTED_OF_EACH = 150  # of the worst, the best and the latest
_CANDLES_PER_MARK = 6  # A trade takes about as much room in the page as this many candles.
_BARS_BEFORE = 100  # shown before the first that was traded


def entered_in(result: Result, bars: range) -> Trades:
    start, stop = result.trades["entry_bar"].searchsorted([bars.start, bars.stop])
    return result.trades[start:stop]


def worth_listing(nets: Floats, each: int = LISTED_OF_EACH) -> Ints:
    """Indices of the trades, the worst first, then the best and the latest."""
    ranked, latest = np.argsort(nets, kind="stable"), np.arange(len(nets))[::-1]
    if len(nets) <= 3 * each:
        return ranked
    chosen = np.concatenate([order[:each] for order in (ranked, ranked[::-1], latest)])
    return np.array([*dict.fromkeys(chosen.tolist())], np.int64)


def trade_rows(result: Result, market: str, chosen: Ints) -> list[TradeRow]:
    """Newest first."""
    bars, money = result.bars, result.money
    chosen = np.sort(chosen)[::-1]
    return [
        TradeRow(
            market,
            SIDE_NAMES[trade["side"]],
            int(bars.time[trade["entry_bar"]]),
            float(trade["entry_price"]),
            int(bars.time[trade["exit_bar"]]),
            float(trade["exit_price"]),
            Reason(trade["reason"]).name.lower(),
            bars.digits,
            float(trade["net"]) / bars.point,
            float(money.profits[number]) if money else None,
            float(money.volumes[number]) if money else None,
        )
        for number, trade in zip(chosen, result.trades[chosen], strict=True)
    ]


def trade_candles(
    result: Result, listed: Ints, bands: list[Band], most: int = MOST_CANDLES
) -> tuple[Markup, int]:
    """The chart, and how many trades it marks: the `listed` ones and the latest."""
    bars, count = result.bars, len(result.trades)
    marked = result.trades[
        np.union1d(listed, np.arange(max(count - most // _CANDLES_PER_MARK, 0), count))
    ]
    marks = TradeMarks(
        side=marked["side"].tolist(),
        entry_time=bars.time[marked["entry_bar"]].tolist(),
        entry_price=marked["entry_price"].tolist(),
        exit_time=bars.time[marked["exit_bar"]].tolist(),
        exit_price=marked["exit_price"].tolist(),
        stop=[np.nan] * len(marked),
        result=(marked["net"] / bars.point).round(1).tolist(),
    )
    ends = np.column_stack([result.trades[end][listed] for end in ("entry_bar", "exit_bar")])
    shown = bars[max(result.first - _BARS_BEFORE, 0) : result.first + len(result.equity)]
    candles = merged_candles(shown, bars.time[ends.ravel()], most)
    return candle_chart(candles, marks, "points", bands=bands), len(marked)
