"""`[[markets]]`: a symbol and a timeframe, with the settings that it may override."""

import re
import zlib
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    model_validator,
)

from metagate.core.errors import InputError
from metagate.core.instrument import Instrument
from metagate.core.related_market import RelatedMarket
from metagate.core.settings.costs import CostSettings
from metagate.core.settings.instrument import InstrumentSettings
from metagate.core.settings.risk import RiskSettings
from metagate.core.settings.rule import RuleSettings
from metagate.core.settings.section import (
    Section,
    recased,
    setting,
)
from metagate.core.settings.training import TrainingSettings
from metagate.core.sizing import Sizing
from metagate.core.timeframes import DAY, Timeframe

_TRAINED_WITH = ("training", "rule", "costs", "risk")
OVERRIDABLE = (*_TRAINED_WITH, "instrument")
_NOT_IN_A_VERDICT = {
    *("min_bars", "timeout_minutes", "keep_bundles"),  # upkeep
    *("until", "extension"),  # the manifest has the last bar, and the extension's checksum
    # Only the daemon has these limits.
    *("max_volume", "max_orders_per_hour", "max_bundle_age_days"),
    *("max_quote_age_seconds", "max_signal_age_seconds"),
}
_MOST_BARS_IN_ONE = 10_000  # the daemon must fetch that many to tell a stale related bar


class Market(Section):
    symbol: Annotated[str, recased(str)] = setting(
        ..., "The symbol, exactly as the broker spells it."
    )
    timeframe: Annotated[Timeframe, recased(str.upper)] = setting(
        ..., "The timeframe, from `M1` to `MN1`."
    )
    volume: float | None = setting(
        None, "The lots of each entry. Unset: the broker's smallest volume.", gt=0
    )
    risk_percent: float | None = setting(
        None,
        "Use this in place of `volume` to size each entry so that its stop loses this share of "
        "equity.",
        gt=0,
        le=20,
    )
    name: str = setting(
        "",
        "The market's name in commands and folders. Unset: a name like `EURUSD_H1`.",
        pattern=r"^\w[\w.#!+-]{0,63}$",
    )
    magic: int = setting(
        0, "The magic number of its orders. Unset: it is derived from the name.", ge=1, lt=2**63
    )
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    rule: RuleSettings = Field(default_factory=RuleSettings)
    costs: CostSettings = Field(default_factory=CostSettings)
    risk: RiskSettings = Field(default_factory=RiskSettings)
    instrument: InstrumentSettings = Field(default_factory=InstrumentSettings)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.volume and self.risk_percent:
            raise ValueError("give volume or risk_percent, not both")
        if self.risk_percent and not self.rule.stop_multiple:
            raise ValueError("risk_percent needs a stop, but rule.stop_multiple is 0")
        if self.volume and self.volume > self.risk.max_volume:
            raise ValueError(f"volume is above risk.max_volume, {self.risk.max_volume}; raise that")
        if self.risk.flat_weekend_from and self.timeframe.seconds > DAY:
            raise ValueError("a bar longer than D1 cannot be flat at the weekend")
        if self.timeframe.seconds >= DAY and (
            self.rule.entry_hours or self.rule.close_at_session_end
        ):
            raise ValueError("rule.entry_hours and close_at_session_end need bars shorter than D1")
        if self.timeframe.seconds > DAY and self.rule.entry_days:
            raise ValueError("rule.entry_days needs bars no longer than D1")
        for related_name, related in self.related.items():
            if related.timeframe.longest_seconds > _MOST_BARS_IN_ONE * self.timeframe.seconds:
                raise ValueError(f"the related {related_name} is too long for {self.timeframe}")
        name = self.name or market_name(self.symbol, self.timeframe)
        if not self.name and is_reserved(name):
            object.__setattr__(self, "name", f"_{name}")
        else:
            object.__setattr__(self, "name", name)
        object.__setattr__(self, "magic", self.magic or zlib.crc32(name.encode()) % 2**31 or 1)
        return self

    def sizing(self, instrument: Instrument) -> Sizing:
        least, most = instrument.volume_min, min(self.risk.max_volume, instrument.volume_max)
        volume, risk_percent = self.volume or least, self.risk_percent or 0.0
        return Sizing(volume, risk_percent, least, most, instrument.volume_step)

    def check_volume(self, instrument: Instrument) -> None:
        if self.volume and not instrument.allows_volume(self.volume):
            raise InputError(
                f"{self.name}: the broker does not allow a volume of {self.volume:g}. Choose from "
                f"{instrument.volume_min:g} to {instrument.volume_max:g} lots, in steps of "
                f"{instrument.volume_step:g}."
            )

    @property
    def related(self) -> dict[str, RelatedMarket]:
        """By name. A list that all markets share may name this one, which is left out."""
        itself = [RelatedMarket(own, self.timeframe) for own in ("", self.symbol)]
        named = {name: RelatedMarket.named(name, self.timeframe) for name in self.training.related}
        return {name: related for name, related in named.items() if related not in itself}

    def trained_with(self) -> dict[str, Any]:
        """The settings that shape a bundle or its verdict, by dotted key.

        A new setting is among them, and so counts as a try, unless it is listed as an exception.
        """
        return {
            f"{section}.{key}": value
            for section in _TRAINED_WITH
            for key, value in getattr(self, section).model_dump(mode="json", by_alias=True).items()
            if key not in _NOT_IN_A_VERDICT
        }

    def changed_since(self, trained_with: dict[str, Any]) -> list[str]:
        """The settings that have changed since a training, and so wait for the next one."""
        now = self.trained_with()
        return [key for key, value in trained_with.items() if now.get(key, value) != value]


def is_reserved(name: str) -> bool:
    """Does Windows take this for a device, and refuse a file of the name? `CON.DE` is a share."""
    return bool(re.fullmatch(r"(?i)CON|PRN|AUX|NUL|(COM|LPT)[\d¹²³]", name.partition(".")[0]))


def market_name(symbol: str, timeframe: Timeframe) -> str:
    return re.sub(r"^\W|[^\w.#!+-]", "_", f"{symbol or 'UNNAMED'}_{timeframe}")


def check_one_market_a_symbol(markets: Sequence[Market]) -> None:
    """A netting or FIFO account cannot keep two markets in one symbol apart."""
    symbols = [market.symbol for market in markets]
    for symbol in symbols:
        if symbols.count(symbol) > 1:
            raise InputError(
                f"Two markets trade {symbol}, which a netting or FIFO account "
                "cannot keep apart. Keep one, or use a hedging account."
            )
