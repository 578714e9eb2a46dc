"""`metagate walk-forward`."""

import re
from datetime import timedelta
from typing import Annotated, Any

from typer import Option

from metagate.cli import options
from metagate.cli.account import print_account
from metagate.cli.output import emit, figures_table, progress_bar, verdict_lines
from metagate.core.errors import InputError
from metagate.core.overrides import parse_overrides


def walk_forward(
    bars: options.AccountBars = None,
    market: options.MarketName = None,
    symbol: options.Symbol = None,
    start: options.From = None,
    until: options.Until = None,
    recipe: options.Recipe = None,
    seed: options.Seed = None,
    every: Annotated[
        str | None,
        Option("--every", metavar="SPAN", help="Retrain this often, such as 30d or 13w."),
    ] = None,
    growing: Annotated[
        bool,
        Option(
            "--growing/--rolling",
            help="Train on all earlier bars, or the newest training.history_bars.",
        ),
    ] = False,
    volume: options.Volume = None,
    currency: options.Currency = None,
    balance: options.Balance = None,
    real: options.Real = False,
    drawdown: options.Drawdown = None,
    trades: options.TradesCsv = None,
    report: options.ReportHtml = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Retrain and trade through history as the schedule would have.

    Several markets, or one with --balance, are traded as an account.

    Example: metagate walk-forward --bars EURUSD_H1.csv --from 2018-01-01 --every 13w
    """
    from metagate.api.account_markets import means_account
    from metagate.api.walk_forward import walk_forward

    given: dict[str, Any] = {
        "recipe": recipe,
        "seed": seed,
        "start": start,
        "until": until,
        "every": None if every is None else _span(every),
        "growing": growing,
        "volume": volume,
        "currency": currency,
        "trades": trades,
        "report": report,
        "symbol": symbol,
        "market": market,
        "config": config,
        "settings": parse_overrides(overrides),
    }
    terms: dict[str, Any] = {"balance": balance, "real": real, "drawdown": drawdown}
    if means_account(bars, market, config, given["settings"], **terms):
        from metagate.api.account import walk_forward_account

        with progress_bar("Walking forward") as progress:
            account = walk_forward_account(bars, **terms, progress=progress, **given)
        print_account(account, as_json)
        return
    with progress_bar("Walking forward") as progress:
        walked = walk_forward(bars[0] if bars else None, progress=progress, **given)
    figures = figures_table(
        walked.result.summary() | {"trainings": len(walked.windows)}, walked.result
    )
    emit(as_json, walked.summary(), "\n".join([*verdict_lines(walked.verdict), figures]))


def _span(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,4}) *(h|d|w)(?:ours?|ays?|eeks?)?", text.strip().lower())
    if not match:
        raise InputError(f"--every takes hours, days or weeks, such as 30d or 13w, not {text!r}.")
    return int(match[1]) * timedelta(hours={"h": 1, "d": 24, "w": 168}[match[2]])
