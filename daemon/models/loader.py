"""Keeps a strategy supplied with the current bundle, or failing that with the last good one."""

import math
from contextlib import suppress
from pathlib import Path

from metagate.core.bundle import Bundle
from metagate.core.errors import MetagateError
from metagate.core.files import file_stamp
from metagate.core.point_settings import in_points_of, note_digits, point_settings
from metagate.core.registry import MAIN, MANIFEST, META, Index, ModelRegistry
from metagate.daemon.models.fitness import load_for_live
from metagate.daemon.runtime.logs import Alarm, alert, log
from metagate.daemon.strategy import NO_MODEL, Strategy

_RETRY_SECONDS = 60  # a file may only have been locked


class ModelLoader:
    def __init__(self, strategy: Strategy, registry: ModelRegistry) -> None:
        self.strategy, self.registry = strategy, registry
        self.index = Index()
        self._configured, self._digits = strategy.market, -1
        self._bundle_files: list[Path] = []
        self._loaded_stamps: object = None
        self._retry_at = math.inf
        self._damage = Alarm("bundle_damaged", strategy.name)
        self._ageing = Alarm("bundle_ageing", strategy.name)

    @property
    def warnings(self) -> list[str]:
        own = [alarm.message for alarm in (self._damage, self._ageing) if alarm.message]
        return own + self.strategy.warnings

    def step(self, now: float) -> None:
        """Reload if the registry has changed, and warn of a bundle that is growing old."""
        if self._file_stamps() != self._loaded_stamps or now >= self._retry_at:
            self._reload()
            self._retry_at = now + _RETRY_SECONDS if self._damage.message else math.inf
        feed = self.strategy.feed
        if feed.is_subscribed and feed.spec.instrument.digits != self._digits:
            self._follow_digits(feed.spec.instrument.digits)
        limit = self.strategy.market.risk.max_bundle_age_days
        if self.strategy.bundle_has_expired:
            self._ageing.report("Its bundle has expired, so it does not enter.")
        elif self.strategy.bundle_age_days > limit * 2 / 3:
            self._ageing.report(f"Its bundle expires within {limit / 3:.0f} days unless retrained.")
        else:
            self._ageing.report("")

    def _follow_digits(self, digits: int) -> None:
        self._digits, configured, folder = digits, self._configured, self.registry.folder
        with suppress(OSError):  # a full disk must not stop exits
            note_digits(configured, folder, digits)
        self.strategy.use_points(market := in_points_of(configured, folder, digits))
        given = point_settings(configured)
        if changed := [
            f"{key} = {given[key]:g} counts as {points:g}"
            for key, points in point_settings(market).items()
            if points != given[key]
        ]:
            message = (
                f"The broker now quotes {market.symbol} with {digits} digits, so "
                f"{', and '.join(changed)}. A value that you change is in the new points."
            )
            alert("digits_changed", market.name, message)

    def _reload(self) -> None:
        strategy, faults = self.strategy, []
        # Stamp the index before reading it, so that a change meanwhile brings another reload.
        index_stamp = self._file_stamps()[0]
        try:
            self.index = self.registry.index()
        except MetagateError as error:
            self.index = Index(history=self.index.history)  # with no verdicts, real money waits
            faults.append(str(error))
        newest = self.index.newest
        for bundle_id in reversed(self.index.history):
            try:
                bundle = load_for_live(self.registry, bundle_id, strategy.market)
            except MetagateError as error:
                faults.append(str(error))
                continue
            self._announce(bundle)
            strategy.deploy(bundle, newest)
            self._damage.report(f"{faults[0]} Trading {bundle_id} meanwhile." if faults else "")
            break
        else:  # a bundle that is still in memory goes on deciding exits
            strategy.deploy(strategy.bundle, newest, faults[0] if faults else NO_MODEL)
            self._damage.report(faults[0] if faults else "")
        if strategy.bundle:
            folder = self.registry.folder / strategy.bundle.manifest.id
            self._bundle_files = [folder / name for name in (MANIFEST, MAIN, META)]
        self._loaded_stamps = (index_stamp, *self._file_stamps()[1:])

    def _announce(self, bundle: Bundle) -> None:
        name, old, new = self.strategy.name, self.strategy.bundle, bundle.manifest
        if old is None:
            log.info("bundle", market=name, bundle=new.id, verdict=new.verdict.outcome)
        elif old.manifest.id != new.id:
            message = f"Bundle {new.id} ({new.verdict.outcome}) has replaced {old.manifest.id}."
            alert("bundle_swapped", name, message, trouble=False, bundle=new.id)

    def _file_stamps(self) -> tuple[object, ...]:
        """These change when the index, or a file of the bundle in use, does."""
        return tuple(map(file_stamp, (self.registry.index_path, *self._bundle_files)))
