from pathlib import Path
from typing import Annotated

import typer

from metagate.cli.backtest import summary_text
from metagate.cli.options import Config, Json, Set
from metagate.cli.output import emit, remark

_FOLDER = Path("metagate-demo")
_PLANTED = "This market is generated and its edge is planted. Expect none in a real one."


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For its files.")] = _FOLDER,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Train, trade and retrain on a generated market. Needs no terminal or account.

    It writes a config of its own and ignores yours; --set applies.

    Example: metagate demo --out demo
    """
    from metagate.api.demo import BARS_FILE, prepare, trade

    say = remark if as_json else typer.echo
    launch, bars = prepare(out, overrides or [])
    say(_PLANTED)
    trades = trade(launch, bars, say)
    profit = round(sum(each.profit for each in trades), 2)

    from metagate.api.trials import open_trial
    from metagate.trainer.report import Subject, write_report

    trial, store = open_trial(bars, None, None, None, None, None, None, launch.config, overrides)
    result, manifest = trial.backtest(), trial.bundle.manifest
    report = out.absolute() / "report.html"
    write_report(Subject.of_trial("Demo with a planted edge", trial, result, store), report)
    summary = {"bundle": manifest.id, "verdict": manifest.verdict.outcome} | result.summary()
    text = [
        f"\nResult: the daemon closed {len(trades)} trades, for {profit:+,.2f} USD after costs.",
        f"\nThe new bundle on the months after its training:\n{summary_text(summary, result)}",
        f"\nThe report is {report}. The bars are {out / BARS_FILE}.",
        _PLANTED,
    ]
    live = {"live_trades": len(trades), "live_profit": profit, "report": report, "planted": True}
    emit(as_json, summary | live, "\n".join(text))
