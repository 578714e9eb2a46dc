"""reload, backup and adopt."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from metagate.cli.options import Config, Json, MarketName, Set
from metagate.cli.output import emit
from metagate.core.overrides import parse_overrides


def reload(as_json: Json = False, config: Config = None, overrides: Set = None) -> None:
    """Apply the saved config to the running daemon now, and say what needs a restart.

    Example: metagate reload
    """
    from metagate.api.reload import reload

    done = reload(config=config, settings=parse_overrides(overrides))
    if not done.running:
        text = "The config is valid. The daemon is not running."
    elif done.applied:
        text = f"Applied {', '.join(done.applied)}."
    else:
        text = "The daemon has nothing new to apply."
    if done.needs_restart:
        text += f" Restart the daemon to apply {', '.join(done.needs_restart)}."
    emit(as_json, done.summary(), text)


def backup(
    out: Annotated[
        Path | None,
        Argument(metavar="[DIR]", help="A new folder. Default: a dated one in backups."),
    ] = None,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Copy the state folder and the config, without secrets, also while the daemon runs.

    Example: metagate backup
    """
    from metagate.api.backup import backup

    done = backup(out, config=config, settings=parse_overrides(overrides))
    text = f"Copied {done.files:,} files, {done.bytes / 1e6:,.1f} MB, to {done.path}."
    emit(as_json, done.summary(), text)


def adopt(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """Take over positions that the journal has lost, or an account whose server was renamed.

    Example: metagate adopt --market EURUSD_H1
    """
    from metagate.api.adopt import adopt

    done = adopt(market, config=config, settings=parse_overrides(overrides))
    lines = [f"The state folder is now for {done.account}."] if done.account else []
    for held in done.positions:
        stop = (
            f"its stop at {held['stop']}"
            if held["stop"]
            else "no stop yet: the running daemon sets one"
        )
        position = f"position {held['id']}, {held['side']} {held['volume']:g}"
        lines.append(f"{held['market']} now manages {position}, with {stop}.")
    emit(as_json, done.summary(), "\n".join(lines) or "There is nothing to adopt.")
