"""What a daemon is doing."""

from dataclasses import dataclass
from typing import Any

from metagate.api.arguments import File
from metagate.api.control_config import load_for_control
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.daemon.monitor.running import market_named
from metagate.daemon.monitor.status import read_status


@dataclass(frozen=True, repr=False)
class Status(Summarised):
    facts: dict[str, Any]

    @property
    def running(self) -> bool:
        return bool(self.facts["running"])

    @property
    def profit(self) -> float | None:
        """Of metagate's own trades, in money. None while an open one cannot be valued."""
        profit: float | None = self.facts["profit"]
        return profit

    @property
    def markets(self) -> dict[str, dict[str, Any]]:
        """Each market's facts, by its name."""
        return {market["name"]: market for market in self.facts["markets"]}

    def summary(self) -> dict[str, Any]:
        """What `metagate status --json` prints."""
        return self.facts

    def __repr__(self) -> str:
        markets = (f"    {name}: {own['why'] or 'trading'}" for name, own in self.markets.items())
        return "\n".join([super().__repr__(), *markets])


def status(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> Status:
    """What each market holds, its last decision and, if it is not trading, why."""
    loaded = load_for_control(config, settings).settings
    return Status(read_status(loaded, market_named(loaded, market)))
