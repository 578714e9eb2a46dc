"""`[costs]`: what a test pays to trade."""

from typing import Self

from pydantic import model_validator

from metagate.core.settings.section import Section, setting


class CostSettings(Section):
    spread_points: float | None = setting(
        None,
        "The smallest spread that a test pays. Unset: the median non-zero spread of the training "
        "bars, or [a default](testing.md#costs) if they record none.",
        ge=0,
    )
    commission_per_lot: float | None = setting(
        None,
        "The commission for a round trip of one lot, in the account's currency.",
        ge=0,
    )
    commission_points: float | None = setting(
        None,
        "The same in points. If neither is set, the daemon learns it from past deals, and other "
        "tests charge none.",
        ge=0,
    )
    slippage_points: float | None = setting(
        None, "The slippage on each market order. Unset: none.", ge=0
    )
    swap_long_points: float | None = setting(
        None,
        "A long position's swap for one night, negative for a cost. Unset: the terminal's when "
        "the daemon trains, and otherwise none.",
    )
    swap_short_points: float | None = setting(None, "The same for a short position.")
    triple_swap_day: int | None = setting(
        None,
        "The weekday of the triple swap, where 0 is Sunday. Unset: the terminal's when the daemon "
        "trains, and otherwise 3.",
        ge=0,
        le=7,
    )

    @model_validator(mode="after")
    def _one_commission(self) -> Self:
        if self.commission_per_lot is not None and self.commission_points is not None:
            raise ValueError("give commission_per_lot or commission_points, not both")
        return self
