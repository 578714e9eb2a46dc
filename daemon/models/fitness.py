"""The one check of whether a bundle may go live. The daemon, `doctor` and `promote` all use it."""

from metagate.core.bars import SERVER_CLOCK
from metagate.core.bundle import Bundle
from metagate.core.registry import BundleError, ModelRegistry
from metagate.core.settings import Market


def load_for_live(registry: ModelRegistry, bundle_id: str, market: Market) -> Bundle:
    """Raises `BundleError` unless the bundle is whole and fits the market and its clock."""
    bundle = Bundle.load(registry, bundle_id, market.training.extension)
    bundle.check_fits(market.symbol, market.timeframe)
    if bundle.manifest.clock != SERVER_CLOCK:
        raise BundleError(
            f"Bundle {bundle_id} was trained on bars in {bundle.manifest.clock} time, not the "
            "server's. Train again with the zone to convert from, under [bars]."
        )
    if market.risk_percent and not bundle.manifest.rule.stop_multiple:
        raise BundleError(
            f"Bundle {bundle_id} has no stop, which risk_percent needs to size a position. "
            "Train again with a stop, or set a volume."
        )
    return bundle
