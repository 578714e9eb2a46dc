"""How `training.related` names another symbol or timeframe."""

import re
from typing import NamedTuple

from metagate.core.timeframes import Timeframe

_NAME = re.compile(rf"(?:(.+?)[ _:]+)?((?i:{'|'.join(Timeframe)}))")


class RelatedMarket(NamedTuple):
    symbol: str  # empty for the market's own
    timeframe: Timeframe

    @classmethod
    def named(cls, name: str, own: Timeframe) -> "RelatedMarket":
        """From `GBPUSD`, `D1` or `GBPUSD_D1`."""
        if found := _NAME.fullmatch(name):
            return cls(found[1] or "", Timeframe(found[2].upper()))
        return cls(name, own)
