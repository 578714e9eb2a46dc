"""pause, resume, flatten and retrain."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from metagate.cli.options import Config, Json, MarketName, Set
from metagate.cli.output import emit, remark
from metagate.core.overrides import parse_overrides

if TYPE_CHECKING:
    from metagate.api.control import Acknowledgement


def pause(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """Stop entering until `resume`. Exits still run.

    Example: metagate pause --market EURUSD_H1
    """
    from metagate.api.control import pause

    _say(
        pause(market, config=config, settings=parse_overrides(overrides)),
        "Paused {}. Exits still run.",
        as_json,
    )


def resume(
    market: MarketName = None,
    halt: Annotated[
        str | None,
        Option(metavar="NAME", help="Clear this loss halt: daily_loss, drawdown or firm_max_loss."),
    ] = None,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """End a pause. With --halt, clear a loss halt, whose limit then counts from now.

    Example: metagate resume --halt drawdown
    """
    from metagate.api.control import resume

    done = resume(market, halt=halt, config=config, settings=parse_overrides(overrides))
    _say(done, "That halt is cleared." if halt else "Resumed {}.", as_json)
    if done.halt:
        remark(f"The account is still halted. {done.halt}")


def flatten(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """Close metagate's own positions and pause, with or without a daemon running.

    Example: metagate flatten
    """
    from metagate.api.control import flatten

    done = flatten(market, config=config, settings=parse_overrides(overrides))
    _say(done, "Flat and paused in {}." if done.holds else "Flat in {}, but not paused.", as_json)


def retrain(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """Have the daemon fetch history and train now.

    Example: metagate retrain --market EURUSD_H1
    """
    from metagate.api.control import retrain

    _say(
        retrain(market, config=config, settings=parse_overrides(overrides)),
        "Retraining is queued for {}.",
        as_json,
    )


def _say(done: "Acknowledgement", wording: str, as_json: bool) -> None:
    text = wording.format(done.market or "every market")
    emit(as_json, done.summary(), text + ("" if done.running else " The daemon is not running."))
