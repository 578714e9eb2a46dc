"""The tries that the user picks, and the `[[markets]]` blocks that trade them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import tomlkit

from metagate.api.scanning.plan import PlannedTry
from metagate.core.errors import InputError, suggestion
from metagate.core.overrides import as_toml, dotted
from metagate.core.settings import OVERRIDABLE, Market, Settings
from metagate.trainer.ranking import MarketScore

#: A rank in the table, or a market's name, which means its best try.
Pick = int | str


def as_picks(given: Pick | Iterable[Pick]) -> list[Pick]:
    words = [given] if isinstance(given, int | str) else given
    picks = (part.strip() for word in words for part in str(word).split(","))
    return [int(pick) if pick.isdecimal() else pick for pick in picks]


def position(pick: Pick, names: Sequence[str]) -> int:
    """Where the pick stands among the markets of a scan's tries."""
    if isinstance(pick, int):
        if not 1 <= pick <= len(names):
            raise InputError(f"There is no rank {pick}. Pick from 1 to {len(names)}.")
        return pick - 1
    lowered = [name.lower() for name in names]
    if pick.lower() not in lowered:
        raise InputError(f"The scan has no market {pick!r}. {suggestion(pick, names)}")
    return lowered.index(pick.lower())


def config_block(planned: PlannedTry) -> str:
    """All that the market needs beside the shared settings of the config file."""
    market, config = planned.market, planned.variation.config
    own = {"symbol", "timeframe", "volume", "risk_percent", "name", "magic"}
    lines = market.model_dump(mode="json", include=own & market.model_fields_set)
    shared = _sections(config.settings)
    lines |= {key: value for key, value in _sections(market).items() if value != shared.get(key)}
    lines |= {k: v for k, v in config.overrides.items() if k.split(".")[0] in OVERRIDABLE}
    lines["training.tries"] = market.training.tries
    # A daemon with this setting would never learn from newer bars.
    lines.pop("training.until", None)
    return "[[markets]]\n" + "".join(f"{key} = {as_toml(value)}\n" for key, value in lines.items())


def joined_blocks(scores: Iterable[MarketScore]) -> str:
    """A second try of one market gets a name of its own, and with it a magic number."""
    seen, blocks = Counter[str](), []
    for score in scores:
        seen[score.market] += 1
        document = tomlkit.parse(score.config)
        if seen[score.market] > 1:
            table: Any = document["markets"]
            table[0].pop("magic", None)
            table[0]["name"] = f"{score.market}_{seen[score.market]}"
        blocks.append(document.as_string())
    return "\n".join(blocks)


def _sections(holder: Market | Settings) -> dict[str, Any]:
    return dotted(holder.model_dump(mode="json", by_alias=True, include=set(OVERRIDABLE)))
