"""Saves the bars since the last training, so that the tester can trade the same dates."""

from contextlib import suppress
from pathlib import Path

from metagate.core.archive import Archive, recent_path, write_archive
from metagate.core.bars import Bars
from metagate.core.errors import MetagateError
from metagate.core.settings import CostSettings
from metagate.core.timeframes import MINUTE, to_seconds
from metagate.daemon.engine import Engine
from metagate.daemon.strategy import Desk

_MOST_BARS = 20_000  # two weeks of M1; each retraining archives the older ones
_EVERY_SECONDS = 5 * MINUTE
_QUIET = range(5, 50)  # seconds of the server's minute in which no bar is about to close


class RecentBars:
    def __init__(self, state_dir: Path, engine: Engine) -> None:
        self._state_dir, self._engine = state_dir, engine
        self._saved: dict[str, int] = {}  # the bar that was forming, by market

    def step(self) -> None:
        """One market at a time, and never while an order could be due."""
        if self._engine.link.up and self._engine.ledger.server_time % MINUTE in _QUIET:
            for desk in self._engine.desks.values():
                if desk.feed.forming >= self._saved.get(desk.name, 0) + _EVERY_SECONDS:
                    self._saved[desk.name] = desk.feed.forming
                    with suppress(MetagateError, OSError):  # the engine will meet the fault too
                        self._save(desk)
                    return

    def _save(self, desk: Desk) -> None:
        if not (bundle := desk.bundle) or not desk.feed.spec:
            return
        symbol, timeframe = desk.market.symbol, desk.market.timeframe
        since = max(desk.feed.forming - to_seconds(bundle.manifest.last_bar), 0)
        count = min(since // timeframe.seconds, _MOST_BARS) + bundle.features.lookback + 2
        count = min(count, self._engine.link.info.maxbars - 1)
        rates = self._engine.terminal.rates(symbol, timeframe, count)
        bars = Bars.from_rates(rates[:-1], symbol, timeframe, desk.feed.spec.digits)
        path = recent_path(self._state_dir, desk.name)
        write_archive(path, Archive(bars, CostSettings()), durable=False)
