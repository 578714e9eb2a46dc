"""Keeps a desk supplied with the current bundle, or failing that the last good one."""

import math
from contextlib import suppress

from metagate.core.bars import SERVER_CLOCK
from metagate.core.bundle import Bundle
from metagate.core.errors import MetagateError
from metagate.core.registry import MAIN, MANIFEST, META, BundleError, Index, ModelRegistry
from metagate.core.settings import Market
from metagate.daemon.risk.pre_trade import bundle_age_days
from metagate.daemon.runtime.logs import Trouble, alert, log
from metagate.daemon.strategy import Desk

_RETRY_SECONDS = 60  # a file may only have been locked


def load_for_live(store: ModelRegistry, bundle_id: str, market: Market) -> Bundle:
    """A bundle that has passed every check for going live."""
    bundle = Bundle.load(store, bundle_id, market.training.extension)
    bundle.check_fits(market.symbol, market.timeframe)
    if bundle.manifest.clock != SERVER_CLOCK:
        raise BundleError(
            f"Bundle {bundle_id} was trained on bars in {bundle.manifest.clock} time, not the "
            "server's. Train again with the zone to convert from, under [bars]."
        )
    return bundle


class Shelf:
    def __init__(self, desk: Desk, store: ModelRegistry) -> None:
        self.desk, self.store = desk, store
        self.index = Index()
        self._seen: object = None
        self._retry_at = math.inf
        self.damage = Trouble("bundle_damaged", desk.name)
        self.ageing = Trouble("bundle_ageing", desk.name)

    @property
    def expired(self) -> bool:
        return bundle_age_days(self.desk) > self.desk.market.risk.max_bundle_age_days

    def watch(self, now: float) -> None:
        if self._look() != self._seen or now >= self._retry_at:
            self._reload()
            self._retry_at = now + _RETRY_SECONDS if self.damage.message else math.inf
        limit = self.desk.market.risk.max_bundle_age_days
        if self.expired:
            self.ageing.report("Its bundle has expired, so it does not enter.")
        elif bundle_age_days(self.desk) > limit * 2 / 3:
            self.ageing.report(f"Its bundle expires within {limit / 3:.0f} days unless retrained.")
        else:
            self.ageing.report("")

    def load(self, bundle_id: str) -> Bundle:
        return load_for_live(self.store, bundle_id, self.desk.market)

    def _reload(self) -> None:
        desk, faults = self.desk, []
        self._seen = index_seen = self._look()
        try:
            self.index = self.store.index()
        except MetagateError as error:
            self.index = Index(history=self.index.history)  # with no verdicts, real money waits
            faults.append(str(error))
        desk.newest_outcome = self.index.newest.outcome if self.index.newest else None
        for bundle_id in reversed(self.index.history):
            try:
                self._use(self.load(bundle_id))
                break
            except MetagateError as error:
                faults.append(str(error))
        else:  # a bundle still in memory goes on deciding exits
            desk.bundle_fault = faults[0] if faults else "It has no model yet."
        if faults and desk.bundle and not desk.bundle_fault:
            faults[0] += f" Trading {desk.bundle.manifest.id} meanwhile."
        self.damage.report(faults[0] if faults else "")
        self._seen = (index_seen[0], *self._look()[1:])

    def _use(self, bundle: Bundle) -> None:
        old, new = self.desk.bundle and self.desk.bundle.manifest.id, bundle.manifest
        self.desk.use(bundle)
        if old is None:
            log.info("bundle", market=self.desk.name, bundle=new.id, verdict=new.verdict.outcome)
        elif old != new.id:
            message = f"Bundle {new.id} ({new.verdict.outcome}) has replaced {old}."
            alert("bundle_swapped", self.desk.name, message, trouble=False, bundle=new.id)

    def _look(self) -> tuple[object, ...]:
        """Changes when the index or a file of the bundle in use does."""
        paths = [self.store.index_path]
        if bundle := self.desk.bundle:
            paths += [self.store.folder / bundle.manifest.id / n for n in (MANIFEST, MAIN, META)]
        looks: list[object] = [None] * len(paths)
        for place, path in enumerate(paths):
            with suppress(OSError):
                stat = path.stat()
                looks[place] = (stat.st_ino, stat.st_mtime_ns, stat.st_size)
        return tuple(looks)
