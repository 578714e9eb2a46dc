"""`backtest` and `replay`: the same options and output, from two different engines."""

from collections.abc import Callable
from functools import partial
from typing import Any

from metagate.cli import options
from metagate.cli.account import print_account
from metagate.cli.output import emit, figures_table, progress_bar, remark
from metagate.core.overrides import parse_overrides


def _command(name: str, purpose: str) -> Callable[..., None]:
    def command(
        bars: options.AccountBars = None,
        models: options.Models = None,
        market: options.MarketName = None,
        symbol: options.Symbol = None,
        bundle: options.BundleId = None,
        start: options.From = None,
        until: options.Until = None,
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
        from metagate.api.account_markets import means_account
        from metagate.api.backtest import backtest, replay

        given: dict[str, Any] = {
            "bundle": bundle,
            "start": start,
            "until": until,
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
            from metagate.api.account import backtest_account, replay_account

            with progress_bar("Replaying") as progress:
                replaying = partial(replay_account, progress=progress)
                run: Any = replaying if name == "replay" else backtest_account
                account = run(bars, models, **terms, **given)
            print_account(account, as_json)
            return
        with progress_bar("Replaying") as progress:
            test = partial(replay, progress=progress) if name == "replay" else backtest
            result = test(bars[0] if bars else None, models, **given)
        for caveat in result.caveats:
            remark(caveat)
        summary = result.summary()
        emit(as_json, summary, figures_table(summary, result))

    command.__name__ = name
    command.__doc__ = (
        f"{purpose}\n\nIt starts where the bundle's training ended, unless --from is given. "
        "Several markets, or one with --balance, are tested as an account.\n\n"
        f"Example: metagate {name} --bars EURUSD_H1.csv --models models --trades trades.csv"
    )
    return command


backtest = _command("backtest", "Test a bundle with the fast tester.")
replay = _command("replay", "Run the real daemon over bars, on a simulated terminal.")
