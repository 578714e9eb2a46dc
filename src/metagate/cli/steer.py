"""pause, resume, flatten and retrain."""

from pathlib import Path
from typing import TYPE_CHECKING

from metagate.cli.options import Config, Json, MarketName, Set
from metagate.cli.output import emit

if TYPE_CHECKING:
    from metagate.daemon.state.commands import Action


def pause(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """Stop entering until `resume`. Exits still run.

    Example: metagate pause --market EURUSD_H1
    """
    _steer("pause", "Paused {}. Exits still run.", market, as_json, config, overrides)


def resume(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """End a pause and clear every halt. A cleared loss limit counts from now.

    Example: metagate resume
    """
    _steer("resume", "Resumed {}.", market, as_json, config, overrides)


def flatten(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """Close metagate's own positions and pause, with or without a daemon running.

    Example: metagate flatten
    """
    _steer("flatten", "Flat and paused in {}.", market, as_json, config, overrides)


def retrain(
    market: MarketName = None, as_json: Json = False, config: Config = None, overrides: Set = None
) -> None:
    """Have the daemon pull history and train now.

    Example: metagate retrain --market EURUSD_H1
    """
    _steer("retrain", "Retraining is queued for {}.", market, as_json, config, overrides)


def _steer(
    action: "Action",
    done: str,
    market: str | None,
    as_json: bool,
    config: Path | None,
    overrides: list[str] | None,
) -> None:
    from metagate.api.live import Launch
    from metagate.api.steering import steer
    from metagate.core.config import find_config, load_settings
    from metagate.daemon.monitor.status import market_named

    settings = load_settings(config, overrides or ())
    name = market_named(settings, market)
    running = steer(Launch(settings, find_config(config), overrides or ()), action, name)
    text = done.format(name or "every market") + ("" if running else " The daemon is not running.")
    emit(as_json, {"action": action, "market": name, "running": running}, text)
