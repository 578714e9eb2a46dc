"""Fetches a URL while the daemon is well, so that an outside service notices when it is not."""

import time
from urllib.parse import urlsplit

from metagate.core.errors import InputError
from metagate.core.settings import Settings
from metagate.daemon.monitor.status import read_status
from metagate.daemon.runtime.logs import log

_TIMEOUT_SECONDS = 10
_RETRY_SECONDS = 5


class Heartbeat:
    def __init__(self, settings: Settings, url: str) -> None:
        if not _is_web_address(url):
            raise InputError(
                "The heartbeat URL must be like https://host/path. Mend METAGATE_HEARTBEAT_URL "
                "or monitor.heartbeat_url."
            )
        self._settings, self._url = settings, url
        self._due, self._fault = 0.0, ""

    def step(self) -> None:
        if (now := time.monotonic()) < self._due:
            return
        seconds = self._settings.monitor.heartbeat_seconds
        self._due = now + min(seconds, _RETRY_SECONDS)
        if read_status(self._settings)["connected"]:
            self._due, fault = now + seconds, self._fetch()
            if fault and fault != self._fault:
                log.warning("heartbeat_failed", cause=fault)
            self._fault = fault

    def _fetch(self) -> str:
        """What went wrong, in words that cannot hold the URL."""
        import requests  # costs memory

        try:
            with requests.get(self._url, timeout=_TIMEOUT_SECONDS, stream=True) as reply:
                return "" if reply.ok else f"HTTP {reply.status_code}"
        except (OSError, ValueError) as error:
            return type(error).__name__


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
