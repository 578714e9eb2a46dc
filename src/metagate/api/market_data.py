"""Finds the bars that a call means, with their market and its model registry."""

from dataclasses import replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from metagate.api.arguments import BarsInput
from metagate.api.notes import note
from metagate.api.registries import market_label, registry_for, same_symbol
from metagate.api.related import with_related_bars
from metagate.api.valuation import Valuer
from metagate.core.archive import archive_path, read_archive
from metagate.core.bars import Bars, Ints
from metagate.core.contracts import MissingValueError, TerminalTerms
from metagate.core.daily_filler import count_daily_filler, describe_daily_filler
from metagate.core.errors import InputError
from metagate.core.merged_days import describe_merged_days, find_merged_days, without_merged_days
from metagate.core.money import Valuation
from metagate.core.point_settings import in_points_of
from metagate.core.quote_samples import read_samples
from metagate.core.registry import BundleError, ModelRegistry
from metagate.core.related_market import RelatedMarket
from metagate.core.resampling import built_from, can_build
from metagate.core.restrictions import calendar_caveats
from metagate.core.settings import CostSettings, Market, Settings
from metagate.core.splits import adjust_for_splits


class MarketData(NamedTuple):
    bars: Bars
    market: Market
    registry: ModelRegistry
    terminal_costs: CostSettings  # those that the terminal gave the archive; none for a file
    notes: list[str]  # what the reader put right
    caveats: list[str]  # splits and other jumps, which bear on any result
    terms: TerminalTerms | None  # what the terminal said of the symbol; None for a file
    valuer: Valuer
    until: datetime | None

    def cost_settings(self) -> CostSettings:
        """The user's, and where those are unset, the terminal's."""
        chosen = self.chosen_costs().model_dump(exclude_none=True)
        return self.terminal_costs.model_copy(update=chosen)

    def chosen_costs(self) -> CostSettings:
        """The user's, with a commission in money also given in points."""
        costs, seen = self.market.costs, self.bars.between(None, self.until)
        if (per_lot := costs.commission_per_lot) is None or not len(seen):
            return costs
        try:
            points = per_lot and per_lot / self.valuer.usual_lot_value(
                self.market, seen, self.terms
            )
        except MissingValueError as error:
            raise InputError(
                f"costs.commission_per_lot cannot be turned into points. {error} Or set "
                "costs.commission_points in its place."
            ) from None
        return costs.model_copy(update={"commission_points": round(points / seen.point, 4)})

    def valuation(self, times: Ints) -> Valuation:
        """For trades in the bars that open at `times`. It raises `MissingValueError`."""
        return self.valuer.valuation(self.market, self.bars, self.terms, times)


def load_market_data(
    settings: Settings,
    *,
    bars: "BarsInput | None" = None,
    market: str | None = None,
    symbol: str | None = None,
    models: Path | None = None,
    needs_bundle: bool = False,
    bundle: str | None = None,
    start: datetime | None = None,
    until: datetime | None = None,
    as_written: bool = False,
) -> MarketData:
    """With `needs_bundle`, the registry is one that holds bundles for these bars, and the
    related bars are those of `bundle`, or else of the current one.

    Faults before `start` and from `until` on do no harm. Unless the bars are wanted `as_written`,
    they are adjusted for splits and merged days, daily filler is left out and the notes are
    printed.
    """
    if isinstance(bars, list | tuple):
        raise InputError("This takes one market's bars. For several, see `backtest_account`.")
    chosen = settings.market(market) if market else None
    costs, terms, notes = CostSettings(), None, list[str]()
    if bars is not None:
        from metagate.data import read_with_notes

        if isinstance(bars, Bars):
            read = replace(bars, symbol=symbol or bars.symbol)
        else:
            read, notes = read_with_notes(bars, symbol, settings.bars, start, until)
        if chosen:
            read = _as_market(read, chosen, bars if isinstance(bars, Path) else "The input")
    else:
        chosen = chosen or _only_market(settings)
        if symbol and not same_symbol(symbol, chosen.symbol):
            raise InputError(
                f"--symbol names the symbol of --bars, and {chosen.name} trades {chosen.symbol}. "
                "Give --bars FILE, or choose another market with --market NAME."
            )
        read, costs, terms = read_archive(archive_path(settings.state_dir, chosen.name))
        chosen = in_points_of(chosen, settings.models_dir / chosen.name, read.digits)
        read.samples = read_samples(settings.state_dir, chosen.name, read)
    caveats = list[str]()
    if not as_written:
        read, caveats = adjust_for_splits(read, until, keep=settings.bars.splits == "keep")
        for text in notes:
            note(text)
        merged = find_merged_days(read)
        if len(merged) and (read.index_of(start) <= merged[-1] if start else not needs_bundle):
            note(describe_merged_days(read, merged))
        read = without_merged_days(read, merged)
    if chosen and bars is not None:
        read = built_from(read, chosen.timeframe)
    if not as_written and (filler := count_daily_filler(read)):
        if read.index_of(start) < filler if start else not needs_bundle:
            note(describe_daily_filler(read, filler))
        read = read[filler:]
    folder = models or settings.models_dir
    found = chosen or settings.market_for(read.symbol, read.timeframe)
    # The folder may be this market's own, which must not get a second one inside it.
    is_own = folder.name.lower() == found.name.lower() and ModelRegistry(folder).index_path.exists()
    registry = ModelRegistry(folder if is_own else folder / found.name)
    if needs_bundle and not chosen and not registry.ids():
        registry, trained_on = registry_for(read, folder)
        read = replace(read, symbol=read.symbol or trained_on)
        found = settings.market_for(read.symbol, read.timeframe)
    valuer = Valuer(settings, [read], terms)
    if not as_written:
        wanted = _bundles_related(registry, bundle) if needs_bundle else found.related
        file = Path(bars).expanduser() if isinstance(bars, str | PathLike) else None
        archived = found.name if bars is None else None
        read = with_related_bars(
            read, wanted, settings, archived=archived, beside=file, until=until
        )
        read = with_blackouts(read, found, settings)
        if not needs_bundle:  # a test's own caveats cover just the bars that it trades
            caveats += calendar_caveats(read, 0)
    return MarketData(read, found, registry, costs, notes, caveats, terms, valuer, until)


def with_blackouts(bars: Bars, market: Market, settings: Settings) -> Bars:
    if not market.risk.blackouts:
        return bars
    from metagate.data.events import read_blackouts

    return replace(bars, blackouts=read_blackouts(market, settings.bars.server_zone, bars.clock))


def _bundles_related(registry: ModelRegistry, bundle: str | None) -> dict[str, RelatedMarket]:
    try:
        spec = registry.manifest(registry.resolve(bundle)).features
    except BundleError:  # whoever loads the bundle reports this
        return {}
    return {name: related.market for name, related in spec.related.items()}


def _only_market(settings: Settings) -> Market:
    if len(settings.markets) == 1:
        return settings.markets[0]
    names = ", ".join(market.name for market in settings.markets)
    others = f", or --market with one of {names}" if names else ""
    raise InputError(f"Say which bars to use: give --bars FILE{others}.")


def _as_market(bars: Bars, market: Market, path: Path | str) -> Bars:
    fits = can_build(market.timeframe, bars.timeframe)
    if not fits or not same_symbol(bars.symbol, market.symbol):
        raise InputError(
            f"{path} holds {market_label(bars.symbol, bars.timeframe)} bars, but the market "
            f"{market.name} is {market.symbol} {market.timeframe}. Use that market's bars, or "
            "--symbol if the file's name misleads."
        )
    return replace(bars, symbol=market.symbol)
