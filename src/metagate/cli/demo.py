from pathlib import Path
from typing import Annotated

import typer

from metagate.cli.options import Config, Json, Set
from metagate.cli.output import emit, figures_table, remark
from metagate.core.overrides import parse_overrides

_FOLDER = Path("metagate-demo")


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for its files.")] = _FOLDER,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Train, trade and retrain on a generated market. Needs no terminal or account.

    It writes a config of its own and ignores yours; --set applies.

    Example: metagate demo --out demo
    """
    from metagate.api.demo import PLANTED, demo

    done = demo(out, settings=parse_overrides(overrides), say=remark if as_json else typer.echo)
    text = [
        f"\nIn those two weeks the daemon closed {done.live_trades} trades, for "
        f"{done.live_profit:+,.2f} USD after costs.",
        "\nA backtest of its newest bundle, on the months after that, gives:",
        figures_table(done.backtest.summary(), done.backtest),
        f"\nThe backtest's report is {done.report}. The bars are {done.bars_file}.",
        PLANTED,
    ]
    emit(as_json, done.summary(), "\n".join(text))
