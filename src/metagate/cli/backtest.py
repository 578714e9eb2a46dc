"""`backtest` and `replay`: the same options and output, from two different engines."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from metagate.cli import options
from metagate.cli.output import emit, remark, table
from metagate.cli.train import progress_bar

if TYPE_CHECKING:
    from metagate.trainer.backtest.bundle_test import BundleTest
    from metagate.trainer.backtest.results import Result


def _command(
    name: str, trade: Callable[["BundleTest"], "Result"], purpose: str
) -> Callable[..., None]:
    def command(
        bars: options.BarsFile = None,
        models: options.Models = None,
        market: options.MarketName = None,
        symbol: options.Symbol = None,
        bundle: Annotated[
            str | None, Option("--bundle", metavar="ID", help="Default: the current one.")
        ] = None,
        start: options.From = None,
        until: options.Until = None,
        trades: options.TradesCsv = None,
        report: options.ReportHtml = None,
        config: options.Config = None,
        overrides: options.Set = None,
        as_json: options.Json = False,
    ) -> None:
        from metagate.api.trials import open_trial

        options.require_folders(trades, report)
        trial, store = open_trial(
            bars, models, bundle, start, until, symbol, market, config, overrides, once=not report
        )
        result, manifest = trade(trial), trial.bundle.manifest
        if trades:
            result.write_csv(trades)
        if report:
            from metagate.trainer.report import Subject, write_report

            write_report(Subject.of_trial(name.capitalize(), trial, result, store), report)
        for caveat in trial.caveats():
            remark(caveat)
        summary = {"bundle": manifest.id, "verdict": manifest.verdict.outcome} | result.summary()
        emit(as_json, summary | {"caveats": trial.caveats()}, summary_text(summary, result))

    command.__name__ = name
    command.__doc__ = (
        f"{purpose}\n\nIt starts where the bundle's training ended, unless --from is given.\n\n"
        f"Example: metagate {name} --bars EURUSD_H1.csv --models models --trades trades.csv"
    )
    return command


def summary_text(summary: dict[str, Any], result: "Result") -> str:
    """Amounts are in price units, and costs in points."""
    costs = result.costs.in_words(result.bars.point)
    return table(
        (key.replace("_", " "), value) for key, value in (summary | {"costs": costs}).items()
    )


def _replay(trial: "BundleTest") -> "Result":
    from metagate.api.replay import replay

    with progress_bar("Replaying") as progress:
        return replay(trial, progress)


backtest = _command(
    "backtest", lambda trial: trial.backtest(), "Test a bundle with the fast tester."
)
replay = _command("replay", _replay, "Run the real daemon over bars, on a simulated terminal.")
