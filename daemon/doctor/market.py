"""One market: its symbol, volume, history, costs and bundle."""

from collections.abc import Iterator
from contextlib import suppress

from metagate.core.archive import archive_path, read_archive
from metagate.core.clock import Clock
from metagate.core.eligibility import has_expired, real_money_block
from metagate.core.errors import InputError, MetagateError
from metagate.core.instrument import Instrument
from metagate.core.point_settings import in_points_of
from metagate.core.registry import ModelRegistry
from metagate.core.rule import BUY
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import Timeframe
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import SymbolSpecification, TradeMode
from metagate.daemon.broker.specification import brokers_costs
from metagate.daemon.broker.symbols import similar_symbols
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.execution.sizing import UnaffordableError, entry_volume
from metagate.daemon.models.fitness import load_for_live

_DOWNLOAD_SECONDS, _QUIET_SECONDS = 30, 1
_MAX_BARS = 'In Tools, Options, Charts, raise "Max bars in chart", then restart the terminal.'


def check_symbol(broker: Broker, market: Market, spec: SymbolSpecification) -> Finding:
    check = f"{market.name} symbol"
    if spec.trade_mode is not TradeMode.FULL:
        near = ", ".join(similar_symbols(broker, market.symbol))
        remedy = f"It also has {near}." if near else "Choose another symbol."
        allowed = f"The broker allows {spec.trade_mode} in {market.symbol}."
        one_sided = spec.trade_mode in (TradeMode.LONG_ONLY, TradeMode.SHORT_ONLY)
        return Finding(check, "warn" if one_sided else "fail", f"{allowed} {remedy}")
    if not spec.quote.bid:
        return Finding(check, "warn", "It has no quote yet. Check that it moves in Market Watch.")
    price = f"{spec.quote.bid:.{spec.instrument.digits}f}"
    return Finding(check, "ok", f"{market.symbol} trades, at {price}.")


def usual_stop_distance(broker: Broker, market: Market, spec: SymbolSpecification) -> float | None:
    """In price units. None while the terminal has no bars."""
    if not len(recent := broker.bars(spec.instrument, market.timeframe, 100).closed):
        return None
    return market.rule.stop_multiple * float((recent.high - recent.low).mean())


def check_size(
    broker: Broker, connection: BrokerConnection, market: Market, spec: SymbolSpecification
) -> Finding:
    check, ask, stop = f"{market.name} volume", spec.quote.ask, 0.0
    if market.risk_percent:
        if (distance := usual_stop_distance(broker, market, spec)) is None:
            return Finding(check, "warn", "With no bars yet, the size cannot be worked out.")
        stop = ask - distance
    try:
        market.check_volume(spec.instrument)
        lots = entry_volume(broker, market, spec, connection.account, (), BUY, ask, stop)
    except InputError as error:
        return Finding(check, "fail", str(error))
    except UnaffordableError as error:
        setting = "risk_percent" if market.risk_percent else "volume"
        return Finding(check, "fail", f"{error} Change the market's {setting}, or add funds.")
    return Finding(check, "ok", f"{lots:g} lots fits the symbol and the free margin.")


def check_history(
    broker: Broker,
    connection: BrokerConnection,
    settings: Settings,
    market: Market,
    instrument: Instrument,
    clock: Clock,
) -> Finding:
    check, training = f"{market.name} history", market.training
    wanted = connection.status.bars_allowed(training.history_bars + 1)
    count = max(bars_served(broker, instrument, market.timeframe, wanted, clock) - 1, 0)
    with suppress(InputError):  # there is none before the first run
        count = max(count, len(read_archive(archive_path(settings.state_dir, market.name)).bars))
    is_capped = wanted <= training.history_bars and count < training.history_bars
    cap = f'"Max bars" is {connection.status.max_bars:,}. {_MAX_BARS}'
    if count < training.min_bars:
        more = "Open its chart and hold Home to download more, or use a shorter timeframe."
        short = f"Only {count:,} bars, and training needs {training.min_bars:,}."
        return Finding(
            check, "fail", f"{short} {cap if count >= wanted - 1 and is_capped else more}"
        )
    if is_capped:
        short = f"{count:,} of the {training.history_bars:,} bars that training asks for."
        return Finding(check, "warn", f"{short} {cap}")
    return Finding(check, "ok", f"{count:,} bars.")


def check_costs(broker: Broker, market: Market, spec: SymbolSpecification) -> Iterator[Finding]:
    """A verdict is only as good as the costs that it charged."""
    charges = brokers_costs(broker, spec, market.timeframe)
    for warning in charges.warnings(market.costs):
        yield Finding(f"{market.name} costs", "warn", warning)
    assumed, actual = market.costs, charges.costs
    per_lot = (actual.commission_points or 0) * spec.instrument.point * spec.lot_value
    if assumed.commission_per_lot is not None and per_lot > 1.25 * assumed.commission_per_lot:
        message = (
            f"Tests assume {assumed.commission_per_lot:g} a lot, but deals paid {per_lot:.2f}. "
            "Delete the market's costs.commission_per_lot, to follow the terminal."
        )
        yield Finding(f"{market.name} commission", "warn", message)
    costs = {"spread": 1, "commission": 1, "swap_long": -1, "swap_short": -1}
    for name, sign in costs.items():
        ours, theirs = (getattr(each, f"{name}_points") for each in (assumed, actual))
        if None not in (ours, theirs) and sign * (theirs - ours) > max(abs(ours) / 4, 0.5):
            message = f"Tests assume {ours:g} points, but the broker's is {theirs:g}."
            remedy = f"Delete the market's costs.{name}_points, to follow the terminal."
            yield Finding(f"{market.name} {name.replace('_', ' ')}", "warn", f"{message} {remedy}")


def check_bundle(settings: Settings, market: Market, real: bool, now: float) -> Finding:
    check, registry = f"{market.name} bundle", ModelRegistry(settings.models_dir / market.name)
    try:
        index = registry.index()
        if not index.current:
            return Finding(check, "ok", "None yet. The daemon trains one when it starts.")
        manifest = load_for_live(registry, index.current, market).manifest
    except MetagateError as error:
        return Finding(check, "fail", str(error))
    described = f"{manifest.id} is {manifest.verdict.outcome}."
    if has_expired(manifest, market, now):
        if index.pinned:
            return Finding(
                check, "fail", f"{manifest.id} has expired. Run `metagate models unpin`."
            )
        return Finding(check, "warn", f"{manifest.id} has expired. The daemon will retrain it.")
    if real and (block := real_money_block(manifest, index.newest)):
        return Finding(check, "warn", f"{described} {block}")
    market = in_points_of(market, registry.folder, manifest.features.digits)
    if changed := ", ".join(market.changed_since(manifest.settings)):
        return Finding(check, "warn", f"{described} To apply {changed}, run `metagate retrain`.")
    return Finding(check, "ok", described)


def bars_served(
    broker: Broker, instrument: Instrument, timeframe: Timeframe, wanted: int, clock: Clock
) -> int:
    """The first request starts a download, so ask until the answer stops growing."""
    count, deadline = -1, clock.monotonic() + _DOWNLOAD_SECONDS
    while True:
        before, count = count, 0
        with suppress(UnavailableError):
            count = broker.bars(instrument, timeframe, wanted).size
        if count == wanted or 0 < count == before or clock.monotonic() > deadline:
            return count
        clock.sleep(_QUIET_SECONDS)
