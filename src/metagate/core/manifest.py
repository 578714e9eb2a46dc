"""`manifest.json`: all that the daemon needs to know about a bundle, and how it was made."""

from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from metagate.core.costs import Costs
from metagate.core.related_market import RelatedMarket
from metagate.core.rule import Rule
from metagate.core.timeframes import Timeframe

BUNDLE_FORMAT = 2
Outcome = Literal["proven", "unproven", "losing"]
_BY_NAME = PlainSerializer(lambda fields: fields._asdict())


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class RelatedSpec(_Record):
    symbol: str  # empty for the market's own
    timeframe: Timeframe
    digits: int

    @property
    def market(self) -> RelatedMarket:
        return RelatedMarket(self.symbol, self.timeframe)


class FeatureSpec(_Record):
    families: dict[str, tuple[int, ...]]  # periods by family, in the order of the columns
    digits: int  # prices are rounded to these first
    related: dict[str, RelatedSpec] = {}  # by name; their columns come after the families'
    custom: dict[str, int] = {}  # the lookback of each of the user's own; their columns come last
    extension: str | None = None  # SHA-256 of the user's file, which only the config may name


class MarketClock(NamedTuple):
    """Turns bar times into the market's own. Of a zone, only its daylight saving counts."""

    shift: int = 0  # seconds to add
    market_zone: str = "UTC"
    bars_zone: str = "UTC"
    changes: tuple[tuple[int, int], ...] = ()  # a bar time, and the shift from its week on


class MarketHours(_Record):
    """Found from the training bars. A bundle of format 1 has none, and only its rule's pause."""

    clock: Annotated[MarketClock, _BY_NAME] = MarketClock()
    thin: tuple[tuple[int, int], ...] = ()  # from and until, in minutes after the clock's Monday
    orders_wait: bool = False  # every bar opens in a thin time


class Expectation(_Record):
    """One trade's net result out of sample, in price units. Live results are held against it."""

    trades: int
    mean: float
    deviation: float
    mean_atrs: float = 0.0  # the same in ATRs at the entry; a bundle of format 1 has none
    deviation_atrs: float = 0.0


class TimingEffect(_Record):
    """What a bar in a position earns beyond passive exposure, before costs, in ATRs."""

    value: float
    low: float  # the 95% interval
    high: float
    t: float
    t_needed: float  # for `proven`
    tried: int  # the markets and settings that share one chance of a false `proven`


class Verdict(_Record):
    outcome: Outcome
    reasons: list[str]
    expected: Expectation | None = None
    basis: str = ""  # what was judged, and on which bars
    unseen: dict[str, Any] = {}  # `Result.summary()` on those bars
    effect: TimingEffect | None = None
    net_interval: tuple[float, float] | None = None  # 90%, of the result after costs; price units

    def summary(self) -> dict[str, Any]:
        """As `--json` gives it. `units` names the unit of each amount."""
        return {
            "verdict": self.outcome,
            "reasons": self.reasons,
            "effect": self.effect and self.effect.model_dump(),
            "net_interval": self.net_interval,
            "units": {"effect": "ATRs per bar", "net_interval": "price units"},
        }


class Manifest(_Record):
    format: int = BUNDLE_FORMAT
    id: str
    created: datetime  # UTC
    symbol: str
    timeframe: Timeframe
    clock: str
    first_bar: datetime  # the training window, on `clock`; both ends were trained on
    last_bar: datetime
    bars: int
    recipe: str
    seed: int
    settings: dict[str, Any]  # `Market.trained_with()`, to tell when the config has changed since
    features: FeatureSpec
    hours: MarketHours = Field(default_factory=MarketHours)
    rule: Annotated[Rule, _BY_NAME]
    costs: Annotated[Costs, _BY_NAME]
    verdict: Verdict
    practice_gate: float | None = None  # for practice trades, if the gate opens rarely or never
    familiar: dict[str, tuple[float, float]] = {}  # each feature's range, if the rule asks
    libraries: dict[str, str]
    checksums: dict[str, str] = {}  # SHA-256 by file name
