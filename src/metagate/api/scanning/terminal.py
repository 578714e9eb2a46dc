"""Archives the history of the terminal's symbols, as the daemon would before a training."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product

from metagate.api.notes import note
from metagate.api.scanning.files import MarketSource
from metagate.api.scanning.plan import Variation, market_for, refuse_too_many
from metagate.api.terminal import open_terminal
from metagate.core.archive import Archive, archive_path, related_name, write_archive
from metagate.core.bar_checks import sound_bars
from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.config import Config
from metagate.core.contracts import TerminalTerms
from metagate.core.errors import InputError
from metagate.core.settings import CostSettings, Market, Settings
from metagate.core.timeframes import DAY, Timeframe
from metagate.daemon.broker.charges import read_charges
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.broker.protocol import UnavailableError
from metagate.daemon.broker.records import TradeMode
from metagate.daemon.broker.specification import quoted_specification
from metagate.daemon.broker.symbols import spelling_advice
from metagate.daemon.data.quote_history import sample_intraday_bars
from metagate.daemon.data.related import RelatedFeed
from metagate.trainer.ranking import SkippedInput

_PAUSE_SECONDS, _MOST_ROUNDS = 2, 60


def markets_in_terminal(
    config: Config, pattern: str, timeframes: Sequence[Timeframe], choices: Sequence[Variation]
) -> Iterator[MarketSource | SkippedInput]:
    """The archives go to the state folder of `config`, which must not be a daemon's."""
    settings, broker = config.settings, open_terminal(config)
    broker.connect()
    try:
        symbols, wanted = _matching(broker, pattern), timeframes or [Timeframe.H1]
        refuse_too_many(len(symbols) * len(wanted) * len(choices))
        note(f"Asking the terminal for the history of {', '.join(symbols)}...")
        markets = []
        for symbol, timeframe in product(symbols, wanted):
            try:
                markets.append(_most_demanding(symbol, timeframe, choices))
            except InputError as error:
                yield SkippedInput(f"{symbol} {timeframe}", str(error))
        _await_history(broker, [each for market in markets for each in _with_related(market)])
        for market in markets:
            try:
                yield _archived(broker, market, settings)
            except UnavailableError as error:
                yield SkippedInput(market.name, str(error))
    finally:
        broker.disconnect()


def _matching(broker: MT5Broker, pattern: str) -> list[str]:
    """The tradable symbols that fit masks such as `*USD*,!EUR*`, in any case."""
    masks = [mask.strip().upper() for mask in pattern.split(",")]

    def fits(symbol: str) -> bool:
        fitting = [mask for mask in masks if fnmatchcase(symbol.upper(), mask.removeprefix("!"))]
        return bool(fitting) and not any(mask.startswith("!") for mask in fitting)

    closed = TradeMode.DISABLED, TradeMode.CLOSE_ONLY
    names = [spec.instrument.symbol for spec in broker.symbols() if spec.trade_mode not in closed]
    if found := sorted(filter(fits, names)):
        return found
    advice = spelling_advice(broker, masks[0].strip("*!"))
    raise InputError(f"The broker trades no symbol that fits {pattern!r}. {advice}")


def _most_demanding(symbol: str, timeframe: Timeframe, choices: Sequence[Variation]) -> Market:
    """A market that needs all the history and related bars that any of its tries does."""
    tried = []
    for choice in choices:
        with suppress(InputError):  # the plan reports a choice that does not suit this timeframe
            tried.append(market_for(choice.config.settings, symbol, timeframe))
    first = tried[0] if tried else market_for(choices[0].config.settings, symbol, timeframe)
    needs = {
        "history_bars": max(market.training.history_bars for market in tried),
        "related": sorted({name for market in tried for name in market.training.related}),
    }
    return first.model_copy(update={"training": first.training.model_copy(update=needs)})


def _with_related(market: Market) -> Iterator[Market]:
    yield market
    for related in market.related.values():
        yield Market(symbol=related.symbol or market.symbol, timeframe=related.timeframe)


def _await_history(broker: MT5Broker, markets: Sequence[Market]) -> None:
    """The terminal downloads history once it is asked, so ask for all until none grows."""
    sizes: dict[str, int] = {}
    for _ in range(_MOST_ROUNDS):
        earlier, sizes = sizes, {market.name: _size(broker, market) for market in markets}
        markets = [
            market
            for market in markets
            if earlier.get(market.name, -1) < sizes[market.name] < _wanted(broker, market)
        ]
        if not markets:
            return
        SYSTEM_CLOCK.sleep(_PAUSE_SECONDS)


def _size(broker: MT5Broker, market: Market) -> int:
    try:
        instrument = broker.subscribe(market.symbol).instrument
        return broker.bars(instrument, market.timeframe, _wanted(broker, market)).size
    except UnavailableError:
        return 0


def _wanted(broker: MT5Broker, market: Market) -> int:
    """The terminal refuses a count that reaches its "Max bars" option."""
    return broker.status().bars_allowed(market.training.history_bars + 1)


def _archived(broker: MT5Broker, market: Market, settings: Settings) -> MarketSource:
    spec, account = quoted_specification(broker, market.symbol, SYSTEM_CLOCK), broker.account()
    history = broker.bars(spec.instrument, market.timeframe, _wanted(broker, market))
    bars = sound_bars(history.closed, history.forming)[0]
    charges = read_charges(broker, spec)
    for warning in charges.warnings(market.costs):
        note(f"{market.name}: {warning}")
    netting = account.one_position_per_symbol
    terms = TerminalTerms(
        spec.instrument, account.currency, account.leverage, netting, spec.lot_value
    )
    path = archive_path(settings.state_dir, market.name)
    write_archive(path, Archive(bars, charges.costs, terms), durable=False)
    feed = RelatedFeed(broker, market, SYSTEM_CLOCK, keep_splits=True)
    for name, related in feed.beside(bars, market.related).items():
        path = archive_path(settings.state_dir, related_name(market.name, name))
        write_archive(path, Archive(related, CostSettings()), durable=False)
    if market.timeframe.seconds >= DAY:
        sample_intraday_bars(broker, market, settings.state_dir)
    count = len(bars.between(market.training.start, market.training.until))
    return MarketSource(market.symbol, market.timeframe, count, None)
