import csv
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from metagate.commands.options import Config, From, Json, MarketName, Set, Until
from metagate.commands.output import emit, table

_SHOWN = "market side volume entry_time entry_price exit_time exit_price exit_reason profit"


def trades(
    market: MarketName = None,
    start: From = None,
    until: Until = None,
    csv_path: Annotated[
        Path | None, Option("--trades", "--csv", metavar="CSV", help="Write the trades.")
    ] = None,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """The daemon's closed trades, with the broker's own prices, commission and swap.

    Example: metagate trades --from 2026-01-01 --csv trades.csv
    """
    from core.config import load_settings
    from core.timeframes import to_datetime
    from daemon.folder import StateFolder
    from daemon.journal import Journal
    from daemon.status import TRADE_KEYS, describe_trade, market_named

    settings = load_settings(config, overrides or ())
    name = market_named(settings, market)
    with Journal.reading(StateFolder(settings.state_dir).journal) as journal:
        rows = [
            describe_trade(trade)
            for trade in journal.trades()
            if name in (None, trade.market)
            and not (start and to_datetime(trade.exit_time) < start)
            and not (until and to_datetime(trade.exit_time) >= until)
        ]
    if csv_path:
        with csv_path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(TRADE_KEYS)
            writer.writerows(map(_inert, row.values()) for row in rows)
    profit = round(sum(row["profit"] for row in rows), 2)
    shown = [_SHOWN.split(), *([row[key] for key in _SHOWN.split()] for row in rows)]
    text = f"{table(shown)}\n{len(rows):,} trades, profit {profit:,.2f}"
    emit(as_json, {"trades": rows, "profit": profit}, text if rows else "No closed trades.")


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a broker's symbol such as `=X` or `@ES` as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
