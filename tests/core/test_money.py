from datetime import datetime

import numpy as np
import pytest

from metagate.core.contracts import MissingValueError, instrument_for
from metagate.core.money import ExchangeRates
from metagate.core.settings import InstrumentSettings
from metagate.simulator.markets import generate


def pair(symbol, price, count=100, start=datetime(2024, 1, 8)):
    bars = generate(count, symbol=symbol, start=start)
    bars.open[:] = price
    return bars


@pytest.mark.parametrize(
    ("symbol", "size", "currency"),
    [
        ("EURUSD", 100_000, "USD"),
        ("usdjpy.pro", 100_000, "JPY"),
        ("GBPCHFm", 100_000, "CHF"),
        ("XAUEUR", 100, "EUR"),
        ("GOLD", 100, "USD"),
        ("XAGUSD#", 5_000, "USD"),
    ],
)
def test_the_name_gives_the_contract_of_fx_and_metals(symbol, size, currency):
    instrument = instrument_for(symbol, 5, InstrumentSettings(), None)

    assert (instrument.contract_size, instrument.profit_currency) == (size, currency)


@pytest.mark.parametrize("symbol", ["", "US500", "BTCUSD", "EURUSDmicro", "EURUSDT", "GOLD.N"])
def test_any_other_contract_is_never_guessed(symbol):
    with pytest.raises(MissingValueError, match=r"instrument\.contract_size"):
        instrument_for(symbol, 2, InstrumentSettings(), None)


def test_a_rate_goes_through_other_pairs_and_follows_the_time():
    aussie, yen = pair("AUDUSD", 0.75), pair("AUDJPY", 100.0)
    yen.open[50:] = 125.0

    rates = ExchangeRates([aussie, yen]).between("JPY", "USD", yen.time[0], yen.time[-1])

    assert rates.at(np.array([yen.time[50] - 1, yen.time[50]])) == pytest.approx([0.0075, 0.006])


@pytest.mark.parametrize("start", [datetime(2023, 6, 5), datetime(2024, 2, 5)])
def test_bars_of_another_time_give_no_rate(start):
    times = pair("EURJPY", 160.0).time

    with pytest.raises(MissingValueError, match="USDJPY from 2024-01-08"):
        ExchangeRates([pair("USDJPY", 150.0, start=start)]).between("JPY", "USD", *times[[0, -1]])
