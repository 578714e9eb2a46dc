"""One market: its symbol, volume, history, costs and bundle."""

from collections.abc import Iterator
from contextlib import suppress

from metagate.core.archive import archive_path, read_archive
from metagate.core.clock import Clock
from metagate.core.errors import InputError, MetagateError
from metagate.core.registry import ModelRegistry
from metagate.core.rule import BUY
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import DAY, to_seconds
from metagate.daemon.broker.connection import Link
from metagate.daemon.broker.mt5 import Record, Terminal, UnavailableError
from metagate.daemon.broker.specification import FULL_ACCESS, survey_costs
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.execution.orders import check_volume
from metagate.daemon.execution.sizing import UnaffordableError, entry_volume
from metagate.daemon.models.loader import load_for_live

_TRADE_MODES = {0: "no trading", 1: "only buying", 2: "only selling", 3: "only closing"}
_DOWNLOAD_SECONDS, _QUIET_SECONDS = 30, 1
_MAX_BARS = 'In Tools, Options, Charts, raise "Max bars in chart", then restart the terminal.'


def check_symbol(terminal: Terminal, market: Market, spec: Record) -> Finding:
    check = f"{market.name} symbol"
    if spec.trade_mode != FULL_ACCESS:
        near = ", ".join(terminal.near_names(market.symbol))
        remedy = f"It also has {near}." if near else "Choose another symbol."
        allowed = f"The broker allows {_TRADE_MODES.get(spec.trade_mode)} in {market.symbol}."
        return Finding(
            check, "warn" if spec.trade_mode in (1, 2) else "fail", f"{allowed} {remedy}"
        )
    if not spec.bid:
        return Finding(check, "warn", "It has no quote yet. Check that it moves in Market Watch.")
    return Finding(check, "ok", f"{market.symbol} trades, at {spec.bid:.{spec.digits}f}.")


def check_size(terminal: Terminal, link: Link, market: Market, spec: Record) -> Finding:
    check, stop = f"{market.name} volume", 0.0
    if market.risk_percent:
        recent = terminal.rates(market.symbol, market.timeframe, 100)
        if not len(recent):
            return Finding(check, "warn", "With no bars yet, the size cannot be worked out.")
        stop = spec.ask - market.rule.stop_multiple * float((recent["high"] - recent["low"]).mean())
    try:
        check_volume(market, spec)
        lots = entry_volume(terminal, market, spec, link.account, (), BUY, spec.ask, stop)
    except InputError as error:
        return Finding(check, "fail", str(error))
    except UnaffordableError as error:
        setting = "risk_percent" if market.risk_percent else "volume"
        return Finding(check, "fail", f"{error} Change the market's {setting}, or add funds.")
    return Finding(check, "ok", f"{lots:g} lots fits the symbol and the free margin.")


def check_history(
    terminal: Terminal, link: Link, settings: Settings, market: Market, clock: Clock
) -> Finding:
    check, training = f"{market.name} history", market.training
    wanted = min(training.history_bars + 1, link.info.maxbars - 1)
    count = max(_bars_served(terminal, market, wanted, clock) - 1, 0)
    with suppress(InputError):  # there is none before the first run
        count = max(count, len(read_archive(archive_path(settings.state_dir, market.name)).bars))
    is_capped = wanted <= training.history_bars and count < training.history_bars
    cap = f'"Max bars" is {link.info.maxbars:,}. {_MAX_BARS}'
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


def check_costs(terminal: Terminal, market: Market, spec: Record) -> Iterator[Finding]:
    """A verdict is only as good as the costs that it charged."""
    assumed, actual = market.costs, survey_costs(terminal, spec, market.timeframe)
    assumed = assumed.model_copy(update={"commission_points": assumed.commission_points or 0})
    costs = {"spread": 1, "commission": 1, "swap_long": -1, "swap_short": -1}
    for name, sign in costs.items():
        ours, theirs = (getattr(each, f"{name}_points") for each in (assumed, actual))
        if None not in (ours, theirs) and sign * (theirs - ours) > max(abs(ours) / 4, 0.5):
            message = f"Tests assume {ours:g} points, but the broker's is {theirs:g}."
            remedy = f"Set the market's costs.{name}_points = {theirs:g}."
            yield Finding(f"{market.name} {name.replace('_', ' ')}", "warn", f"{message} {remedy}")


def check_bundle(settings: Settings, market: Market, real: bool, now: float) -> Finding:
    check, store = f"{market.name} bundle", ModelRegistry(settings.models_dir / market.name)
    try:
        index = store.index()
        if not index.current:
            return Finding(check, "ok", "None yet. The daemon trains one when it starts.")
        manifest = load_for_live(store, index.current, market).manifest
    except MetagateError as error:
        return Finding(check, "fail", str(error))
    described = f"{manifest.id} is {manifest.verdict.outcome}."
    if (now - to_seconds(manifest.last_bar)) / DAY > market.risk.max_bundle_age_days:
        if index.pinned:
            return Finding(
                check, "fail", f"{manifest.id} has expired. Run `metagate models unpin`."
            )
        return Finding(check, "warn", f"{manifest.id} has expired. The daemon will retrain it.")
    if real and {manifest.verdict.outcome, index.newest and index.newest.outcome} != {"proven"}:
        waits = "Real money waits until both it and the newest training are proven."
        return Finding(check, "warn", f"{described} {waits}")
    if changed := ", ".join(market.moved_on_from(manifest.settings)):
        return Finding(check, "warn", f"{described} To apply {changed}, run `metagate retrain`.")
    return Finding(check, "ok", described)


def _bars_served(terminal: Terminal, market: Market, wanted: int, clock: Clock) -> int:
    """The first request starts a download, so ask until the answer stops growing."""
    count, deadline = -1, clock.monotonic() + _DOWNLOAD_SECONDS
    while True:
        before, count = count, 0
        with suppress(UnavailableError):
            count = len(terminal.rates(market.symbol, market.timeframe, wanted))
        if count == wanted or 0 < count == before or clock.monotonic() > deadline:
            return count
        clock.sleep(_QUIET_SECONDS)
