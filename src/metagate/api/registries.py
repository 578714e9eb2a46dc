"""Finds the model registry that a folder, a market's name, a bundle or some bars mean."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from metagate.core.errors import InputError
from metagate.core.registry import BundleError, ModelRegistry
from metagate.core.settings import Settings
from metagate.core.timeframes import Timeframe

if TYPE_CHECKING:
    from metagate.core.bars import Bars


def find_registries(
    settings: Settings, models: Path | None, market: str | None
) -> list[ModelRegistry]:
    """Every registry that holds a bundle, or just the named market's."""
    folder = models or settings.models_dir
    registries = _registries_in(folder)
    named = [
        registry
        for registry in registries
        if registry.folder.name.lower() == (market or "").lower()
    ]
    if market and not named:
        raise InputError(f"{folder} has no bundle for {market}. It holds {_names(registries)}.")
    return named or registries


def find_registry(
    settings: Settings, models: Path | None, market: str | None, bundle_id: str | None = None
) -> ModelRegistry:
    """The one registry that is meant: the named market's, the bundle's, or the only one."""
    registries = find_registries(settings, models, market)
    registries = [registry for registry in registries if bundle_id in registry.ids()] or registries
    if len(registries) > 1:
        raise InputError(f"There are bundles for {_names(registries)}. Choose with --market NAME.")
    return registries[0]


def registry_for(bars: "Bars", folder: Path) -> tuple[ModelRegistry, str]:
    """The only registry that these bars fit, and its symbol."""
    held = [(registry, *_trained_on(registry)) for registry in _registries_in(folder)]
    fitting = [
        (registry, symbol)
        for registry, symbol, timeframe in held
        if timeframe == bars.timeframe and same_symbol(symbol, bars.symbol)
    ]
    if len(fitting) == 1:
        return fitting[0]
    given = market_label(bars.symbol, bars.timeframe)
    if fitting:
        raise InputError(
            f"These {given} bars fit several markets in {folder}: "
            f"{_names([registry for registry, _ in fitting])}. Choose with --symbol or --market."
        )
    trained = ", ".join(market_label(symbol, timeframe) for _, symbol, timeframe in held)
    raise InputError(
        f"These bars are {given}, but {folder} holds bundles only for {trained}. Use bars of the "
        "same symbol and timeframe, train on these, or give --symbol if the file's name misleads."
    )


def _registries_in(folder: Path) -> list[ModelRegistry]:
    """`folder` may also be one market's own."""
    if (own := ModelRegistry(folder)).index_path.is_file():
        return [own]
    markets = {manifest.parent.parent for manifest in folder.glob("*/[!.]*/manifest.json")}
    markets |= {index.parent for index in folder.glob("*/index.json")}
    registries = [registry for registry in map(ModelRegistry, sorted(markets)) if registry.ids()]
    if not registries:
        raise InputError(f"There is no bundle in {folder}. Run `metagate train` first.")
    return registries


def _trained_on(registry: ModelRegistry) -> tuple[str, Timeframe]:
    *older, newest = registry.ids()
    for bundle_id in older:
        with suppress(BundleError):  # any sound bundle can say
            manifest = registry.manifest(bundle_id)
            break
    else:
        manifest = registry.manifest(newest)
    return manifest.symbol, manifest.timeframe


def same_symbol(one: str, other: str) -> bool:
    """An unnamed symbol may be any."""
    return not one or not other or one.lower() == other.lower()


def market_label(symbol: str, timeframe: Timeframe) -> str:
    return f"{symbol} {timeframe}".strip()


def _names(registries: list[ModelRegistry]) -> str:
    return ", ".join(registry.folder.name for registry in registries)
