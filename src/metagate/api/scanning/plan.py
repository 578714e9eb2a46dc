"""Plans a scan's tries: each market under each combination of the varied settings."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from pydantic import ValidationError

from metagate.api.scanning.files import MarketSource
from metagate.core.config import Config, explain, load_config
from metagate.core.errors import InputError, suggestion
from metagate.core.overrides import combined
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import Timeframe
from metagate.trainer.learning.fitting import require_bars
from metagate.trainer.ranking import SkippedInput
from metagate.trainer.recipes import recipe_for

MOST_TRIES = 5_000
_VARIABLE = ("training.", "rule.", "costs.", "risk.")
_FIXED = ("training.tries", "training.until")


class Variation(NamedTuple):
    varied: dict[str, Any]  # by dotted key
    config: Config  # with those among its overrides


class PlannedTry(NamedTuple):
    source: MarketSource
    variation: Variation
    market: Market

    @property
    def label(self) -> str:
        return " ".join([self.market.name, *(f"{k}={v}" for k, v in self.variation.varied.items())])

    def among(self, tries: int) -> "PlannedTry":
        training = self.market.training.model_copy(update={"tries": tries})
        return self._replace(market=self.market.model_copy(update={"training": training}))


def as_timeframes(names: str | Iterable[str]) -> list[Timeframe]:
    given = [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]
    for name in given:
        if name.upper() not in Timeframe.__members__:
            raise InputError(f"There is no timeframe {name!r}. {suggestion(name, Timeframe)}")
    return list(dict.fromkeys(Timeframe(name.upper()) for name in given))


def variations(config: Config, vary: Mapping[str, Sequence[Any]]) -> list[Variation]:
    """Each combination that gives other settings. A wrong one is refused before any work."""
    for key, values in vary.items():
        if not key.startswith(_VARIABLE) or key in _FIXED:
            raise InputError(
                f"A scan cannot vary {key}. Vary a setting that shapes a market's models or "
                "trades, such as rule.stop_multiple or training.recipe."
            )
        if isinstance(values, str) or not isinstance(values, Iterable) or not len(values):
            raise InputError(f"Give a list of values for {key}, as in --vary {key}=A,B.")
    refuse_too_many(math.prod(map(len, vary.values())))
    found: dict[str, Variation] = {}
    for values in product(*vary.values()):
        varied = combined(dict(zip(vary, values, strict=True)))
        loaded = load_config(config.path, combined(config.overrides, varied))
        recipe_for(loaded.settings.training)
        found.setdefault(loaded.settings.model_dump_json(), Variation(varied, loaded))
    return list(found.values())


def planned_tries(
    sources: Sequence[MarketSource], choices: Sequence[Variation]
) -> Iterator[PlannedTry | SkippedInput]:
    refuse_too_many(len(sources) * len(choices))
    for source, variation in product(sources, choices):
        try:
            market = market_for(variation.config.settings, source.symbol, source.timeframe)
            require_bars(source.bars, market)
        except InputError as error:
            yield SkippedInput(f"{source.symbol} {source.timeframe}", str(error))
        else:
            yield PlannedTry(source, variation, market)


def market_for(settings: Settings, symbol: str, timeframe: Timeframe) -> Market:
    """The shared settings may not suit every timeframe."""
    try:
        return settings.market_for(symbol, timeframe)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def refuse_too_many(tries: int) -> None:
    if tries > MOST_TRIES:
        raise InputError(
            f"That makes {tries:,} tries, and a scan takes at most {MOST_TRIES:,}. Choose fewer "
            "symbols, timeframes or values."
        )
