"""`[account]` and `[funded]`: the limits of all markets together, and a prop firm's rules."""

from datetime import time
from typing import Annotated, Literal

from metagate.core.settings.section import (
    ConfigPath,
    Currency,
    Section,
    ShiftedZone,
    TimeOfDay,
    recased,
    setting,
)

FIRMS_WEEKEND_FROM = "fri 21:00"


class AccountSettings(Section):
    max_daily_loss_percent: float = setting(
        5.0,
        "If metagate's own positions lose this share of equity in a server day, it closes them "
        "and halts until the next day.",
        gt=0,
        le=100,
    )
    max_drawdown_percent: float = setting(
        20.0,
        "If their profit falls this share of equity from its peak, it closes them and halts until "
        "`resume --halt drawdown`.",
        gt=0,
        le=100,
    )
    max_open_positions: int = setting(
        10, "The most positions that may be open, over all markets.", ge=1
    )
    balance: float | None = setting(
        None,
        "The balance that a test starts with. Unset: `funded.initial_balance`, or 10,000.",
        gt=0,
        le=1e12,
    )
    currency: Currency | None = setting(
        None, "The account's currency in a test. Unset: the terminal's, or `USD`."
    )
    leverage: int | None = setting(
        None, "The leverage in a test, where 30 means 1:30. Unset: the terminal's, or 100.", ge=1
    )
    netting: bool | None = setting(
        None,
        "Test a netting account, which holds one position in a symbol. Unset: the terminal's kind.",
    )
    rate_bars: list[ConfigPath] = setting(
        [], "Files or folders of currency pairs that a test uses only as exchange rates."
    )


class FundedSettings(Section):
    initial_balance: float | None = setting(
        None,
        "The size of the account, which the percentages refer to. Unset: the balance when the "
        "daemon first applies these rules.",
        gt=0,
        le=1e12,
    )
    max_daily_loss_percent: float | None = setting(
        None, "The firm's limit on the whole account's loss in one of its days.", gt=0, le=100
    )
    max_loss_percent: float | None = setting(
        None,
        "The firm's overall loss limit. It sets the floor that equity must stay above.",
        gt=0,
        le=100,
    )
    floor: Annotated[Literal["fixed", "trailing"], recased(str.lower)] = setting(
        "fixed", "The floor is `fixed`, or `trailing` if it rises with the highest equity."
    )
    profit_target_percent: float | None = setting(
        None,
        "The gain that passes the challenge. The daemon then closes its positions and halts.",
        gt=0,
    )
    reset_time: TimeOfDay = setting(time(0), "The time at which the firm's day begins.")
    reset_zone: ShiftedZone | None = setting(
        None, "The zone of that time, such as `Europe/Prague`. Unset: server time."
    )
    no_weekends: bool = setting(
        False, f"Sets `risk.flat_weekend_from` to `{FIRMS_WEEKEND_FROM}` wherever it is unset."
    )
    safety_percent: float = setting(
        20.0,
        "The part of each allowed loss that is left unused. With 20, a limit of 5% halts at 4%.",
        ge=0,
        lt=100,
    )

    @property
    def has_loss_limit(self) -> bool:
        return bool(self.max_daily_loss_percent or self.max_loss_percent)

    @property
    def applies(self) -> bool:
        return self.has_loss_limit or bool(self.profit_target_percent)
