"""Which markets a daemon runs: those in its config, and any other with something open."""

from collections.abc import Sequence
from contextlib import suppress

from metagate.core.errors import InputError
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import Timeframe
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Order, Position


def retired_markets(settings: Settings, journal: Journal) -> list[Market]:
    """Markets that left the config with something open. They only exit, by their last settings."""
    symbols = {market.name: market.symbol for market in settings.markets}
    retired = {}
    for record in _open_business(journal):
        if symbols.get(record.market, record.symbol) != record.symbol:
            raise InputError(
                f"Market {record.market} still has a position or an order in {record.symbol}. "
                "Give the market with the new symbol another name."
            )
        if record.market not in symbols:
            retired[record.market] = _last_settings(record, settings, journal)
    return list(retired.values())


def known_markets(settings: Settings, journal: Journal) -> list[Market]:
    """The markets of the config and the journal. If they differ, an open position decides."""
    markets = {}
    for state in journal.markets():
        with suppress(ValueError):
            markets[state.name] = Market.model_validate_json(state.config)
    markets |= {market.name: market for market in settings.markets}
    for record in _open_business(journal):
        if record.market not in markets or markets[record.market].symbol != record.symbol:
            markets[record.market] = _last_settings(record, settings, journal)
    return list(markets.values())


def remember_markets(journal: Journal, active: Sequence[Market], retired: Sequence[Market]) -> None:
    """A market that has gone for good is forgotten, as another daemon may have taken it over."""
    names = {market.name for market in (*active, *retired)}
    for state in journal.markets():
        if state.config and state.name not in names:
            state.config = ""
            journal.put(state)
    for market in (*active, *retired):
        state = journal.market(market.name)
        config = market.model_dump_json(by_alias=True, exclude_defaults=True)
        if (state.config, state.retired) != (config, market in retired):
            state.config, state.retired = config, market in retired
            journal.put(state)


def _open_business(journal: Journal) -> list[Position | Order]:
    return [*journal.open_positions(), *journal.unsettled_orders()]


def _last_settings(record: Position | Order, settings: Settings, journal: Journal) -> Market:
    """A journal of format 1 has none, so there the config's shared settings stand in."""
    with suppress(ValueError):
        market = Market.model_validate_json(journal.market(record.market).config)
        if market.symbol == record.symbol:
            return market
    market = settings.market_for(record.symbol, Timeframe(record.timeframe))
    own = {"name": record.market, "magic": record.magic, "symbol": record.symbol}
    return market.model_copy(update=own)
