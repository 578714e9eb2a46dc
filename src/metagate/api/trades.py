"""The daemon's closed trades."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagate.api.arguments import Date, File, as_span
from metagate.api.control_config import load_for_control
from metagate.core.outputs import check_outputs, write_csv
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.daemon.monitor.running import market_named
from metagate.daemon.state.journal import Journal, TradeTotals
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.trades import TRADE_KEYS, describe_trade, totals_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class TradeHistory(Summarised):
    trades: list[dict[str, Any]]  # oldest first, with the keys of the CSV
    totals: TradeTotals

    @property
    def profit(self) -> float:
        """In the account's currency, without practice trades."""
        return round(self.totals.profit, 2)

    def summary(self) -> dict[str, Any]:
        """What `metagate trades --json` prints."""
        return {
            "trades": self.trades,
            "profit": self.profit,
            "practice_trades": self.totals.practice_trades,
            "practice_profit": round(self.totals.practice_profit, 2),
        }

    def trades_frame(self) -> "pd.DataFrame":
        """One row for each trade, with the columns of the CSV."""
        from metagate.api.frames import trades_frame

        return trades_frame(self.trades, TRADE_KEYS)

    def write_csv(self, path: File) -> None:
        write_csv(path, TRADE_KEYS, self.trades)


def trades(
    market: str | None = None,
    *,
    start: Date | None = None,
    until: Date | None = None,
    trades: File | None = None,
    report: File | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> TradeHistory:
    """The trades that closed from `start` on and before `until`, at the broker's own prices."""
    loaded = load_for_control(config, settings).settings
    name = market_named(loaded, market)
    check_outputs(trades, report)
    first, end = as_span(start, until)
    with Journal.reading(StateFolder(loaded.state_dir).journal) as journal:
        closed = journal.trades(name, closed_after=first - 1, closed_before=end)
        history = TradeHistory([describe_trade(trade) for trade in closed], totals_of(closed))
        if report:
            from metagate.api.live_vs_backtest import compare_markets
            from metagate.daemon.monitor.pages import trades_page

            compared = compare_markets(loaded, journal, name, first, end)
            page = trades_page(loaded, journal, closed, history.totals, compared)
            Path(report).write_text(page, "utf-8")
    if trades:
        history.write_csv(trades)
    return history


def compare_trades(
    market: str | None = None,
    *,
    start: Date | None = None,
    until: Date | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> dict[str, dict[str, Any]]:
    """By market, those trades beside the tester's with the same bundles and bars."""
    from metagate.api.live_vs_backtest import compare_markets

    loaded = load_for_control(config, settings).settings
    name = market_named(loaded, market)
    with Journal.reading(StateFolder(loaded.state_dir).journal) as journal:
        return compare_markets(loaded, journal, name, *as_span(start, until))
