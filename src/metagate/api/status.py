"""What a daemon is doing."""

from typing import Any

from metagate.api.arguments import File
from metagate.core.config import load_config
from metagate.core.overrides import Overrides
from metagate.daemon.monitor.status import market_named, read_status


def status(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> dict[str, Any]:
    """What each market holds, its last decision and, if it is not trading, why."""
    loaded = load_config(config, settings).settings
    return read_status(loaded, market_named(loaded, market))
