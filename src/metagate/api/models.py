"""The bundles, and which one trades."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagate.api.arguments import File, as_path
from metagate.api.experiments import is_daemons
from metagate.api.registries import find_registries, find_registry
from metagate.core.config import load_config
from metagate.core.errors import InputError
from metagate.core.manifest import Manifest, Outcome
from metagate.core.overrides import Overrides
from metagate.core.registry import MAIN, META, ModelRegistry
from metagate.core.settings import Settings
from metagate.core.summary import Summarised

if TYPE_CHECKING:
    import pandas as pd

_COMPARED_BY_DEFAULT = 4
_AMOUNTS = (
    *("unseen_net", "unseen_max_drawdown", "costs.spread_floor", "costs.commission"),
    *("costs.slippage", "costs.swap_long", "costs.swap_short"),
)
#: A bundle keeps its amounts in price units, which suit bars of any number of decimals.
UNITS = dict.fromkeys(_AMOUNTS, "price units")


@dataclass(frozen=True, repr=False)
class BundleInfo(Summarised):
    market: str
    bundle: str
    path: Path
    current: bool
    pinned: bool
    manifest: Manifest | None  # None if even that is damaged
    fault: str | None  # what is damaged

    def summary(self) -> dict[str, Any]:
        """Its entry in `metagate models list --json`."""
        keys = ("market", "bundle", "path", "current", "pinned")
        entry = {key: getattr(self, key) for key in keys}
        if self.fault or not (manifest := self.manifest):
            damage = {"verdict": "damaged", "fault": self.fault}
            return entry | {"recipe": None, "last_bar": None} | damage
        verdict = manifest.verdict.outcome
        return entry | {
            "recipe": manifest.recipe,
            "last_bar": manifest.last_bar,
            "verdict": verdict,
        }

    def figures(self) -> dict[str, Any]:
        """How it was trained, and its out-of-sample results."""
        if not (manifest := self.manifest):
            return {}
        verdict, features = manifest.verdict, manifest.features
        results = ("bars", "trades", "net", "sharpe", "max_drawdown", "win_rate", "profit_factor")
        return {
            "first_bar": manifest.first_bar,
            "bars": manifest.bars,
            "digits": features.digits,
            "seed": manifest.seed,
            "features": sum(map(len, features.families.values())) + len(features.custom),
            **{f"unseen_{name}": verdict.unseen.get(name) for name in results},
            "timing_t": verdict.effect and round(verdict.effect.t, 2),
            **{f"costs.{name}": cost for name, cost in manifest.costs._asdict().items()},
        }


@dataclass(frozen=True, repr=False)
class CurrentBundle(Summarised):
    market: str
    bundle: str | None
    pinned: bool
    newest_verdict: Outcome | None  # a real account enters only while this is `proven`


@dataclass(frozen=True)
class ModelComparison:
    rows: list[dict[str, Any]]  # one for each bundle

    def summary(self) -> dict[str, Any]:
        """What `metagate models compare --json` prints."""
        return {"bundles": self.rows, "units": UNITS}

    def to_frame(self) -> "pd.DataFrame":
        """A column for each bundle."""
        import pandas as pd

        return pd.DataFrame(self.rows).drop(columns="path").set_index("bundle").T

    def __repr__(self) -> str:
        return self.to_frame().to_string(max_cols=8)


def list_models(
    models: File | None = None,
    *,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> list[BundleInfo]:
    """Every bundle, oldest first."""
    registries = find_registries(load_config(config, settings).settings, as_path(models), market)
    return [_describe(registry, bundle) for registry in registries for bundle in registry.ids()]


def show_model(
    bundle: str | None = None,
    models: File | None = None,
    *,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> BundleInfo:
    """One bundle, by default the current one."""
    loaded = load_config(config, settings).settings
    registry = find_registry(loaded, as_path(models), market, bundle)
    return _describe(registry, registry.manifest(registry.resolve(bundle)).id)


def compare_models(
    bundles: Sequence[str] = (),
    models: File | None = None,
    *,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> ModelComparison:
    """Their results, and the settings in which they differ. By default, of the newest four."""
    if not bundles:
        registry = find_registry(load_config(config, settings).settings, as_path(models), market)
        bundles = registry.ids()[-_COMPARED_BY_DEFAULT:]
    shown = [
        show_model(bundle, models, market=market, config=config, settings=settings)
        for bundle in bundles
    ]
    used = [_by_dotted_key(info.manifest.settings) for info in shown if info.manifest]
    keys = dict.fromkeys(key for own in used for key in own)
    differing = [key for key in keys if any(own.get(key) != used[0].get(key) for own in used)]
    rows = [
        info.summary() | info.figures() | {key: own.get(key) for key in differing}
        for info, own in zip(shown, used, strict=True)
    ]
    return ModelComparison(rows)


def promote_model(
    bundle: str,
    models: File | None = None,
    *,
    without_stop: bool = False,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> CurrentBundle:
    """Make a bundle current, and pin it so that retraining does not replace it.

    A daemon is given a bundle that trades with no stop only if its config, or `without_stop`,
    asks for that.
    """
    loaded = load_config(config, settings).settings
    registry = find_registry(loaded, as_path(models), market, bundle)
    _check(loaded, registry, registry.resolve(bundle), without_stop)
    registry.pin(bundle)
    return _current(registry)


def rollback_model(
    models: File | None = None,
    *,
    without_stop: bool = False,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> CurrentBundle:
    """Go back to the bundle that was current before, and pin it."""
    loaded = load_config(config, settings).settings
    registry = find_registry(loaded, as_path(models), market)
    previous = registry.previous()
    _check(loaded, registry, previous, without_stop)
    registry.roll_back(previous)
    return _current(registry)


def unpin_model(
    models: File | None = None,
    *,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> CurrentBundle:
    """Let the next training replace the current bundle again."""
    registry = find_registry(load_config(config, settings).settings, as_path(models), market)
    registry.unpin()
    return _current(registry)


def _check(settings: Settings, registry: ModelRegistry, bundle_id: str, without_stop: bool) -> None:
    """Load it as whatever uses this registry would."""
    from metagate.core.bundle import Bundle
    from metagate.daemon.models.fitness import load_for_live

    manifest = registry.manifest(bundle_id)
    named = [market for market in settings.markets if market.name == registry.folder.name]
    market = named[0] if named else settings.market_for(manifest.symbol, manifest.timeframe)
    if not is_daemons(registry):
        Bundle.load(registry, bundle_id, market.training.extension)
        return
    load_for_live(registry, bundle_id, market)
    if market.rule.stop_multiple and not manifest.rule.stop_multiple and not without_stop:
        raise InputError(
            f"Bundle {bundle_id} trades with no stop, though the config sets one. "
            "Add --without-stop if that is what you want."
        )


def _current(registry: ModelRegistry) -> CurrentBundle:
    index = registry.index()
    newest = index.newest.outcome if index.newest else None
    return CurrentBundle(registry.folder.name, index.current, index.pinned, newest)


def _describe(registry: ModelRegistry, bundle_id: str) -> BundleInfo:
    index, manifest, fault = registry.index(), None, None
    try:
        manifest = registry.manifest(bundle_id)
        for name in (MAIN, META):
            registry.model(manifest, name)
    except InputError as error:
        fault = str(error)
    path, current = (registry.folder / bundle_id).absolute(), bundle_id == index.current
    pinned = current and index.pinned
    return BundleInfo(registry.folder.name, bundle_id, path, current, pinned, manifest, fault)


def _by_dotted_key(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_table = isinstance(value, dict)
        flat |= _by_dotted_key(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat
