"""The command line. This is the one place that turns an error into a message and a status."""

import atexit
import gc
import io
import sys

import typer

from metagate.cli import (
    backtest,
    bars,
    control,
    decisions,
    demo,
    doctor,
    effect,
    init,
    models,
    run,
    scan,
    service,
    simulator,
    status,
    trades,
    train,
    upkeep,
    walk_forward,
)
from metagate.cli.repeats import refuse_repeated_options
from metagate.core.errors import MetagateError

app = typer.Typer(
    help="Trade MetaTrader 5 with gated CatBoost models. Start with `metagate demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts several times faster
)
app.command()(demo.demo)
app.command()(init.init)
app.command()(doctor.doctor)
app.command()(run.run)
app.command()(status.status)
app.command()(trades.trades)
app.command()(decisions.decisions)
app.command()(control.pause)
app.command()(control.resume)
app.command()(control.flatten)
app.command()(control.retrain)
app.command()(upkeep.reload)
app.command()(upkeep.backup)
app.command()(upkeep.adopt)
app.command()(scan.scan)
app.command()(train.train)
app.command()(backtest.backtest)
app.command()(backtest.replay)
app.command()(walk_forward.walk_forward)
app.command()(effect.effect)
app.command()(bars.bars)
app.command()(simulator.simulator)
app.add_typer(models.app, name="models")
app.add_typer(service.app, name="service")
refuse_repeated_options(app)


def main() -> None:
    atexit.register(gc.freeze)  # a last sweep of the libraries' objects would take 0.15 s
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe cannot spell every path
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except MetagateError as error:
        _fail(str(error), error.exit_status)
    except ImportError as error:
        if "DLL load failed" not in str(error):
            raise
        _fail(f"{error} Install Microsoft's Visual C++ runtime: see docs/first-day.md.", 1)
    except OSError as error:
        mistaken = FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        _fail(f"{cause}.", 2 if isinstance(error, mistaken) else 1)


def _fail(message: str, status: int) -> None:
    typer.echo(f"metagate: {message}", err=True)
    if not sys.stderr:  # the Windows task runs under pythonw
        from metagate.deploy.windows import tell_without_console

        tell_without_console(message)
    sys.exit(status)
