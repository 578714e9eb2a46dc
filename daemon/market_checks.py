"""Whether a config's markets fit the account and the broker. A misfit raises `InputError`."""

from collections.abc import Callable, Collection, Sequence

from metagate.core.errors import InputError
from metagate.core.settings import Market, Settings
from metagate.core.settings.market import check_one_market_a_symbol
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import Account
from metagate.daemon.markets import retired_markets
from metagate.daemon.state.journal import Journal
from metagate.daemon.strategy import Strategy


def check_at_start(
    strategies: Collection[Strategy], account: Account, failure_of: Callable[[str], str]
) -> None:
    """A symbol that the broker lacks stops only its own market, unless no other is left."""
    if strategies and not any(strategy.feed.is_subscribed for strategy in strategies):
        raise InputError(" ".join(failure_of(strategy.name) for strategy in strategies))
    for strategy in strategies:
        if strategy.feed.is_subscribed and not strategy.state.retired:
            strategy.market.check_volume(strategy.feed.spec.instrument)
    _check_separable([strategy.market for strategy in strategies], account)


def check_change(
    settings: Settings,
    fitting: Sequence[Market],
    broker: Broker,
    account: Account,
    journal: Journal,
) -> None:
    """The broker is not asked again about the markets that are known to be `fitting`."""
    _check_separable([*settings.markets, *retired_markets(settings, journal)], account)
    known = {(market.symbol, market.volume) for market in fitting}
    for market in settings.markets:
        if (market.symbol, market.volume) not in known:
            try:
                market.check_volume(broker.subscribe(market.symbol).instrument)
            except UnavailableError as error:
                raise InputError(str(error)) from None


def _check_separable(markets: Sequence[Market], account: Account) -> None:
    if account.one_position_per_symbol:
        check_one_market_a_symbol(markets)
