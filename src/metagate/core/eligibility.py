"""When a bundle may enter: the real-money gate, and expiry."""

from metagate.core.manifest import Manifest
from metagate.core.registry import TrainingRecord
from metagate.core.settings import Market
from metagate.core.timeframes import DAY, to_seconds

# Earlier bundles could be proven on prices that no order can get.
_FIRST_TRUSTED_FORMAT = 2


def real_money_block(manifest: Manifest, newest: TrainingRecord | None) -> str | None:
    """Why real money may not enter, if so. `newest` is the market's latest training."""
    newest_verdict = newest.outcome if newest else "lost"
    for whose, verdict in (("bundle's", manifest.verdict.outcome), ("newest", newest_verdict)):
        if verdict != "proven":
            return f"Real money needs a proven edge, and the {whose} verdict is {verdict}."
    if awaits_new_verdict(manifest, newest):
        return "Real money needs a new training, because a `proven` from 0.1.0 no longer counts."
    if manifest.format < _FIRST_TRUSTED_FORMAT:
        return (
            "This bundle's `proven` is from 0.1.0, and no longer counts for real money. "
            "Choose a new one with `metagate models promote`."
        )
    return None


def awaits_new_verdict(manifest: Manifest, newest: TrainingRecord | None) -> bool:
    """Does the market rest on a `proven` that no longer counts, with no training since?"""
    if not newest or newest.bundle_format >= _FIRST_TRUSTED_FORMAT:
        return False
    return "proven" in (manifest.verdict.outcome, newest.outcome)


def bundle_age_days(manifest: Manifest, now: float) -> float:
    """Since the close of the last bar that it was trained on."""
    return max(now - to_seconds(manifest.last_bar) - manifest.timeframe.seconds, 0) / DAY


def has_expired(manifest: Manifest, market: Market, now: float) -> bool:
    return bundle_age_days(manifest, now) > market.risk.max_bundle_age_days
