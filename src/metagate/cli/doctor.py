"""`metagate doctor`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from metagate.cli.options import Config, Json, Set
from metagate.cli.output import emit
from metagate.core.errors import InputError

if TYPE_CHECKING:
    from metagate.api.live import Launch
    from metagate.core.settings import Settings
    from metagate.daemon.doctor.finding import Finding

_LEAST_FREE_BYTES = 500_000_000


def doctor(
    test_order: Annotated[
        bool, typer.Option("--test-order", help="Open and close the smallest position. Demo only.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Check the terminal, account, symbols, history, clock and bundles, and say what to mend.

    The exit status is 1 if a check fails.

    Example: metagate doctor --test-order
    """
    from itertools import chain

    from metagate.api.live import Launch, load_for_trading
    from metagate.core.clock import SYSTEM_CLOCK
    from metagate.core.config import find_config
    from metagate.daemon.doctor.examination import examine

    settings = load_for_trading(config, overrides or ())
    launch, findings = Launch(settings, find_config(config)), []
    examined = examine(settings, launch.open_terminal, SYSTEM_CLOCK, test_order)
    for finding in chain(examined, _check_alerts(launch), _check_host(settings)):
        findings.append(finding._asdict())
        if not as_json:  # as they come, since some take a while
            status = finding.status if finding.status == "ok" else finding.status.upper()
            typer.echo(f"{status:4}  {finding.check}: {finding.message}")
    failures = sum(finding["status"] == "fail" for finding in findings)
    advice = f"{failures} to mend." if failures else "Ready: `metagate service install` starts it."
    emit(as_json, {"ok": not failures, "checks": findings}, f"\n{advice}")
    raise typer.Exit(1 if failures else 0)


def _check_alerts(launch: "Launch") -> Iterator["Finding"]:
    from metagate.core.config import load_secrets
    from metagate.daemon.doctor.finding import Finding

    try:
        launch.monitor()
    except InputError as error:
        yield Finding("alerts", "fail", str(error))
        return
    if launch.settings.alerts.urls or load_secrets(launch.config).alert_urls:
        yield Finding("alerts", "ok", "Set. The first one comes when the daemon starts.")
    else:
        yield Finding("alerts", "warn", "None is set. Put METAGATE_ALERT_URLS in secrets.env.")


def _check_host(settings: "Settings") -> Iterator["Finding"]:
    import shutil
    import tempfile

    from metagate.daemon.doctor.finding import Finding
    from metagate.deploy import windows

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
