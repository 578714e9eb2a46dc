"""The terminal's bars of a market's related symbols and timeframes."""

import math
from collections.abc import Mapping
from dataclasses import replace

from metagate.core.bar_checks import sound_bars
from metagate.core.bars import Bars
from metagate.core.clock import Clock
from metagate.core.instrument import Instrument
from metagate.core.manifest import FeatureSpec
from metagate.core.related import RELATED_LOOKBACK
from metagate.core.related_market import RelatedMarket
from metagate.core.settings import Market
from metagate.core.splits import adjust_for_splits
from metagate.core.timeframes import DAY
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.runtime.logs import Alarm

WAIT_SECONDS = 5  # for a related bar that is due
_LONGEST_BREAK = 4 * DAY  # in which a related market may have traded on


class RelatedFeed:
    def __init__(self, broker: Broker, market: Market, clock: Clock, *, keep_splits: bool) -> None:
        self._broker, self._symbol, self._clock = broker, market.symbol, clock
        self._keep_splits = keep_splits
        self._instruments: dict[str, Instrument] = {}
        self._deadline = 0, math.inf  # the bar that is waiting, and when the wait ends
        self.is_waiting = False
        self.alarm = Alarm("related_missing", market.name)

    def reset(self) -> None:
        """A new connection needs its own subscriptions."""
        self._instruments.clear()

    def attach(self, bars: Bars, spec: FeatureSpec, server_time: int) -> Bars | None:
        """`bars` with their related ones, or None while one that is due is worth waiting for.

        A related bar is whole once a later one exists. A quiet or closed market may begin none, so
        after the wait the last one counts too, unless the terminal's bars lag behind its quotes.
        """
        closed_at, now = int(bars.end_time[-1]), self._clock.monotonic()
        if self._deadline[0] != closed_at:
            self._deadline = closed_at, now + WAIT_SECONDS
        # The user's own features may look at the related bars beside any bar of their lookback.
        since = int(bars.time[-max(spec.custom.values(), default=1)])
        found, faults, self.is_waiting = {}, {}, False
        for name, related in spec.related.items():
            try:
                read = self._newest(related.market, since, server_time)
            except UnavailableError as error:
                read, faults[name] = bars[:0], str(error)
            if not len(read) or read.end_time[-1] <= closed_at:
                if now < self._deadline[1]:
                    self.is_waiting = True
                    return None
                if len(read) and self._is_behind(read):
                    read, faults[name] = read[:0], "Its bars lag behind its quotes."
            found[name] = read if self._keep_splits else adjust_for_splits(read)[0]
        self.alarm.report(
            " ".join(f"No signal without {n}. {fault}" for n, fault in faults.items())
        )
        return replace(bars, related=found)

    def beside(self, bars: Bars, wanted: Mapping[str, RelatedMarket]) -> dict[str, Bars]:
        """For the archive: all that the features of these closed bars need."""
        found = {}
        for name, related in wanted.items() if len(bars) else ():
            closed_at = int(bars.end_time[-1])
            read = self._newest(related, int(bars.time[0]), closed_at + _LONGEST_BREAK)
            found[name] = read[read.end_time <= closed_at]
        return found

    def _newest(self, related: RelatedMarket, since: int, server_time: int) -> Bars:
        """The newest sound bars. The last may still be forming."""
        symbol = related.symbol or self._symbol
        if symbol not in self._instruments:
            self._instruments[symbol] = self._broker.subscribe(symbol).instrument
        count = RELATED_LOOKBACK + 2 + max(server_time - since, 0) // related.timeframe.seconds
        count = self._broker.status().bars_allowed(count)
        read = self._broker.bars_with_forming(self._instruments[symbol], related.timeframe, count)
        return sound_bars(read, server_time + DAY)[0] if len(read) else read

    def _is_behind(self, read: Bars) -> bool:
        try:
            return bool(self._broker.quote(read.symbol).time >= read.end_time[-1])
        except UnavailableError:  # someone has taken it out of Market Watch
            self.reset()
            return True
