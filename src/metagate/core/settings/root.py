"""The config as a whole."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from metagate.core.account_limits import AccountLimits
from metagate.core.errors import InputError, suggestion
from metagate.core.settings.account import FIRMS_WEEKEND_FROM, AccountSettings, FundedSettings
from metagate.core.settings.bars import BarSettings
from metagate.core.settings.costs import CostSettings
from metagate.core.settings.instrument import InstrumentSettings
from metagate.core.settings.market import OVERRIDABLE, Market, is_reserved
from metagate.core.settings.monitor import AlertSettings, MonitorSettings
from metagate.core.settings.risk import RiskSettings
from metagate.core.settings.rule import RuleSettings
from metagate.core.settings.schedule import ScheduleSettings
from metagate.core.settings.section import ConfigPath, Section, setting
from metagate.core.settings.terminal import TerminalSettings
from metagate.core.settings.training import TrainingSettings
from metagate.core.timeframes import Timeframe

CONFIG_FORMAT = 1
_COMMISSIONS = {"commission_per_lot", "commission_points"}


class Settings(Section):
    format: Literal[1] = setting(CONFIG_FORMAT, "The version of this file's layout.")
    state_dir: ConfigPath = setting(
        Path("state"), "The folder for the journal, bars, bundles and logs.", validate_default=True
    )
    allow_real_money: bool = setting(
        False, "Allow the daemon to run on an account that is not a demo."
    )
    treat_as_real: bool = setting(
        False,
        "Treat the account as real money, even if it reports itself as a demo. Funded accounts "
        "often do.",
    )
    practice_trades: bool = setting(
        True, "On a demo account, a market that rarely enters takes a small trade every few days."
    )
    markets: list[Market] = Field(default_factory=list)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    rule: RuleSettings = Field(default_factory=RuleSettings)
    costs: CostSettings = Field(default_factory=CostSettings)
    risk: RiskSettings = Field(default_factory=RiskSettings)
    instrument: InstrumentSettings = Field(default_factory=InstrumentSettings)
    bars: BarSettings = Field(default_factory=BarSettings)
    account: AccountSettings = Field(default_factory=AccountSettings)
    funded: FundedSettings = Field(default_factory=FundedSettings)
    terminal: TerminalSettings = Field(default_factory=TerminalSettings)
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)
    monitor: MonitorSettings = Field(default_factory=MonitorSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)

    @model_validator(mode="before")
    @classmethod
    def _inherit_shared_settings(cls, given: Any) -> Any:
        """A market inherits each shared setting that it does not override."""

        def inherit(market: Any) -> Any:
            for section in OVERRIDABLE if isinstance(market, dict) else ():
                shared, own = given.get(section, {}), market.get(section, {})
                if isinstance(shared, dict) and isinstance(own, dict):
                    if own.keys() & _COMMISSIONS:  # one form of it replaces the other
                        shared = {key: shared[key] for key in shared.keys() - _COMMISSIONS}
                    market = market | {section: shared | own}
                    if all(isinstance(table.get("article"), dict) for table in (shared, own)):
                        market[section]["article"] = shared["article"] | own["article"]
            return market

        if isinstance(given, dict):
            funded, risk = given.get("funded"), given.get("risk", {})
            if isinstance(funded, dict) and funded.get("no_weekends") and isinstance(risk, dict):
                given = given | {"risk": {"flat_weekend_from": FIRMS_WEEKEND_FROM} | risk}
        if isinstance(given, dict) and isinstance(given.get("markets"), list):
            return given | {"markets": [inherit(market) for market in given["markets"]]}
        return given

    @model_validator(mode="after")
    def _names_suit_windows(self) -> Self:
        """A market keeps a reserved name only where a state folder already has files under it."""
        for market in self.markets:
            plain = market.name.removeprefix("_")
            if not is_reserved(plain):
                continue
            if (self.models_dir / plain).is_dir() or (
                self.state_dir / f"bars/{plain}.npz"
            ).is_file():
                object.__setattr__(market, "name", plain)
            elif market.name == plain:
                raise ValueError(f"Windows allows no folder named {plain}; choose another name")
        return self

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

    @model_validator(mode="after")
    def _funded_markets_have_stops(self) -> Self:
        rules = [market.rule for market in self.markets] or [self.rule]
        if self.funded.has_loss_limit and not all(rule.stop_multiple for rule in rules):
            raise ValueError("a firm's loss limit needs stops, but rule.stop_multiple is 0")
        return self

    @property
    def account_limits(self) -> AccountLimits:
        funded = self.funded
        return AccountLimits(
            daily_loss=float(self.account.max_daily_loss_percent),
            drawdown=float(self.account.max_drawdown_percent),
            firm_daily_loss=funded.max_daily_loss_percent or 0.0,
            firm_max_loss=funded.max_loss_percent or 0.0,
            trailing=funded.floor == "trailing",
            profit_target=funded.profit_target_percent or 0.0,
            safety=funded.safety_percent,
        )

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

    def tries_for(self, market: Market) -> int:
        """How many markets share one chance of a false `proven` with this one, itself included.

        That is the number in the config, or in the scan that picked it, whichever is larger.
        """
        is_configured = market.name in (each.name for each in self.markets)
        return max(len(self.markets) if is_configured else 1, market.training.tries)

    def market_for(self, symbol: str, timeframe: Timeframe) -> Market:
        """The configured market for these bars, or else one with the shared settings."""
        for market in self.markets:
            if (market.symbol.lower(), market.timeframe) == (symbol.lower(), timeframe):
                return market
        shared = {section: getattr(self, section) for section in OVERRIDABLE}
        return Market(symbol=symbol, timeframe=timeframe, **shared)
