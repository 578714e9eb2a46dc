"""Empty files whose names record the stop last sent for each market.

The position list can lag a change of stop. If the journal could not store that change, or was
replaced since, only this tells a restarted daemon not to send a looser one.
"""

from contextlib import suppress
from pathlib import Path

from metagate.daemon.broker.records import BrokerPosition
from metagate.daemon.state.paths import names_in


class SentStops:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, nothing is recorded."""
        self._folder = folder

    def record(self, market: str, listed: BrokerPosition, stop: float) -> None:
        if self._folder:
            name = f"{_prefix(market, listed)}{stop}"
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                (self._folder / name).touch()
                for older in names_in(self._folder):
                    if older.startswith(f"{market},") and older != name:
                        (self._folder / older).unlink()

    def levels(self, market: str, listed: BrokerPosition) -> list[float]:
        prefix, levels = _prefix(market, listed), []
        for name in names_in(self._folder) if self._folder else ():
            if name.startswith(prefix):
                with suppress(ValueError):
                    levels.append(float(name.removeprefix(prefix)))
        return levels


def _prefix(market: str, listed: BrokerPosition) -> str:
    """A split changes the entry price, and so retires a level from before it."""
    return f"{market},{listed.id},{listed.entry_price},"
