"""`[costs]`: what a test pays to trade."""

from typing import Self

from pydantic import model_validator

from metagate.core.settings.section import Section, setting


class CostSettings(Section):
    spread_points: float | None = setting(
        None,
        "The least spread that a test pays. Unset: the median non-zero spread of the training "
        "bars. If they record none, 1.2 basis points of the price, or more in a volatile market.",
        ge=0,
    )
    commission_per_lot: float | None = setting(
        None,
        "For a round trip of one lot, in the account's currency, as price lists give it.",
        ge=0,
    )
    commission_points: float | None = setting(
        None, "The same in points. With neither: that of past deals in the daemon, else none.", ge=0
    )
    slippage_points: float | None = setting(None, "On each market order. Unset: none.", ge=0)
    swap_long_points: float | None = setting(
        None, "A night, negative for a cost. Unset: the terminal's in a retraining, else none."
    )
    swap_short_points: float | None = setting(None, "The same for a short position.")
    triple_swap_day: int | None = setting(
        None, "0 is Sunday. Unset: the terminal's in a retraining, else 3.", ge=0, le=7
    )

    @model_validator(mode="after")
    def _one_commission(self) -> Self:
        if self.commission_per_lot is not None and self.commission_points is not None:
            raise ValueError("give commission_per_lot or commission_points, not both")
        return self
