import csv
import math
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from metagate.cli.options import (
    Config,
    From,
    Json,
    MarketName,
    ReportHtml,
    Set,
    Until,
    require_folders,
)
from metagate.cli.output import emit, table

_SHOWN = "market side volume entry_time entry_price exit_time exit_price exit_reason profit"


def trades(
    market: MarketName = None,
    start: From = None,
    until: Until = None,
    csv_path: Annotated[
        Path | None, Option("--trades", "--csv", metavar="CSV", help="Write the trades.")
    ] = None,
    report: ReportHtml = None,
    compare: Annotated[
        bool, Option("--compare", help="Set them against the tester's, in place of the list.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """The daemon's closed trades, with the broker's own prices, commission and swap.

    Example: metagate trades --from 2026-01-01 --csv trades.csv
    """
    from metagate.core.config import load_settings
    from metagate.core.timeframes import to_seconds
    from metagate.daemon.monitor.status import TRADE_KEYS, describe_trade, market_named
    from metagate.daemon.state.journal import Journal
    from metagate.daemon.state.paths import StateFolder

    settings = load_settings(config, overrides or ())
    name = market_named(settings, market)
    require_folders(csv_path, report)
    first, end = to_seconds(start) if start else 0, to_seconds(until) if until else math.inf
    with Journal.reading(StateFolder(settings.state_dir).journal) as journal:
        closed = [
            trade
            for trade in journal.trades()
            if name in (None, trade.market) and first <= trade.exit_time < end
        ]
        if report or compare:
            from metagate.api.comparison import compare_markets
            from metagate.daemon.monitor.pages import trades_page

            compared = compare_markets(settings, journal, name, first, end)
            if report:
                report.write_text(trades_page(settings, journal, closed, compared), "utf-8")
    rows = [describe_trade(trade) for trade in closed]
    if csv_path:
        with csv_path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(TRADE_KEYS)
            writer.writerows(map(_inert, row.values()) for row in rows)
    if compare:
        emit(as_json, {"markets": compared}, table(map(_against_tester, compared.items())))
        return
    profit = round(sum(row["profit"] for row in rows), 2)
    shown = [_SHOWN.split(), *([row[key] for key in _SHOWN.split()] for row in rows)]
    text = f"{table(shown)}\n{len(rows):,} trades, profit {profit:,.2f}"
    emit(as_json, {"trades": rows, "profit": profit}, text if rows else "No closed trades.")


def _against_tester(market: tuple[str, dict[str, Any]]) -> tuple[str, str]:
    name, found = market
    figures = (
        "live {live_trades:,} trades for {live_points:+,} points, tester {tester_trades:,} for "
        "{tester_points:+,}, {same_trades:,} the same, from {from} to {to}. "
    )
    return name, (figures.format_map(found) if "from" in found else "") + found["note"]


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a broker's symbol such as `=X` or `@ES` as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
