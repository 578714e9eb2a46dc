"""`backtest` and `replay`: the same options and output, from two different engines."""

from collections.abc import Callable
from functools import partial

from metagate.cli import options
from metagate.cli.output import emit, figures_table, progress_bar, remark
from metagate.core.overrides import parse_overrides


def _command(name: str, purpose: str) -> Callable[..., None]:
    def command(
        bars: options.BarsFile = None,
        models: options.Models = None,
        market: options.MarketName = None,
        symbol: options.Symbol = None,
        bundle: options.BundleId = None,
        start: options.From = None,
        until: options.Until = None,
        volume: options.Volume = None,
        currency: options.Currency = None,
        trades: options.TradesCsv = None,
        report: options.ReportHtml = None,
        config: options.Config = None,
        overrides: options.Set = None,
        as_json: options.Json = False,
    ) -> None:
        from metagate.api.backtest import backtest, replay

        with progress_bar("Replaying") as progress:
            test = partial(replay, progress=progress) if name == "replay" else backtest
            result = test(
                bars,
                models,
                bundle=bundle,
                start=start,
                until=until,
                volume=volume,
                currency=currency,
                trades=trades,
                report=report,
                symbol=symbol,
                market=market,
                config=config,
                settings=parse_overrides(overrides),
            )
        for caveat in result.caveats:
            remark(caveat)
        summary = result.summary()
        emit(as_json, summary, figures_table(summary, result))

    command.__name__ = name
    command.__doc__ = (
        f"{purpose}\n\nIt starts where the bundle's training ended, unless --from is given.\n\n"
        f"Example: metagate {name} --bars EURUSD_H1.csv --models models --trades trades.csv"
    )
    return command


backtest = _command("backtest", "Test a bundle with the fast tester.")
replay = _command("replay", "Run the real daemon over bars, on a simulated terminal.")
