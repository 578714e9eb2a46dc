"""pause, resume, flatten and retrain."""

from typing import TYPE_CHECKING

from metagate.cli.options import Config, Json, MarketName, Set
from metagate.cli.output import emit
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
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """End a pause and clear every halt. A cleared loss limit counts from now.

    Example: metagate resume
    """
    from metagate.api.control import resume

    _say(resume(market, config=config, settings=parse_overrides(overrides)), "Resumed {}.", as_json)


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
    """Have the daemon pull history and train now.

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
