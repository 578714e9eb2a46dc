"""The daemon's closed trades."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagate.api.arguments import Date, File, as_server_time
from metagate.core.config import load_config
from metagate.core.outputs import check_outputs
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.core.timeframes import to_seconds
from metagate.daemon.monitor.status import market_named
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.trades import TRADE_KEYS, describe_trade

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class TradeHistory(Summarised):
    trades: list[dict[str, Any]]  # oldest first, with the keys of the CSV
    comparison: dict[str, dict[str, Any]] | None  # with the tester's trades, by market

    @property
    def profit(self) -> float:
        return round(sum(float(trade["profit"]) for trade in self.trades), 2)

    def summary(self) -> dict[str, Any]:
        """What `metagate trades --json` prints."""
        return {"trades": self.trades, "profit": self.profit}

    def trades_frame(self) -> "pd.DataFrame":
        """One row for each trade, with the columns of the CSV."""
        from metagate.api.frames import trades_frame

        return trades_frame(self.trades, TRADE_KEYS)

    def write_csv(self, path: File) -> None:
        check_outputs(path)
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(TRADE_KEYS)
            writer.writerows(map(_inert, trade.values()) for trade in self.trades)


def trades(
    market: str | None = None,
    *,
    start: Date | None = None,
    until: Date | None = None,
    compare: bool = False,
    trades: File | None = None,
    report: File | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> TradeHistory:
    """The trades that closed from `start` on and before `until`, at the broker's own prices.

    `compare` also sets them beside those that the tester makes with the same bundles and bars.
    """
    loaded = load_config(config, settings).settings
    name = market_named(loaded, market)
    check_outputs(trades, report)
    first, end = _seconds(start, 0), _seconds(until, math.inf)
    comparison = None
    with Journal.reading(StateFolder(loaded.state_dir).journal) as journal:
        closed = [
            trade
            for trade in journal.trades()
            if name in (None, trade.market) and first <= trade.exit_time < end
        ]
        if report or compare:
            from metagate.api.live_vs_backtest import compare_markets
            from metagate.daemon.monitor.pages import trades_page

            comparison = compare_markets(loaded, journal, name, first, end)
            if report:
                Path(report).write_text(trades_page(loaded, journal, closed, comparison), "utf-8")
    history = TradeHistory([describe_trade(trade) for trade in closed], comparison)
    if trades:
        history.write_csv(trades)
    return history


def _seconds(given: Date | None, default: float) -> float:
    time = as_server_time(given)
    return to_seconds(time) if time else default


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a broker's symbol such as `=X` or `@ES` as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
