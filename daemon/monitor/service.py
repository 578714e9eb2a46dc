"""Starts and stops a daemon's status page, heartbeat and alerts."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self

from pydantic import SecretStr

from metagate.core.errors import InputError, MetagateError
from metagate.core.settings import Secrets, Settings
from metagate.daemon.monitor.alerts import Alerts
from metagate.daemon.monitor.heartbeat import Heartbeat
from metagate.daemon.monitor.lifecycle import LifecycleRecorder
from metagate.daemon.monitor.summary import DailySummary
from metagate.daemon.runtime.child import Child
from metagate.daemon.runtime.logs import Alert, log


class Monitor:
    """A part with a wrong setting is left out, and named in `faults`. No later fault is raised."""

    def __init__(
        self,
        settings: Settings,
        secrets: Secrets,
        compare: Callable[[str], Child],
        secrets_fault: str = "",
    ) -> None:
        """`compare` starts `metagate trades --compare --json` for a market.

        `secrets_fault` says why secrets.env is unreadable. That file may hold the page's token, so
        no page is served then.
        """
        urls = [*map(_plain, settings.alerts.urls), *filter(None, [_plain(secrets.alert_urls)])]
        self._alerts = Alerts(urls, settings.alerts.fold_minutes * 60)
        self._lifecycle, self._worker_error = LifecycleRecorder(settings.state_dir), ""
        self._stop = threading.Event()
        self._tasks: list[tuple[Callable[[], None], float]] = []
        self._server = None
        self.faults = [*filter(None, [secrets_fault]), *self._alerts.faults]
        if urls:
            self._tasks.append((self._alerts.release, 1))
        if urls and settings.alerts.daily_summary:
            summary = DailySummary(settings, self.on_alert, time.time())
            self._tasks.append((lambda: summary.step(time.time()), 1))
        if url := _plain(secrets.heartbeat_url or settings.monitor.heartbeat_url):
            with self._noting_faults():
                self._tasks.append((Heartbeat(settings, url).step, 0.25))
        if settings.monitor.enabled and not secrets_fault:
            from metagate.daemon.monitor.server import Server  # Flask costs memory

            with self._noting_faults():
                token = _plain(secrets.token)
                self._server = Server(settings, token, compare, self._lifecycle.serves_page)
                self._tasks.append((self._server.step, 2))

    def require_no_faults(self) -> None:
        if self.faults:
            raise InputError(self.faults[0])

    def on_alert(self, alert: Alert) -> None:
        """Returns at once."""
        self._alerts.add(alert)
        if alert.event == "worker_failed":
            self._worker_error = f"{alert.message} "
        elif alert.event == "restarting":
            self._lifecycle.crashed(self._worker_error + alert.message)
            self._worker_error = ""

    def __enter__(self) -> Self:
        self._lifecycle.started()
        self._alerts.start()
        self.on_alert(Alert("started", "", "The daemon has started.", trouble=False))
        for task in self._tasks:
            threading.Thread(target=self._repeat, args=task, daemon=True).start()
        return self

    def __exit__(
        self, _kind: object, error: BaseException | None, _trace: TracebackType | None
    ) -> None:
        self._stop.set()
        cause = f" {error}" if isinstance(error, InputError) else ""
        has_failed = isinstance(error, Exception)
        self._lifecycle.stopped(cause.strip() or ("It failed: see its log." if has_failed else ""))
        message = f"The daemon has stopped; any position stays open, with its stop.{cause}"
        self.on_alert(Alert("stopped", "", message, trouble=error is not None))
        if self._server:
            self._server.close()
        self._alerts.close()

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.faults.append(str(error))

    def _repeat(self, task: Callable[[], None], seconds: float) -> None:
        while not self._stop.is_set():
            try:
                task()
            except MetagateError as error:
                log.warning("monitor_failed", message=str(error))
            except Exception:
                log.exception("monitor_failed")
            self._stop.wait(seconds)


def _plain(secret: SecretStr | None) -> str:
    return secret.get_secret_value().strip() if secret else ""
