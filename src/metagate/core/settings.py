"""Every setting, with its default and meaning. `docs/settings.md` is generated from here."""

import re
import zlib
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NaiveDatetime,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from metagate.core.errors import InputError, suggestion
from metagate.core.rule import Limits
from metagate.core.timeframes import DAY, HOUR, MINUTE, Timeframe

CONFIG_FORMAT = 1
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
OVERRIDABLE = ("training", "rule", "costs", "risk")


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path.expanduser())


def _spelled(value: Any) -> Any:
    """A date as TOML or the terminal writes it."""
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime.combine(value, time())
    if isinstance(value, int):
        raise ValueError("write a whole date, such as 2020-01-01")
    return re.sub(r"^(\d{4})[./](\d\d)[./]", r"\1-\2-", value) if isinstance(value, str) else value


def _zone(name: str) -> str:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write one like Europe/London") from None
    return name


def _shifted_zone(name: str) -> str:
    from metagate.core.zones import split_zone

    split_zone(name)
    return name


def _recased(convert: Any) -> BeforeValidator:
    return BeforeValidator(lambda text: convert(text.strip()) if isinstance(text, str) else text)


ConfigPath = Annotated[Path, AfterValidator(_from_config_folder)]
Moment = Annotated[NaiveDatetime, BeforeValidator(_spelled)]
TimeOfDay = Annotated[time, _recased(lambda text: text.zfill(5))]
Zone = Annotated[str, AfterValidator(_zone)]
ShiftedZone = Annotated[str, AfterValidator(_shifted_zone)]
Periods = Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], Field(min_length=1)]


def _setting(default: Any, meaning: str, **bounds: Any) -> Any:
    return Field(default, description=meaning, **bounds)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key in ("password", "token"):
                raise ValueError(f"put the {key} in secrets.env, as METAGATE_{key.upper()}=...")
            if key not in known and key in Settings.model_fields:
                raise ValueError(f"move {key} to the top of the file, above any [section]")
            if key not in known:
                raise ValueError(f"{key!r} is not a setting. {suggestion(key, known)}")
        return given


class ArticleSettings(Section):
    candidates: int = _setting(25, "Pairs of final models.", ge=1, le=500)
    fold_candidates: int = _setting(2, "The most in each of the verdict's folds.", ge=1, le=500)
    trade: Literal["mean", "best"] = _setting("mean", "`mean` of the candidates, or the `best`.")
    min_horizon: int = _setting(1, "A label looks ahead at least this many bars,", ge=1)
    max_horizon: int = _setting(25, "and at most this many.", ge=1, le=10_000)
    learners: int | None = _setting(
        None, "Meta-learners for each candidate. Unset: 15, or 5 in `article-fast`.", ge=1, le=1000
    )
    iterations: int | None = _setting(None, "Of a meta-learner. Unset: 25, or 10.", ge=1, le=5000)
    depth: int | None = _setting(None, "Of a meta-learner. Unset: 2, or 1.", ge=1, le=8)
    learner_share: float = _setting(0.5, "Of the rows, to fit a meta-learner.", ge=0.05, le=0.95)
    bad_fraction: float | None = _setting(
        None, "Drop rows missed more than this times the mean. Unset: 0.3, or 0.4.", ge=0
    )
    main_iterations: int = _setting(200, "The most trees in a main model.", ge=1, le=5000)
    main_early_stop: int = _setting(25, "Its trees without better accuracy.", ge=1)
    meta_iterations: int = _setting(100, "The most trees in a meta model.", ge=1, le=5000)
    meta_early_stop: int = _setting(15, "Its trees without better F1.", ge=1)
    final_depth: int = _setting(6, "Of both final models.", ge=1, le=8)
    final_share: float = _setting(0.8, "Of the rows, to fit a final model.", ge=0.05, le=0.95)
    borders: int = _setting(32, "Places at which a tree may split a feature.", ge=1, le=254)
    gate: float = _setting(0.5, "The meta probability that opens the gate.", ge=0, lt=1)

    @model_validator(mode="after")
    def _horizons_in_order(self) -> Self:
        if self.min_horizon > self.max_horizon:
            raise ValueError("min_horizon is above max_horizon")
        return self


class TrainingSettings(Section):
    recipe: Annotated[str, _recased(str.lower)] = _setting(
        "default", "`default`, `article` or `article-fast`."
    )
    seed: int = _setting(0, "The same seed and bars give the same models.", ge=0)
    start: Moment | None = _setting(None, "Train on bars from this server time on.", alias="from")
    until: Moment | None = _setting(None, "Train on bars before this server time.")
    history_bars: int = _setting(
        50_000, "How many of the archive's newest bars a retraining uses.", ge=1
    )
    min_bars: int = _setting(1_000, "With fewer bars there is no training.", ge=500)
    timeout_minutes: float = _setting(60.0, "A longer retraining is ended and fails.", gt=0)
    keep_bundles: int = _setting(12, "The daemon deletes older bundles.", ge=2)
    features: dict[str, Periods] | None = _setting(
        None, "Periods by feature family, in place of the recipe's own."
    )
    extension: ConfigPath | None = _setting(None, "A Python file of your own features and label.")
    article: ArticleSettings = Field(default_factory=ArticleSettings)


class RuleSettings(Section):
    stop_multiple: float = _setting(
        12.0, "The stop's distance, in mean true ranges of 100 bars. 0 is no stop.", ge=0
    )
    take_profit_multiple: float = _setting(0.0, "The same for a take-profit. 0 is none.", ge=0)
    pause_from: TimeOfDay = _setting(time(23, 55), "The rule sends no order from this server time")
    pause_until: TimeOfDay = _setting(time(1), "until this one. Equal times are no pause.")


class CostSettings(Section):
    spread_points: float | None = _setting(
        None,
        "The least spread that a test pays. Unset: the median non-zero spread of the training "
        "bars, or one basis point of price.",
        ge=0,
    )
    commission_points: float | None = _setting(
        None, "For a round trip. Unset: that of past deals in the daemon, else none.", ge=0
    )
    slippage_points: float | None = _setting(None, "On each market order. Unset: none.", ge=0)
    swap_long_points: float | None = _setting(
        None, "A night, negative for a cost. Unset: the terminal's in a retraining, else none."
    )
    swap_short_points: float | None = _setting(None, "The same for a short position.")
    triple_swap_day: int | None = _setting(
        None, "0 is Sunday. Unset: the terminal's in a retraining, else 3.", ge=0, le=7
    )


class RiskSettings(Section):
    max_volume: float = _setting(1.0, "The most lots in one position.", gt=0)
    max_orders_per_hour: int = _setting(
        60, "No entry after this many orders in an hour on one market.", ge=1
    )
    max_spread_points: float | None = _setting(
        None,
        "No entry on a wider spread. Unset: three times the bundle's spread or half a mean true "
        "range, whichever is more.",
        ge=0,
    )
    max_quote_age_seconds: float = _setting(60.0, "No entry on an older quote.", gt=0)
    max_signal_age_seconds: float | None = _setting(
        None, "No entry later than this after the bar's first tick. Unset: a quarter bar.", gt=0
    )
    max_bundle_age_days: float = _setting(
        45.0, "No entry when the last training bar is older. A warning comes at two thirds.", gt=0
    )
    flat_weekend_from: Annotated[str, _recased(str.lower)] | None = _setting(
        None,
        "Be flat from this server time, such as `fri 22:00`, until Monday.",
        pattern=rf"^({'|'.join(WEEKDAYS[3:])})[a-z]* +([01]?\d|2[0-3]):[0-5]\d$",
    )

    def limits(self, typical_spread: float, point: float) -> Limits:
        weekend_from = 0
        if self.flat_weekend_from:
            day, hours, minutes = self.flat_weekend_from.replace(":", " ").split()
            weekend_from = WEEKDAYS.index(day[:3]) * DAY + int(hours) * HOUR + int(minutes) * MINUTE
        if self.max_spread_points is None:
            return Limits(3 * typical_spread, 0.5, weekend_from)
        return Limits(self.max_spread_points * point, 0.0, weekend_from)


class Market(Section):
    symbol: Annotated[str, _recased(str)] = _setting(..., "As the broker spells it, case and all.")
    timeframe: Annotated[Timeframe, _recased(str.upper)] = _setting(..., "`M1` to `MN1`.")
    volume: float | None = _setting(None, "Lots for each entry. Unset: the smallest.", gt=0)
    risk_percent: float | None = _setting(
        None, "In place of `volume`: the share of equity lost if the stop is hit.", gt=0, le=20
    )
    name: str = _setting(
        "", "Names its folders. Unset: like `EURUSD_H1`.", pattern=r"^\w[\w.#!+-]{0,63}$"
    )
    magic: int = _setting(0, "Marks its orders. Unset: derived from the name.", ge=1, lt=2**63)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    rule: RuleSettings = Field(default_factory=RuleSettings)
    costs: CostSettings = Field(default_factory=CostSettings)
    risk: RiskSettings = Field(default_factory=RiskSettings)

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
        name = self.name or market_name(self.symbol, self.timeframe)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "magic", self.magic or zlib.crc32(name.encode()) % 2**31 or 1)
        return self

    def trained_with(self) -> dict[str, Any]:
        """The settings that a bundle fixes, by dotted key."""
        upkeep = {"min_bars", "timeout_minutes", "keep_bundles", "until", "extension"}
        return {
            f"{section}.{key}": value
            for section in ("training", "rule", "costs")
            for key, value in getattr(self, section).model_dump(mode="json", by_alias=True).items()
            if key not in upkeep
        }

    def moved_on_from(self, trained_with: dict[str, Any]) -> list[str]:
        """The keys whose new values wait for the next training."""
        now = self.trained_with()
        return [key for key, value in trained_with.items() if now.get(key, value) != value]


def market_name(symbol: str, timeframe: Timeframe) -> str:
    return re.sub(r"^\W|[^\w.#!+-]", "_", f"{symbol or 'UNNAMED'}_{timeframe}")


class BarSettings(Section):
    date_order: Annotated[Literal["dmy", "mdy", "ymd"], _recased(str.lower)] | None = _setting(
        None, "`dmy`, `mdy` or `ymd`, for a file whose dates could be read either way."
    )
    decimal: Annotated[Literal["point", "comma"], _recased(str.lower)] | None = _setting(
        None, "`point` or `comma`, for a file whose numbers could be read either way."
    )
    zone: ShiftedZone | None = _setting(
        None, "The zone of a file's times, to convert from: `UTC`, `UTC-5`, `Europe/London`."
    )
    server_zone: ShiftedZone | None = _setting(
        None, "The broker's clock, to convert to. Unset: `America/New_York+7`, as most keep."
    )
    timeframe: Annotated[Timeframe, _recased(str.upper)] | None = _setting(
        None, "Unset: the usual step between the file's bars."
    )
    digits: int | None = _setting(None, "Of a point. Unset: the file's decimals.", ge=0, le=15)


class AccountSettings(Section):
    max_daily_loss_percent: float = _setting(
        5.0, "Our own loss in a server day that flattens and halts until the next.", gt=0, le=100
    )
    max_drawdown_percent: float = _setting(
        20.0, "Our own fall from a peak that flattens and halts until `resume`.", gt=0, le=100
    )
    max_open_positions: int = _setting(10, "Over all markets.", ge=1)


class TerminalSettings(Section):
    path: ConfigPath | None = _setting(None, "Of `terminal64.exe`. Unset: the package finds it.")
    login: int | None = _setting(None, "Unset: the account that the terminal has open.", ge=1)
    server: str | None = _setting(None, "The broker's server for `login`.")
    portable: bool = _setting(False, "Start the terminal in portable mode.")
    timeout_seconds: float = _setting(60.0, "For one connection attempt.", gt=0)
    poll_seconds: float = _setting(0.05, "Between looks for a new bar.", gt=0, le=10)
    settle_seconds: float = _setting(
        60.0, "How long an order with an unknown outcome is looked for before trading on.", gt=0
    )
    deviation_points: int = _setting(20, "Slippage allowed under instant execution.", ge=0)


class ScheduleSettings(Section):
    cron: str = _setting("0 6 * * sat", "When to retrain; name the weekdays. Empty is never.")
    timezone: Zone = _setting("UTC", "The zone of `cron`.")


class MonitorSettings(Section):
    enabled: bool = _setting(True, "Serve the status page, `/healthz` and `/metrics`.")
    host: str = _setting("127.0.0.1", "Any but a loopback address needs `METAGATE_TOKEN`.")
    port: int = _setting(8765, "Of the status page.", ge=1, le=65_535)
    hostnames: list[str] = _setting([], "Further names that a browser may use for this host.")
    heartbeat_url: SecretStr | None = _setting(
        None, "Fetched while the daemon is well. Also `METAGATE_HEARTBEAT_URL`."
    )
    heartbeat_seconds: float = _setting(60.0, "Between heartbeats.", gt=0)


class AlertSettings(Section):
    urls: list[SecretStr] = _setting([], "Apprise URLs. Also `METAGATE_ALERT_URLS`.")
    fold_minutes: float = _setting(30.0, "Repeats of an alert within this time become one.", ge=0)
    daily_summary: bool = _setting(True, "Send a summary every day,")
    summary_time: TimeOfDay = _setting(time(22), "at this time in `schedule.timezone`.")


class Secrets(BaseModel, frozen=True, defer_build=True):
    """From `METAGATE_<NAME>` in the environment, or in `secrets.env` beside the config."""

    password: SecretStr | None = None
    token: SecretStr | None = None
    alert_urls: SecretStr | None = None
    heartbeat_url: SecretStr | None = None


class Settings(Section):
    format: Literal[1] = _setting(CONFIG_FORMAT, "The version of this file's layout.")
    state_dir: ConfigPath = _setting(
        Path("state"), "Holds the journal, bars, bundles and logs.", validate_default=True
    )
    allow_real_money: bool = _setting(False, "Run on an account that is not a demo.")
    treat_as_real: bool = _setting(False, "For a funded account that reports itself as a demo.")
    markets: list[Market] = []
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    rule: RuleSettings = Field(default_factory=RuleSettings)
    costs: CostSettings = Field(default_factory=CostSettings)
    risk: RiskSettings = Field(default_factory=RiskSettings)
    bars: BarSettings = Field(default_factory=BarSettings)
    account: AccountSettings = Field(default_factory=AccountSettings)
    terminal: TerminalSettings = Field(default_factory=TerminalSettings)
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)
    monitor: MonitorSettings = Field(default_factory=MonitorSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)

    @model_validator(mode="before")
    @classmethod
    def _hand_down(cls, given: Any) -> Any:
        """A market inherits each shared setting that it does not override."""

        def inherit(market: Any) -> Any:
            for section in OVERRIDABLE if isinstance(market, dict) else ():
                shared, own = given.get(section, {}), market.get(section, {})
                if isinstance(shared, dict) and isinstance(own, dict):
                    market = market | {section: shared | own}
                    if all(isinstance(table.get("article"), dict) for table in (shared, own)):
                        market[section]["article"] = shared["article"] | own["article"]
            return market

        if isinstance(given, dict) and isinstance(given.get("markets"), list):
            return given | {"markets": [inherit(market) for market in given["markets"]]}
        return given

    @model_validator(mode="after")
    def _markets_differ(self) -> Self:
        if any(not market.symbol for market in self.markets):
            raise ValueError("a market has an empty symbol")
        for key in ("name", "magic"):
            # Windows folders ignore case.
            values = [str(getattr(market, key)).lower() for market in self.markets]
            for market, value in zip(self.markets, values, strict=True):
                if values.count(value) > 1:
                    raise ValueError(f"two markets have the {key} {getattr(market, key)}")
        return self

    @property
    def models_dir(self) -> Path:
        return self.state_dir / "models"

    def market(self, name: str) -> Market:
        for market in self.markets:
            if market.name.lower() == name.lower():
                return market
        names = [market.name for market in self.markets]
        remedy = suggestion(name, names) if names else "Add it under [[markets]]."
        raise InputError(f"The config has no market {name!r}. {remedy}")

    def market_for(self, symbol: str, timeframe: Timeframe) -> Market:
        """The configured market for these bars, or else one with the shared settings."""
        for market in self.markets:
            if (market.symbol.lower(), market.timeframe) == (symbol.lower(), timeframe):
                return market
        shared = {section: getattr(self, section) for section in OVERRIDABLE}
        return Market(symbol=symbol, timeframe=timeframe, **shared)
