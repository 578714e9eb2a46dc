"""Finds the broker's name for a symbol."""

import difflib
import re

from metagate.core.errors import InputError
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import TradeMode

USUAL_SYMBOL = "EURUSD"
# Brokers name some markets in words.
_ALIASES = {"XAUUSD": ("gold",), "GOLD": ("xauusd",), "XAGUSD": ("silver",), "SILVER": ("xagusd",)}


def watched_symbols(broker: Broker) -> list[str]:
    """The tradable ones in Market Watch, or else all the tradable ones. The usual one is first."""
    tradable = [spec for spec in broker.symbols() if spec.trade_mode is TradeMode.FULL]
    watched = [spec for spec in tradable if spec.watched]
    names = [spec.instrument.symbol for spec in watched or tradable]
    return sorted(names, key=lambda name: USUAL_SYMBOL not in name.upper())


def brokers_spelling(broker: Broker, symbol: str) -> str:
    """The symbol itself if it trades, or else the one tradable name that only adds a suffix."""
    tradable = [spec for spec in broker.symbols() if spec.trade_mode is not TradeMode.DISABLED]
    names = [spec.instrument.symbol for spec in tradable]
    if symbol in names:
        return symbol
    suffixed = re.compile(rf"(?i:{re.escape(symbol)})([^A-Z0-9].*)?")  # US3000 is not US30
    if len(alike := list(filter(suffixed.fullmatch, names))) == 1:
        return alike[0]
    raise InputError(f"The broker trades no symbol {symbol!r}. {spelling_advice(broker, symbol)}")


def spelling_advice(broker: Broker, symbol: str) -> str:
    similar = ", ".join(similar_symbols(broker, symbol))
    return f"It has {similar}." if similar else "Copy its name from Market Watch."


def similar_symbols(broker: Broker, symbol: str) -> list[str]:
    """The broker's other spellings of a symbol, likeliest first."""
    names = [spec.instrument.symbol for spec in broker.symbols()]
    by_case = {name.lower(): name for name in names if name != symbol}
    longer = sorted((name for name in by_case if symbol.lower() in name), key=len)
    longer += [name for name in by_case if name.startswith(_ALIASES.get(symbol.upper(), ()))]
    similar = longer or difflib.get_close_matches(symbol.lower(), by_case, cutoff=0.5)
    return [by_case[name] for name in similar[:5]]
