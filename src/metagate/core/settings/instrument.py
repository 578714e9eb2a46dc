"""`[instrument]`: what a lot is worth, for tests of bars that the terminal did not describe."""

from metagate.core.settings.section import Currency, Section, setting


class InstrumentSettings(Section):
    contract_size: float | None = setting(
        None,
        "The units in one lot. Unset: the terminal's, or the usual size for FX and metals.",
        gt=0,
    )
    profit_currency: Currency | None = setting(
        None,
        "The currency that the symbol is priced in. Unset: the terminal's, or the one in its name.",
    )
    exchange_rate: float | None = setting(
        None,
        "A fixed value for one unit of that currency, in the account's currency. Unset: the rate "
        "at the time of each trade.",
        gt=0,
    )
    volume_min: float | None = setting(
        None, "The smallest volume. Unset: the terminal's, or 0.01 lots.", ge=1e-8
    )
    volume_step: float | None = setting(
        None, "The step between volumes. Unset: the terminal's, or the smallest volume.", ge=1e-8
    )
