"""What one lot of a symbol is: from the settings, the terminal, or the symbol's name."""

import math
import re
from typing import NamedTuple

from metagate.core.errors import InputError
from metagate.core.instrument import Instrument
from metagate.core.settings import InstrumentSettings

_CURRENCIES = (
    "AED|AUD|BRL|CAD|CHF|CLP|CNH|CNY|COP|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KRW|MXN|NOK|NZD|"
    "PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|USD|ZAR"
)
_OUNCES = {"XAU": 100.0, "XAG": 5_000.0, "XPT": 100.0, "XPD": 100.0}
_METALS = {"GOLD": "XAUUSD", "SILVER": "XAGUSD"}
_STANDARD_LOT, _USUAL_LEAST_VOLUME = 100_000.0, 0.01
# Brokers add endings such as `.r` and `m`. A micro or cent contract has a size of its own.
_PAIR = re.compile(
    rf"\W?({_CURRENCIES}|{'|'.join(_OUNCES)})[/_-]?({_CURRENCIES})"
    r"(?!.*(?:MICRO|MINI|CENT)|T$)(?:[A-Z]{0,3}|[\W_].*)"
)


class MissingValueError(InputError):
    """A price move cannot be turned into money. The message says what would allow it."""


class TerminalTerms(NamedTuple):
    """What the terminal said of a symbol and the account when it last filled the archive."""

    instrument: Instrument
    currency: str
    leverage: int
    netting: bool  # or FIFO: a symbol can have only one market
    lot_value: float  # in that currency, for a price move of 1, at that day's exchange rate


def pair_in_name(symbol: str) -> tuple[str, str] | None:
    """The base and the quote of a currency pair or a metal."""
    name = re.sub(r"^(GOLD|SILVER)(?=[Mm]?$|[#_])", lambda found: _METALS[found[0]], symbol.upper())
    found = _PAIR.fullmatch(name)
    return (found[1], found[2]) if found else None


def instrument_for(
    symbol: str, digits: int, settings: InstrumentSettings, from_terminal: Instrument | None
) -> Instrument:
    """Each value comes from the settings, or else the terminal, or else the symbol's name."""
    known = from_terminal or _from_name(symbol, digits)
    contract_size = settings.contract_size or known.contract_size
    currency = settings.profit_currency or known.profit_currency
    missing = ["instrument.contract_size"] * (not contract_size)
    missing += ["instrument.profit_currency"] * (not currency and not settings.exchange_rate)
    if missing:
        raise MissingValueError(
            f"What a lot of {symbol or 'this symbol'} is worth is unknown. Set "
            f"{' and '.join(missing)}, which the terminal shows in the symbol's specification."
        )
    least = settings.volume_min or known.volume_min
    return Instrument(
        symbol=symbol,
        digits=digits,
        point=10.0**-digits,
        tick_size=known.tick_size,
        contract_size=contract_size,
        base_currency=known.base_currency,
        profit_currency=currency,
        margin_currency=known.margin_currency,
        volume_min=least,
        volume_max=known.volume_max,
        volume_step=settings.volume_step or known.volume_step or least,
    )


def _from_name(symbol: str, digits: int) -> Instrument:
    """Whatever cannot be told from the name is left empty or 0."""
    base, quote = pair_in_name(symbol) or ("", "")
    size, point = _OUNCES.get(base, _STANDARD_LOT) if base else 0.0, 10.0**-digits
    volumes = _USUAL_LEAST_VOLUME, math.inf, 0.0
    return Instrument(symbol, digits, point, point, size, base, quote, base, *volumes)
