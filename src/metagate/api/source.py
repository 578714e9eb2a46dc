"""Turns --bars, --market, --symbol and --models into bars, their market and its bundles."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from metagate.cli.output import remark
from metagate.core.archive import archive_path, read_archive
from metagate.core.bars import Bars
from metagate.core.errors import InputError
from metagate.core.registry import BundleError, ModelRegistry
from metagate.core.settings import CostSettings, Market, Settings
from metagate.core.timeframes import Timeframe

if TYPE_CHECKING:
    import pandas as pd


class Source(NamedTuple):
    bars: Bars
    market: Market
    store: ModelRegistry
    costs: CostSettings  # those that the terminal gave the archive; none for a file
    notes: list[str]  # what the reader put right


def open_source(
    settings: Settings,
    *,
    bars: "Bars | pd.DataFrame | str | PathLike[str] | None" = None,
    market: str | None = None,
    symbol: str | None = None,
    models: Path | None = None,
    needs_bundle: bool = False,
    quiet: bool = False,
) -> Source:
    """With `needs_bundle`, the store is one that holds bundles for these bars."""
    chosen = settings.market(market) if market else None
    costs, notes = CostSettings(), list[str]()
    if bars is not None:
        from metagate.data import read_with_notes

        if isinstance(bars, Bars):
            read = replace(bars, symbol=symbol or bars.symbol)
        else:
            read, notes = read_with_notes(bars, symbol, settings.bars)
        if chosen:
            read = _as_market(read, chosen, bars if isinstance(bars, Path) else "The input")
    else:
        chosen = chosen or _only_market(settings)
        read, costs = read_archive(archive_path(settings.state_dir, chosen.name))
    for note in () if quiet else notes:
        remark(note)
    folder = models or settings.models_dir
    found = chosen or settings.market_for(read.symbol, read.timeframe)
    store = ModelRegistry(folder / found.name)
    if needs_bundle and not chosen and not store.ids():
        store, trained_on = _store_for(read, folder)
        read = replace(read, symbol=read.symbol or trained_on)
        found = settings.market_for(read.symbol, read.timeframe)
    return Source(read, found, store, costs, notes)


def find_stores(settings: Settings, models: Path | None, market: str | None) -> list[ModelRegistry]:
    """Every store that holds a bundle, or just the named market's."""
    folder = models or settings.models_dir
    stores = _stores_in(folder)
    if not stores:
        raise InputError(f"There is no bundle in {folder}. Run `metagate train` first.")
    named = [store for store in stores if store.folder.name.lower() == (market or "").lower()]
    if market and not named:
        raise InputError(f"{folder} has no bundle for {market}. It holds {_names(stores)}.")
    return named or stores


def find_store(
    settings: Settings, models: Path | None, market: str | None, bundle_id: str | None = None
) -> ModelRegistry:
    """The one store that is meant: the named market's, the bundle's, or the only one."""
    stores = find_stores(settings, models, market)
    stores = [store for store in stores if bundle_id in store.ids()] or stores
    if len(stores) > 1:
        raise InputError(f"There are bundles for {_names(stores)}. Choose with --market NAME.")
    return stores[0]


def _only_market(settings: Settings) -> Market:
    if len(settings.markets) == 1:
        return settings.markets[0]
    names = ", ".join(market.name for market in settings.markets)
    others = f", or --market with one of {names}" if names else ""
    raise InputError(f"Say which bars to use: give --bars FILE{others}.")


def _as_market(bars: Bars, market: Market, path: Path | str) -> Bars:
    if bars.timeframe != market.timeframe or not _same_symbol(bars.symbol, market.symbol):
        raise InputError(
            f"{path} holds {_label(bars.symbol, bars.timeframe)} bars, but the market "
            f"{market.name} is {market.symbol} {market.timeframe}. Use that market's bars, or "
            "--symbol if the file's name misleads."
        )
    return replace(bars, symbol=market.symbol)


def _store_for(bars: Bars, folder: Path) -> tuple[ModelRegistry, str]:
    """The only store that these bars fit, and its symbol."""
    if not (stores := _stores_in(folder)):
        raise InputError(f"There is no bundle in {folder}. Run `metagate train` first.")
    held = [(store, *_trained_on(store)) for store in stores]
    fitting = [
        (store, symbol)
        for store, symbol, timeframe in held
        if timeframe == bars.timeframe and _same_symbol(symbol, bars.symbol)
    ]
    if len(fitting) == 1:
        return fitting[0]
    given = _label(bars.symbol, bars.timeframe)
    if fitting:
        raise InputError(
            f"These {given} bars fit several markets in {folder}: "
            f"{_names([store for store, _ in fitting])}. Choose with --symbol or --market."
        )
    raise InputError(
        f"These bars are {given}, but {folder} holds bundles only for "
        f"{', '.join(_label(symbol, timeframe) for _, symbol, timeframe in held)}. Use bars of the "
        "same symbol and timeframe, train on these, or give --symbol if the file's name misleads."
    )


def _stores_in(folder: Path) -> list[ModelRegistry]:
    """`folder` may also be one market's own."""
    if (own := ModelRegistry(folder)).index_path.is_file():
        return [own]
    markets = {manifest.parent.parent for manifest in folder.glob("*/[!.]*/manifest.json")}
    markets |= {index.parent for index in folder.glob("*/index.json")}
    return [store for store in map(ModelRegistry, sorted(markets)) if store.ids()]


def _trained_on(store: ModelRegistry) -> tuple[str, Timeframe]:
    *older, newest = store.ids()
    for bundle_id in older:
        with suppress(BundleError):  # any sound bundle can say
            manifest = store.manifest(bundle_id)
            break
    else:
        manifest = store.manifest(newest)
    return manifest.symbol, manifest.timeframe


def _same_symbol(one: str, other: str) -> bool:
    """An unnamed symbol may be any."""
    return not one or not other or one.lower() == other.lower()


def _label(symbol: str, timeframe: Timeframe) -> str:
    return f"{symbol} {timeframe}".strip()


def _names(stores: list[ModelRegistry]) -> str:
    return ", ".join(store.folder.name for store in stores)
