"""`metagate models`: the bundles, and which one trades."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Typer

from metagate.cli import options
from metagate.cli.output import emit, table
from metagate.cli.train import verdict_lines
from metagate.core.errors import InputError

if TYPE_CHECKING:
    from metagate.core.manifest import Manifest
    from metagate.core.registry import ModelRegistry
    from metagate.core.settings import Settings

app = Typer(
    help="The bundles, and which one trades.\n\nExample: metagate models list --models models",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command("list")
def list_bundles(
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Every bundle, oldest first.

    Example: metagate models list --market EURUSD_H1
    """
    from metagate.api.source import find_stores
    from metagate.core.config import load_settings

    stores = find_stores(load_settings(config, overrides or ()), models, market)
    bundles = [_entry(store, bundle_id) for store in stores for bundle_id in store.ids()]
    keys = ("market", "bundle", "recipe", "last_bar", "verdict")
    rows = [
        [*map(entry.get, keys), ", ".join(key for key in ("current", "pinned") if entry[key])]
        for entry in bundles
    ]
    emit(as_json, {"bundles": bundles}, table([(*keys, ""), *rows]))


@app.command()
def show(
    bundle: Annotated[
        str | None, Argument(metavar="[ID]", help="Default: the current one.")
    ] = None,
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """One bundle: its verdict, and how it was made.

    Example: metagate models show --market EURUSD_H1
    """
    _, store = _find(config, overrides, models, market, bundle)
    manifest = store.manifest(store.resolve(bundle))
    entry = _entry(store, manifest.id)
    facts = table((entry | _facts(manifest)).items())
    text = [*verdict_lines(manifest.verdict), f"  {manifest.verdict.basis}", facts]
    details = {"reasons": manifest.verdict.reasons, "manifest": manifest.model_dump(mode="json")}
    emit(as_json, entry | details, "\n".join(text))


@app.command()
def compare(
    bundles: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="Default: the newest four.")
    ] = None,
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Bundles side by side: their results on unseen bars, and the settings that differ.

    Example: metagate models compare 20260103-060012-481 20260110-060009-052
    """
    if not bundles:
        bundles = _find(config, overrides, models, market)[1].ids()[-4:]
    entries, settings = [], []
    for bundle in bundles:
        _, store = _find(config, overrides, models, market, bundle)
        manifest = store.manifest(store.resolve(bundle))
        entries.append(_entry(store, bundle) | _facts(manifest))
        settings.append(_flat(manifest.settings))
    for key in dict.fromkeys(key for own in settings for key in own):
        if any(own.get(key) != settings[0].get(key) for own in settings):
            for entry, own in zip(entries, settings, strict=True):
                entry[key] = own.get(key)
    rows = [(key, *(entry[key] for entry in entries)) for key in entries[0] if key != "path"]
    emit(as_json, {"bundles": entries}, table(rows))


@app.command()
def promote(
    bundle: Annotated[str, Argument(metavar="ID")],
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Make a bundle current, and pin it so that retraining does not replace it.

    Example: metagate models promote 20260103-060012-481
    """
    settings, store = _find(config, overrides, models, market, bundle)
    _check(settings, store, store.resolve(bundle))
    store.pin(bundle)
    _say_current(store, as_json)


@app.command()
def rollback(
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Go back to the bundle that was current before, and pin it.

    Example: metagate models rollback --market EURUSD_H1
    """
    settings, store = _find(config, overrides, models, market)
    previous = store.previous()
    _check(settings, store, previous)
    store.roll_back(previous)
    _say_current(store, as_json)


@app.command()
def unpin(
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Let the next training replace the current bundle again.

    Example: metagate models unpin --market EURUSD_H1
    """
    _, store = _find(config, overrides, models, market)
    store.unpin()
    _say_current(store, as_json)


def _find(
    config: Path | None,
    overrides: list[str] | None,
    models: Path | None,
    market: str | None,
    bundle: str | None = None,
) -> tuple["Settings", "ModelRegistry"]:
    from metagate.api.source import find_store
    from metagate.core.config import load_settings

    settings = load_settings(config, overrides or ())
    return settings, find_store(settings, models, market, bundle)


def _check(settings: "Settings", store: "ModelRegistry", bundle_id: str) -> None:
    """Load it as the daemon would."""
    from metagate.core.bundle import Bundle

    manifest = store.manifest(bundle_id)
    named = [market for market in settings.markets if market.name == store.folder.name]
    market = named[0] if named else settings.market_for(manifest.symbol, manifest.timeframe)
    bundle = Bundle.load(store, bundle_id, market.training.extension)
    bundle.check_fits(market.symbol, market.timeframe)


def _say_current(store: "ModelRegistry", as_json: bool) -> None:
    index = store.index()
    until = "until `metagate models unpin`" if index.pinned else "until the next training"
    text = f"Bundle {index.current} is current for {store.folder.name} {until}."
    if not index.current:
        text = f"No bundle is current for {store.folder.name} {until}."
    if index.newest and index.newest.outcome != "proven":
        text += f" The newest verdict is {index.newest.outcome}, so a real account does not enter."
    emit(
        as_json,
        {"market": store.folder.name, "bundle": index.current, "pinned": index.pinned},
        text,
    )


def _entry(store: "ModelRegistry", bundle_id: str) -> dict[str, Any]:
    from metagate.core.registry import MAIN, META

    index = store.index()
    entry = {
        "market": store.folder.name,
        "bundle": bundle_id,
        "path": (store.folder / bundle_id).absolute(),
        "current": bundle_id == index.current,
        "pinned": bundle_id == index.current and index.pinned,
    }
    try:
        manifest = store.manifest(bundle_id)
        for name in (MAIN, META):
            store.model(manifest, name)
    except InputError as error:
        return entry | {"recipe": None, "last_bar": None, "verdict": "damaged", "fault": str(error)}
    verdict = manifest.verdict.outcome
    return entry | {"recipe": manifest.recipe, "last_bar": manifest.last_bar, "verdict": verdict}


def _facts(manifest: "Manifest") -> dict[str, Any]:
    verdict, features = manifest.verdict, manifest.features
    figures = ("bars", "trades", "net", "sharpe", "max_drawdown", "win_rate", "profit_factor")
    return {
        "first_bar": manifest.first_bar,
        "bars": manifest.bars,
        "seed": manifest.seed,
        "features": sum(map(len, features.families.values())) + len(features.custom),
        **{f"unseen_{name}": verdict.unseen.get(name) for name in figures},
        "timing_t": verdict.effect and round(verdict.effect.t, 2),
        **{f"costs.{name}": cost for name, cost in manifest.costs._asdict().items()},
    }


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
