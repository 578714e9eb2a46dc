"""Saves the bars since the last training, and samples of the quotes, for the tester."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from metagate.core.archive import Archive, recent_path, related_name, write_archive
from metagate.core.candles import Candles, candles_path
from metagate.core.errors import MetagateError
from metagate.core.quote_samples import append_samples, sampled, samples_path
from metagate.core.settings import CostSettings
from metagate.core.timeframes import MINUTE, to_seconds
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.records import Quote
from metagate.daemon.strategy import Strategy

_CHARTED_BARS = 1_000  # on the market's page
_MOST_BARS = 20_000  # two weeks of M1; each retraining archives the older ones
_EVERY_SECONDS = 5 * MINUTE
_QUIET = range(5, 50)  # seconds of the server's minute in which no bar is about to close


class BarRecorder:
    def __init__(
        self,
        state_dir: Path,
        connection: BrokerConnection,
        strategies: Collection[Strategy],
    ) -> None:
        self._state_dir, self._connection = state_dir, connection
        self._strategies = strategies
        self._saved: dict[str, int] = {}  # the bar that was forming, by market
        self._sampled: dict[str, Quote] = {}

    def step(self, server_time: int) -> None:
        """Save one market at most, and none while an order could be due."""
        if not self._connection.up or server_time % MINUTE not in _QUIET:
            return
        for strategy in self._strategies:
            if (quote := strategy.feed.sample) and quote is not self._sampled.get(strategy.name):
                self._sampled[strategy.name] = quote
                with suppress(OSError):
                    self._save_sample(strategy.name, quote)
            if self._is_due(strategy):
                self._saved[strategy.name] = strategy.feed.forming
                with suppress(MetagateError, OSError):  # the engine will meet the fault too
                    self._save(strategy)
                return

    def _is_due(self, strategy: Strategy) -> bool:
        """Every few minutes, and on any new bar that opened or closed a trade."""
        waited = strategy.feed.forming - self._saved.get(strategy.name, 0)
        has_traded = bool(strategy.decision and strategy.decision.held != strategy.decision.target)
        return waited >= _EVERY_SECONDS or (waited > 0 and has_traded)

    def _save_sample(self, market: str, quote: Quote) -> None:
        samples = sampled(np.array([quote.time]), np.array([quote.bid]), np.array([quote.ask]))
        append_samples(samples_path(self._state_dir, market, "live"), samples)

    def _save(self, strategy: Strategy) -> None:
        if not (bundle := strategy.bundle):
            return
        feed, timeframe = strategy.feed, strategy.market.timeframe
        since = max(feed.forming - to_seconds(bundle.manifest.last_bar), 0)
        count = min(since // timeframe.seconds, _MOST_BARS) + bundle.features.lookback + 2
        count = self._connection.status.bars_allowed(max(count, _CHARTED_BARS))
        bars = feed.history(count).closed
        path = recent_path(self._state_dir, strategy.name)
        write_archive(path, Archive(bars, CostSettings()), durable=False)
        wanted = {name: spec.market for name, spec in bundle.manifest.features.related.items()}
        for name, related in strategy.related.beside(bars, wanted).items():
            path = recent_path(self._state_dir, related_name(strategy.name, name))
            write_archive(path, Archive(related, CostSettings()), durable=False)
        Candles.of(bars[-_CHARTED_BARS:]).write(candles_path(self._state_dir, strategy.name))
