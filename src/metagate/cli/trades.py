from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
from metagate.cli.output import counted, emit, table
from metagate.core.overrides import parse_overrides

if TYPE_CHECKING:
    from metagate.api.trades import TradeHistory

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
        bool, Option("--compare", help="Compare them with a backtest of the same dates.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """List the daemon's closed trades, with the broker's own prices, commission and swap.

    Example: metagate trades --from 2026-01-01 --csv trades.csv
    """
    from metagate.api.trades import compare_trades, trades

    chosen: dict[str, Any] = {"start": start, "until": until, "config": config}
    chosen["settings"] = parse_overrides(overrides)
    if csv_path or report or not compare:
        history = trades(market, trades=csv_path, report=report, **chosen)
    if compare:
        markets = compare_trades(market, **chosen)
        emit(as_json, {"markets": markets}, table(map(_against_tester, markets.items())))
    else:
        emit(as_json, history.summary(), _listing(history))


def _listing(history: "TradeHistory") -> str:
    if not history.trades:
        return "No closed trades."
    totals, keys = history.totals, _SHOWN.split()
    rows = (
        [*(trade[key] for key in keys), "practice" if trade["practice"] else ""]
        for trade in history.trades
    )
    text = f"{counted(totals.trades, 'trade')} made {totals.profit:+,.2f}"
    text += " in the account's currency."
    if totals.practice_trades:
        text += (
            f" That leaves out {counted(totals.practice_trades, 'practice trade')}, which made "
            f"{totals.practice_profit:+,.2f}."
        )
    return f"{table([[*keys, ''], *rows])}\n{text}"


def _against_tester(market: tuple[str, dict[str, Any]]) -> tuple[str, str]:
    name, found = market
    if "from" not in found:
        return name, found["note"]
    return name, (
        f"From {found['from']} to {found['to']}, the daemon made {found['live_points']:+,} points "
        f"in {counted(found['live_trades'], 'trade')}, and the tester {found['tester_points']:+,} "
        f"in {found['tester_trades']:,}. They have {counted(found['same_trades'], 'trade')} in "
        f"common. {found['note']}"
    )
