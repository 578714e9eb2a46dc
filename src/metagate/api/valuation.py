"""Finds what the trades of some markets are worth, from the settings and the bars at hand."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from metagate.api.arguments import bar_files
from metagate.core.archive import archive_path, read_archive
from metagate.core.bars import Bars, Ints
from metagate.core.contracts import MissingValueError, TerminalTerms, instrument_for
from metagate.core.errors import InputError
from metagate.core.money import DEFAULT_BALANCE, DEFAULT_CURRENCY, ExchangeRates, Rates, Valuation
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import DAY


class Valuer:
    def __init__(
        self, settings: Settings, bars: Sequence[Bars], terms: TerminalTerms | None = None
    ) -> None:
        """`terms` are any market's, for what they say of the account."""
        self._settings, self._bars, self.terms = settings, bars, terms
        self.currency = settings.account.currency or (terms.currency if terms else DEFAULT_CURRENCY)
        self.balance = (
            settings.account.balance or settings.funded.initial_balance or DEFAULT_BALANCE
        )

    def valuation(
        self, market: Market, bars: Bars, terms: TerminalTerms | None, times: Ints
    ) -> Valuation:
        """For trades in the bars that open at `times`. It raises `MissingValueError`."""
        chosen, terminals = market.instrument, terms.instrument if terms else None
        instrument = instrument_for(bars.symbol, bars.digits, chosen, terminals)
        if chosen.exchange_rate:
            rates = Rates.fixed(chosen.exchange_rate)
        else:
            wanted = instrument.profit_currency, self.currency, int(times[0]), int(times[-1])
            try:
                rates = ExchangeRates(self._bars).between(*wanted)
            except MissingValueError:  # reading further files takes time, so it is the second try
                rates = self._all_rates.between(*wanted)
        return Valuation(instrument, self.currency, rates, market.costs.commission_per_lot)

    def usual_lot_value(self, market: Market, bars: Bars, terms: TerminalTerms | None) -> float:
        """The median over the last year of the bars, or else the latest that is known."""
        year = bars.time[bars.time >= bars.time[-1] - 365 * DAY]
        with suppress(MissingValueError):
            return float(np.median(self.valuation(market, bars, terms, year).lot_values(year)))
        if terms and terms.lot_value and terms.currency == self.currency:
            return terms.lot_value
        return self.valuation(market, bars, terms, year[-1:]).lot_values(year[-1:]).item()

    @cached_property
    def _all_rates(self) -> ExchangeRates:
        return ExchangeRates([*self._bars, *self._further_bars()])

    def _further_bars(self) -> Iterator[Bars]:
        settings = self._settings
        for path in settings.account.rate_bars:
            from metagate.data import read_with_notes

            for file in bar_files(path):
                yield read_with_notes(file, None, settings.bars, None, None)[0]
        for market in settings.markets:
            with suppress(InputError):
                yield read_archive(archive_path(settings.state_dir, market.name)).bars
