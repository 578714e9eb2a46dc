"""`[instrument]`: what a lot is worth, for tests of bars that the terminal did not describe."""

from metagate.core.settings.section import Currency, Section, setting


class InstrumentSettings(Section):
    contract_size: float | None = setting(
        None,
        "The units in one lot. Unset: the terminal's, or the usual size for FX and metals.",
        gt=0,
    )
    profit_currency: Currency | None = setting(
        None, "The currency of its prices. Unset: the terminal's, or the one in its name."
    )
    exchange_rate: float | None = setting(
        None,
        "What a unit of that currency is worth in the account's, for all time. Unset: the rate of "
        "each trade's time, from the bars at hand.",
        gt=0,
    )
    volume_min: float | None = setting(
        None, "The smallest volume. Unset: the terminal's, or 0.01 lots.", ge=1e-8
    )
    volume_step: float | None = setting(
        None, "The step between volumes. Unset: the terminal's, or the smallest volume.", ge=1e-8
    )
