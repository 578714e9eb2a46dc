"""When a bundle may enter: the real-money gate, and expiry."""

from metagate.core.manifest import Manifest, Outcome
from metagate.core.settings import Market
from metagate.core.timeframes import DAY, to_seconds


def real_money_block(bundles_verdict: Outcome, newest_verdict: Outcome | None) -> str | None:
    """Why real money may not enter, if so. The newest verdict is the market's latest training's."""
    for whose, verdict in (("bundle's", bundles_verdict), ("newest", newest_verdict or "lost")):
        if verdict != "proven":
            return f"Real money needs a proven edge, and the {whose} verdict is {verdict}."
    return None


def bundle_age_days(manifest: Manifest, now: float) -> float:
    """Since the close of the last bar that it was trained on."""
    return max(now - to_seconds(manifest.last_bar) - manifest.timeframe.seconds, 0) / DAY


def has_expired(manifest: Manifest, market: Market, now: float) -> bool:
    return bundle_age_days(manifest, now) > market.risk.max_bundle_age_days
