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
)
from metagate.cli.output import emit, table
from metagate.core.overrides import parse_overrides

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
    from metagate.api.trades import trades

    history = trades(
        market,
        start=start,
        until=until,
        compare=compare,
        trades=csv_path,
        report=report,
        config=config,
        settings=parse_overrides(overrides),
    )
    if compare:
        markets = history.comparison or {}
        emit(as_json, {"markets": markets}, table(map(_against_tester, markets.items())))
        return
    rows = history.trades
    shown = [_SHOWN.split(), *([row[key] for key in _SHOWN.split()] for row in rows)]
    text = f"{table(shown)}\n{len(rows):,} trades, profit {history.profit:,.2f}"
    emit(as_json, history.summary(), text if rows else "No closed trades.")


def _against_tester(market: tuple[str, dict[str, Any]]) -> tuple[str, str]:
    name, found = market
    figures = (
        "live {live_trades:,} trades for {live_points:+,} points, tester {tester_trades:,} for "
        "{tester_points:+,}, {same_trades:,} the same, from {from} to {to}. "
    )
    return name, (figures.format_map(found) if "from" in found else "") + found["note"]
