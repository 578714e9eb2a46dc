"""Check everything that trading needs."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from metagate.api.arguments import File
from metagate.api.run import build_monitor
from metagate.api.terminal import open_terminal
from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.config import Config, load_secrets
from metagate.core.errors import InputError
from metagate.core.overrides import Overrides
from metagate.core.settings import Settings
from metagate.daemon.doctor.examination import examine
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.runtime.config_file import load_for_trading
from metagate.deploy import windows

_LEAST_FREE_BYTES = 500_000_000


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "fail"]

    def __repr__(self) -> str:
        return "\n".join(f"{each.status:4}  {each.check}: {each.message}" for each in self.findings)

    def summary(self) -> dict[str, Any]:
        """What `metagate doctor --json` prints."""
        return {"ok": not self.failures, "checks": [each._asdict() for each in self.findings]}


def doctor(
    *,
    test_order: bool = False,
    config: File | None = None,
    settings: Overrides | None = None,
    on_finding: Callable[[Finding], None] | None = None,
) -> Diagnosis:
    """Check the terminal, account, symbols, history, clock and bundles.

    Some checks take a while, so `on_finding` is given each finding as it comes.
    """
    loaded, findings = load_for_trading(config, settings), []
    examined = examine(loaded.settings, partial(open_terminal, loaded), SYSTEM_CLOCK, test_order)
    for finding in chain(examined, _check_alerts(loaded), _check_host(loaded.settings)):
        findings.append(finding)
        if on_finding:
            on_finding(finding)
    return Diagnosis(findings)


def _check_alerts(config: Config) -> Iterator[Finding]:
    try:
        build_monitor(config).require_no_faults()
    except InputError as error:
        yield Finding("alerts", "fail", str(error))
        return
    if config.settings.alerts.urls or load_secrets(config.path).alert_urls:
        yield Finding("alerts", "ok", "Set. The first one comes when the daemon starts.")
    else:
        yield Finding("alerts", "warn", "None is set. Put METAGATE_ALERT_URLS in secrets.env.")


def _check_host(settings: Settings) -> Iterator[Finding]:
    folder = next(
        path for path in (settings.state_dir, *settings.state_dir.parents) if path.exists()
    )
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        remedy = "Set state_dir to a folder of your own."
        yield Finding("disk", "fail", f"Cannot write in {folder}: {error.strerror}. {remedy}")
    else:
        free = shutil.disk_usage(folder).free
        if free < _LEAST_FREE_BYTES:
            yield Finding("disk", "warn", f"Only {free / 1e6:.0f} MB is free. Make room.")
    if sys.platform == "win32" and not windows.under_wine():
        if windows.logs_on_by_itself():
            yield Finding("autologon", "ok", "Windows logs on by itself after a restart.")
        else:
            message = (
                "After a restart, nothing trades until you log on. Set up Sysinternals Autologon."
            )
            yield Finding("autologon", "warn", message)
